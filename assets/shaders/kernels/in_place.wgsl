// The caller's buffers, and sorting them where they are when they fit one workgroup.
#define_import_path bevy_gpu_sort::kernels::in_place

#import bevy_gpu_sort::kernels::tile::{Tile, consecutive_elements, output_values}
#import bevy_gpu_sort::workgroup::memory::regroup
#import bevy_gpu_sort::workgroup::sort::{Placement, find_places}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, holds, in_rows, striped}

@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<u32>;

fn write_output(place: u32, key: u32, value: u32) {
    keys[place] = key;
#ifdef WRITE_VALUES
    values[place] = value;
#endif
}

// The first element fills the rest of the tile.
fn read_tile(start: u32, count: u32) -> Tile {
    var tile: Tile;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        // Loading past the count is harmless, and need not wait for the count to arrive.
        let key = keys[min(start + striped(item), arrayLength(&keys) - 1u)];
        tile.keys[item] = select(keys[start], key, holds(item, count));
        tile.indices[item] = start + select(0u, striped(item), holds(item, count));
#ifdef READ_VALUES
        let value = values[min(start + striped(item), arrayLength(&values) - 1u)];
        tile.values[item] = select(values[start], value, holds(item, count));
#endif
    }
    return tile;
}

// Writes the elements whose places are from `first` on, `count` of them, to `start` and on.
fn write_sorted(tile: Tile, placement: Placement, first: u32, count: u32, start: u32) {
    // In their slots, the elements are so near their places that the writes coalesce.
    let slot_keys = regroup(tile.keys, placement.slots, placement.count);
    var slot_values: array<u32, ITEMS>;
#ifdef WRITE_VALUES
    slot_values = regroup(output_values(tile), placement.slots, placement.count);
#endif
    for (var item = 0u; in_rows(item, placement.count); item++) { // @unroll
        if placement.places[item] - first < count {
            write_output(start - first + placement.places[item], slot_keys[item], slot_values[item]);
        }
    }
}

fn sort_in_place(count: u32) {
    let tile = read_tile(0u, count);
    write_sorted(tile, find_places(consecutive_elements(tile, count)), 0u, count, 0u);
}
