// A thread's stripe of a tile of elements.
#define_import_path bevy_gpu_sort::kernels::tile

#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::workgroup::memory::regroup
#import bevy_gpu_sort::workgroup::sort::sorted_places
#import bevy_gpu_sort::workgroup::thread::ITEMS

struct Tile {
    // As the caller wrote them.
    keys: array<u32, ITEMS>,
    // Where in the input each key was.
    indices: array<u32, ITEMS>,
}

fn regroup_tile(tile: Tile, places: array<u32, ITEMS>, count: u32) -> Tile {
    return Tile(regroup(tile.keys, places, count), regroup(tile.indices, places, count));
}

fn ordered_keys(tile: Tile) -> array<u32, ITEMS> {
    var keys: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        keys[item] = ordered(tile.keys[item]);
    }
    return keys;
}

fn rank_tile(tile: Tile, count: u32, input_count: u32) -> array<u32, ITEMS> {
    return sorted_places(ordered_keys(tile), tile.indices, count, input_count);
}

fn sort_tile(tile: Tile, count: u32, input_count: u32) -> Tile {
    return regroup_tile(tile, rank_tile(tile, count, input_count), count);
}
