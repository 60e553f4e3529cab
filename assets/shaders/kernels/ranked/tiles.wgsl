// Ranked merge, step 1: sorts each tile into scratch.

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::kernels::in_place::read_tile
#import bevy_gpu_sort::kernels::request::{element_count, ordered}
#import bevy_gpu_sort::kernels::tile::{consecutive_elements, output_values}
#import bevy_gpu_sort::workgroup::memory::regroup
#import bevy_gpu_sort::workgroup::sort::find_places
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, holds}

// Keys as they are compared, in whole tiles.
@group(0) @binding(4) var<storage, read_write> ordered_keys: array<u32>;
// (key, value) pairs.
@group(0) @binding(5) var<storage, read_write> pairs: array<vec2<u32>>;

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let start = workgroup.x * TILE;
    if start >= element_count() {
        return;
    }
    let count = min(element_count() - start, TILE);
    let tile = read_tile(start, count);
    let placement = find_places(consecutive_elements(tile, count));
    let keys = regroup(tile.keys, placement.slots, count);
    let values = regroup(output_values(tile), placement.slots, count);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        ordered_keys[start + placement.places[item]] = select(LAST_KEY, ordered(keys[item]), holds(item, count));
    }
    for (var item = 0u; holds(item, count); item++) { // @unroll
        pairs[start + placement.places[item]] = vec2(keys[item], values[item]);
    }
}
