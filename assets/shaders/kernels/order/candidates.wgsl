// Makes a key for each id, a tile for each workgroup, and counts those that `compact.wgsl` will keep.
// It is appended to a file that defines `fn key_of(id: u32) -> u32` and imports `CULLED`.

#import bevy_gpu_sort::kernels::order::tiles::count_tile
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped}

@group(0) @binding(20) var<storage, read_write> candidates: array<u32>;

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    var keys: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        keys[item] = key_of(workgroup.x * TILE + striped(item));
    }
    var count = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        candidates[workgroup.x * TILE + striped(item)] = keys[item];
        count += u32(keys[item] != CULLED);
    }
    count_tile(workgroup.x, count);
}
