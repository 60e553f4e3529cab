// Makes a piece of each mesh that has joined the mixed lane.

#import bevy_gpu_sort::kernels::draw::types::Member
#import bevy_gpu_sort::kernels::pieces::arrays::{params, write_piece}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

@group(0) @binding(0) var<storage, read> entity_keys: array<u32>;
@group(0) @binding(1) var<storage, read> entity_ids: array<u32>;
@group(0) @binding(2) var<storage, read> picked_ranks: array<u32>;
@group(0) @binding(3) var<uniform> picked_args: vec2<u32>;
@group(0) @binding(4) var<storage, read> members: array<Member>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let element = flat_index(id, workgroups);
    if element < picked_args.y {
        let rank = picked_ranks[element];
        let entity = entity_ids[rank];
        write_piece(entity, entity_keys[rank], params.first_kind + members[entity].kind, params.first_record + element);
    }
}
