// Picks the meshes that the GPU orders out of a view's sorted entities, with their stream as key.

#import bevy_gpu_sort::kernels::draw::types::{Kind, Member}
#import bevy_gpu_sort::kernels::order::candidates::submit
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped}

@group(0) @binding(0) var<storage, read> entity_ids: array<u32>;
@group(0) @binding(1) var<storage, read> entity_args: vec2<u32>;
@group(0) @binding(2) var<storage, read> members: array<Member>;
@group(0) @binding(3) var<storage, read> kinds: array<Kind>;

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    var keys: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        let rank = workgroup.x * TILE + striped(item);
        if rank < entity_args.y {
            keys[item] = kinds[members[entity_ids[rank]].kind].stream;
        }
    }
    submit(workgroup.x, keys);
}
