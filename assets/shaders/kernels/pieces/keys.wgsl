// Keeps the pieces that are in a lane. Their keys are among the candidates already.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::kernels::pieces::arrays::{owners, params}

@group(0) @binding(0) var<storage, read> owner_lanes: array<u32>;

fn key_of(piece: u32) -> u32 {
    return select(CULLED, candidates[piece], (piece < params.end) & (owner_lanes[owners[piece]] != 0u));
}
