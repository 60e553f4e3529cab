// Ranked merge, step 1: sorts each tile into scratch.

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::kernels::in_place::{read_tile, values}
#import bevy_gpu_sort::kernels::request::{element_count, ordered}
#import bevy_gpu_sort::kernels::tile::sort_tile
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, holds, striped}

// Keys as they are compared, in whole tiles.
@group(0) @binding(4) var<storage, read_write> ordered_keys: array<u32>;
// (key, value) pairs.
@group(0) @binding(5) var<storage, read_write> pairs: array<vec2<u32>>;

fn value_at(index: u32) -> u32 {
#ifdef READ_VALUES
    return values[index];
#else
    return index;
#endif
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let start = workgroup.x * TILE;
    if start >= element_count() {
        return;
    }
    let count = min(element_count() - start, TILE);
    let tile = sort_tile(read_tile(start), count, element_count());
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        ordered_keys[start + striped(item)] = select(LAST_KEY, ordered(tile.keys[item]), holds(item, count));
    }
    for (var item = 0u; holds(item, count); item++) { // @unroll
        pairs[start + striped(item)] = vec2(tile.keys[item], value_at(tile.indices[item]));
    }
}
