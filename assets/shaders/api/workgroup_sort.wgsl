// A stable sort inside your own compute shader. `wgsl::WorkgroupSort` gives the shader defs.
//
// Store pairs at places 0 to count - 1, from any threads; call `workgroup_sort` from all threads, in
// uniform control flow; then load pairs, from any threads.
#define_import_path bevy_gpu_sort::api::workgroup_sort

#import bevy_gpu_sort::workgroup::sort::{Elements, find_places, own_places}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, TILE, enter, holds, striped}

// At least the capacity that was asked for.
const SORT_CAPACITY: u32 = TILE;

var<workgroup> pairs: array<vec2<u32>, TILE>;

fn sort_store(place: u32, key: u32, value: u32) {
    if place < TILE {
        pairs[place] = vec2(key, value);
    }
}

// (key, value)
fn sort_load(place: u32) -> vec2<u32> {
    return pairs[place];
}

// Sorts the first `wanted` pairs by their keys' bits from `first_bit` up to `end_bit`. `invocation`
// is an argument of your entry point. Starts and ends with a barrier.
fn workgroup_sort(invocation: Invocation, wanted: u32, first_bit: u32, end_bit: u32) {
    enter(invocation);
    let count = min(wanted, TILE);
    workgroupBarrier();
    var own: array<vec2<u32>, ITEMS>;
    var keys: array<u32, ITEMS>;
    var ids: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        own[item] = pairs[select(0u, striped(item), holds(item, count))];
        keys[item] = extractBits(own[item].x, first_bit, end_bit - first_bit);
        ids[item] = striped(item);
    }
    let places = own_places(find_places(Elements(keys, keys, ids, count, count)));
    for (var item = 0u; holds(item, count); item++) { // @unroll
        pairs[places[item]] = own[item];
    }
    workgroupBarrier();
}
