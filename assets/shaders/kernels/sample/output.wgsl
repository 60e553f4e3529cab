// Where a sorted tile goes: to the caller's buffers or, if it is still to be merged, back to scratch.
#define_import_path bevy_gpu_sort::kernels::sample::output

#import bevy_gpu_sort::kernels::in_place::write_output
#import bevy_gpu_sort::kernels::sample::places::Placement
#import bevy_gpu_sort::kernels::sample::rows::{in_rows, reorder}
#import bevy_gpu_sort::kernels::tile::Tile

@group(0) @binding(7) var<storage, read_write> spill: array<vec2<u32>>;
#ifdef READ_VALUES
@group(0) @binding(9) var<storage, read> saved_values: array<u32>;
#endif

// Writes the elements whose places are from `first` on, `count` of them, to `start` and on.
fn write_sorted(unsorted: Tile, placement: Placement, first: u32, count: u32, start: u32, is_final: bool) {
    // In their slots, the elements are so near their places that the writes coalesce.
    let tile = reorder(unsorted, placement.slots, placement.count);
    if !is_final {
        for (var item = 0u; in_rows(item, placement.count); item++) { // @unroll
            if placement.places[item] - first < count {
                spill[start - first + placement.places[item]] = vec2(tile.keys[item], tile.indices[item]);
            }
        }
        return;
    }
    var moved = tile.indices;
#ifdef READ_VALUES
    // All loads start before the first is waited for.
    for (var item = 0u; in_rows(item, placement.count); item++) { // @unroll
        moved[item] = saved_values[moved[item]];
    }
#endif
    for (var item = 0u; in_rows(item, placement.count); item++) { // @unroll
        if placement.places[item] - first < count {
            write_output(start - first + placement.places[item], tile.keys[item], moved[item]);
        }
    }
}
