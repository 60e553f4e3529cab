// What a lane of particles binds besides Bevy's mesh records, of which each emitter has one.
#define_import_path bevy_gpu_sort::render::bindings

#import bevy_gpu_sort::common::particle::Look

// How quads are turned.
const PLANE: u32 = 0u;
const POSITION: u32 = 1u;
const AXIS: u32 = 2u;
const VELOCITY: u32 = 3u;

// A billboard's texture in the atlas, and how its own sampler would filter it.
struct Image {
    corner: vec2<f32>,
    size: vec2<f32>,
    lod_clamp: vec2<f32>,
    levels: u32,
    // A bit each for the nearest texel in magnifying, minifying, and between levels. Then two for each
    // axis: whether it repeats, and whether it is mirrored.
    modes: u32,
}

struct Style {
    axis: vec3<f32>,
    facing: u32,
    translation: vec3<f32>,
    // The distance before opaque geometry, and the depths from the camera, over which particles fade.
    soft: f32,
    // The flipbook's columns and rows.
    grid: vec2<u32>,
    fade: vec2<f32>,
    // Of the emitter's first particle.
    first_id: u32,
    first_index: u32,
    first_detail: u32,
    is_additive: u32,
    image: Image,
}

// By emitter number.
@group(2) @binding(10) var<storage, read> styles: array<Style>;
// By place in the lane.
@group(2) @binding(11) var<storage, read> ids: array<u32>;
// By id.
@group(2) @binding(12) var<storage, read> owners: array<u32>;
@group(2) @binding(13) var<storage, read> spheres: array<vec4<f32>>;
@group(2) @binding(14) var<storage, read> looks: array<Look>;
