// The caller's buffers, and sorting them where they are when they fit one workgroup.
#define_import_path bevy_gpu_sort::kernels::in_place

#import bevy_gpu_sort::kernels::tile::{Tile, sort_tile}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, holds, striped}

@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<u32>;

fn write_output(place: u32, key: u32, value: u32) {
    keys[place] = key;
#ifdef WRITE_VALUES
    values[place] = value;
#endif
}

fn read_tile(start: u32) -> Tile {
    var tile: Tile;
    for (var item = 0u; item < ITEMS; item++) {
        // Loading past the count is harmless, and need not wait for the count to arrive.
        tile.indices[item] = start + striped(item);
        tile.keys[item] = keys[min(tile.indices[item], arrayLength(&keys) - 1u)];
    }
    return tile;
}

// Writes a reordered tile back to where it was read.
fn write_back(tile: Tile, start: u32, count: u32) {
    var moved = tile.indices;
#ifdef READ_VALUES
    for (var item = 0u; holds(item, count); item++) { // @unroll
        moved[item] = values[moved[item]];
    }
    storageBarrier();
#endif
    for (var item = 0u; holds(item, count); item++) { // @unroll
        write_output(start + striped(item), tile.keys[item], moved[item]);
    }
}

fn sort_in_place(count: u32) {
    write_back(sort_tile(read_tile(0u), count, count), 0u, count);
}
