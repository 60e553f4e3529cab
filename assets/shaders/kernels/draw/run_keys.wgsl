// Picks the lanes' elements that start a run of one mesh, with their kind as key.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::kernels::draw::types::{Kind, Member}

@group(0) @binding(0) var<storage, read> entity_ids: array<u32>;
@group(0) @binding(1) var<storage, read> picked_ranks: array<u32>;
@group(0) @binding(2) var<storage, read> picked_args: vec2<u32>;
@group(0) @binding(3) var<storage, read> members: array<Member>;
@group(0) @binding(4) var<storage, read> kinds: array<Kind>;

fn kind_of(element: u32) -> u32 {
    return members[entity_ids[picked_ranks[element]]].kind;
}

fn mesh_of(kind: u32) -> vec3<u32> {
    let geometry = kinds[kind].geometry;
    return vec3(geometry.count, geometry.first, geometry.base_vertex);
}

fn key_of(element: u32) -> u32 {
    if element >= picked_args.y {
        return CULLED;
    }
    let kind = kind_of(element);
    let starts_run = element == 0u || any(mesh_of(kind) != mesh_of(kind_of(element - 1u)));
    return select(CULLED, kind, starts_run);
}
