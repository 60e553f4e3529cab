// Turns each element's count of triangles into its first slot.

#import bevy_gpu_sort::kernels::order::tiles::scan_after_earlier_tiles
#import bevy_gpu_sort::workgroup::memory::{load, store}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped}

@group(0) @binding(0) var<storage, read_write> offsets: array<u32>;

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    for (var item = 0u; item < ITEMS; item++) {
        store(striped(item), offsets[workgroup.x * TILE + striped(item)]);
    }
    let start = scan_after_earlier_tiles(workgroup.x);
    for (var item = 0u; item < ITEMS; item++) {
        offsets[workgroup.x * TILE + striped(item)] = start + load(striped(item));
    }
}
