// Writes the indices of meshes that are sorted within themselves, one mesh after the other.

#import bevy_gpu_sort::common::pool::{header_at, vertex_of}
#import bevy_gpu_sort::kernels::draw::order::{order_args, order_ids}
#import bevy_gpu_sort::kernels::pieces::arrays::{numbers, owners}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

@group(0) @binding(0) var<storage, read> picked_ranks: array<u32>;
// By owner, its address in the pool.
@group(0) @binding(1) var<storage, read> meshes: array<u32>;
@group(0) @binding(2) var<storage, read_write> indices: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let element = flat_index(id, workgroups);
    if element < order_args.y {
        let piece = order_ids[picked_ranks[element]];
        let header = header_at(meshes[owners[piece]]);
        for (var corner = 0u; corner < 3u; corner++) {
            indices[3u * element + corner] = vertex_of(header, 3u * numbers[piece] + corner);
        }
    }
}
