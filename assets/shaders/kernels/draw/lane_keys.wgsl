// Picks the meshes that the GPU orders out of a view's sorted entities, with their lane as key.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::kernels::draw::types::{Kind, Member}

@group(0) @binding(0) var<storage, read> entity_ids: array<u32>;
@group(0) @binding(1) var<storage, read> entity_args: vec2<u32>;
@group(0) @binding(2) var<storage, read> members: array<Member>;
@group(0) @binding(3) var<storage, read> kinds: array<Kind>;

fn key_of(rank: u32) -> u32 {
    if rank >= entity_args.y {
        return CULLED;
    }
    return kinds[members[entity_ids[rank]].kind].lane;
}
