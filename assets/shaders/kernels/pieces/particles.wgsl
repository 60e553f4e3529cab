// Makes a piece of each of a view's particles, in their order.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::kernels::draw::order::{order_args, order_ids, order_keys}
#import bevy_gpu_sort::kernels::pieces::arrays::{params, write_piece}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

@group(0) @binding(0) var<storage, read> emitters: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let rank = flat_index(id, workgroups);
    if rank < params.end - params.first_particle {
        let particle = order_ids[rank];
        write_piece(params.first_particle + rank, select(CULLED, order_keys[rank], rank < order_args.y), emitters[particle], particle);
    }
}
