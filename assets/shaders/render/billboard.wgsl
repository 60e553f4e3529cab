// Draws sorted particles as camera-facing squares.

#import bevy_gpu_sort::common::particle::{ADDITIVE, LAYER_MASK, Look, TURN}
#import bevy_pbr::mesh_view_bindings::view
#ifdef TONEMAP_IN_SHADER
#import bevy_core_pipeline::tonemapping::tone_mapping
#endif

@group(2) @binding(0) var<storage, read> ids: array<u32>;
@group(2) @binding(1) var<storage, read> owners: array<u32>;
@group(2) @binding(2) var<storage, read> transforms: array<mat4x4<f32>>;
@group(2) @binding(3) var<storage, read> spheres: array<vec4<f32>>;
@group(2) @binding(4) var<storage, read> looks: array<Look>;
@group(2) @binding(5) var textures: texture_2d_array<f32>;
@group(2) @binding(6) var texture_sampler: sampler;

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) uv: vec2<f32>,
    @location(1) @interpolate(flat) color: vec4<f32>,
    @location(2) @interpolate(flat) style: u32,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let id = ids[index / 6u];
    let sphere = spheres[id];
    let look = looks[id];

    // Each mask has a bit for each corner of the two triangles.
    let uv = vec2<f32>((vec2(0x32u, 0x2cu) >> vec2(index % 6u)) & vec2(1u));
    let toward_corner = normalize(vec2(uv.x - 0.5, 0.5 - uv.y));
    let angle = f32(look.style >> 16u) * (TURN / 65536.0);
    let turned = mat2x2(cos(angle), sin(angle), -sin(angle), cos(angle)) * toward_corner;
    let across = normalize(view.world_from_view[0].xyz) * turned.x + normalize(view.world_from_view[1].xyz) * turned.y;
    // Particles that their owner draws shrink to nothing.
    let radius = max(sphere.w, 0.0);

    let center = transforms[owners[id]] * vec4(sphere.xyz, 1.0);
    let position = view.clip_from_world * vec4(center.xyz + across * radius, 1.0);
    return Corner(position, uv, vec4(unpack2x16float(look.color.x), unpack2x16float(look.color.y)), look.style);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    var color = corner.color * textureSample(textures, texture_sampler, corner.uv, corner.style & LAYER_MASK);
#ifdef TONEMAP_IN_SHADER
    color = tone_mapping(color, view.color_grading);
#endif
    // With premultiplied alpha, one blend state serves both modes.
    return vec4(color.rgb * color.a, select(color.a, 0.0, (corner.style & ADDITIVE) != 0u));
}
