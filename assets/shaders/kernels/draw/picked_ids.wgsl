// Looks up the picked pieces, which spares the vertex stage a buffer.

#import bevy_gpu_sort::kernels::draw::order::order_ids
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

@group(0) @binding(0) var<storage, read> picked_ranks: array<u32>;
@group(0) @binding(1) var<storage, read> picked_args: vec2<u32>;
@group(0) @binding(2) var<storage, read_write> picked_ids: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let element = flat_index(id, workgroups);
    if element < picked_args.y {
        picked_ids[element] = order_ids[picked_ranks[element]];
    }
}
