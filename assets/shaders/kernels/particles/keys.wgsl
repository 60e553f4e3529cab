// Culls a view's particles and makes their keys.
//
// Emitters with a key of their own have the lowest ids, and are sorted by it first (`OWN_KEYS`).
// They then join the shared sort in that order, each with its origin's key for all its particles,
// and a stable sort keeps them together and in order.

#import bevy_gpu_sort::common::key::{CULLED, encode_float}
#import bevy_gpu_sort::common::particle::Look
#import bevy_gpu_sort::common::view::{Ruler, Viewpoint, depth_key, measure, sees}

const HIDDEN: u32 = 0u;
const BY_CAMERA: u32 = 1u;
const BY_RULER: u32 = 2u;
const BY_FIELD: u32 = 3u;
const BY_FUNCTION: u32 = 4u;

// How an emitter is sorted in this view.
struct Placement {
    ruler: Ruler,
    // A point in the emitter's space that is next to the eye, and its offset from the eye.
    anchor: vec3<f32>,
    mode: u32,
    anchor_offset: vec3<f32>,
    flip: u32,
    bias: f32,
    origin_key: u32,
    // As in `layers.rs`. Both are 0 in 3D.
    layer_start: u32,
    layer_shift: u32,
}

@group(0) @binding(0) var<uniform> view: Viewpoint;
// By emitter number. Number 0 is hidden.
@group(0) @binding(1) var<storage, read> placements: array<Placement>;
@group(0) @binding(2) var<storage, read> owners: array<u32>;
@group(0) @binding(3) var<storage, read> spheres: array<vec4<f32>>;
@group(0) @binding(8) var<storage, read> transforms: array<mat4x4<f32>>;
#ifdef OWN_KEYS
@group(0) @binding(4) var<storage, read> looks: array<Look>;
@group(0) @binding(7) var<storage, read> custom_keys: array<u32>;
#endif
#ifdef PRESORTED
@group(0) @binding(5) var<storage, read> presorted_ids: array<u32>;
@group(0) @binding(6) var<storage, read> presorted_args: vec2<u32>;
#endif

fn key_of(id: u32) -> u32 {
#ifdef PRESORTED
    if id < presorted_args.y {
        return placements[owners[presorted_ids[id]]].origin_key;
    }
#endif
    let owner = owners[id];
    let placement = placements[owner];
    let sphere = spheres[id];
    let axes = mat3x3(transforms[owner][0].xyz, transforms[owner][1].xyz, transforms[owner][2].xyz);
    let offset = axes * (sphere.xyz - placement.anchor) + placement.anchor_offset;
    let is_seen = sees(view, offset, sphere.w);
#ifdef OWN_KEYS
    if !is_seen {
        return CULLED;
    }
    if placement.mode == BY_FUNCTION {
        return custom_keys[id];
    }
    if placement.mode == BY_RULER {
        return encode_float(bitcast<u32>(measure(placement.ruler, offset)), placement.flip);
    }
    return select(CULLED, encode_float(looks[id].field, placement.flip), placement.mode == BY_FIELD);
#else
    let key = placement.layer_start + (depth_key(view.ruler, offset, placement.bias) >> placement.layer_shift);
    return select(CULLED, key, is_seen & (placement.mode == BY_CAMERA));
#endif
}
