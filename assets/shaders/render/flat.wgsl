// Draws particles for a 2D camera. Their colours go the way of a sprite's.

#import bevy_gpu_sort::common::particle::unpack_halves
#import bevy_gpu_sort::render::atlas::{sample_image, wrap}
#import bevy_gpu_sort::render::bindings::{ids, looks, owners, spheres, styles}
#import bevy_gpu_sort::render::quads::{Quad, corner_of, detail_of, flipbook_of, rotate}
#import bevy_render::color_operations::{linear_rgb_to_oklab, linear_to_srgb}
#import bevy_sprite::mesh2d_view_bindings::view
#ifdef TONEMAP_IN_SHADER
#import bevy_core_pipeline::tonemapping::tone_mapping
#endif

// By emitter number.
@group(2) @binding(0) var<storage, read> transforms: array<mat4x4<f32>>;

struct Vertex {
    @builtin(position) position: vec4<f32>,
    @location(0) uv: vec2<f32>,
    @location(1) next_uv: vec2<f32>,
    @location(2) @interpolate(flat) next_weight: f32,
    @location(3) color: vec4<f32>,
    @location(4) @interpolate(flat) emitter: u32,
}

fn vertex_at(id: u32, world_position: vec3<f32>, uv: vec2<f32>) -> Vertex {
    let emitter = owners[id];
    let flipbook = flipbook_of(id, emitter, uv);
#ifdef LAYERS
    // Opaque things hide a particle by the layer that it is sorted in.
    let position = view.clip_from_world * vec4(world_position.xy, styles[emitter].translation.z, 1.0);
#else
    let position = view.clip_from_world * vec4(world_position, 1.0);
#endif
    return Vertex(position, flipbook.uv, flipbook.next_uv, flipbook.next_weight, unpack_halves(looks[id].color), emitter);
}

#ifdef PARTICLE_MESH
struct MeshVertex {
    @builtin(instance_index) instance: u32,
    @location(10) first_place: u32,
    @location(0) position: vec3<f32>,
#ifdef VERTEX_UVS
    @location(2) uv: vec2<f32>,
#endif
#ifdef VERTEX_COLORS
    @location(4) color: vec4<f32>,
#endif
}

@vertex
fn vertex(mesh: MeshVertex) -> Vertex {
    let id = ids[mesh.first_place + mesh.instance];
    let detail = detail_of(id, owners[id]);
    let local = spheres[id].xyz + rotate(normalize(detail.vector), mesh.position * detail.size);
    var uv = vec2(0.0);
#ifdef VERTEX_UVS
    uv = mesh.uv;
#endif
    var output = vertex_at(id, (transforms[owners[id]] * vec4(local, 1.0)).xyz, uv);
#ifdef VERTEX_COLORS
    output.color *= mesh.color;
#endif
    return output;
}
#else
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Vertex {
    let id = ids[index / 6u];
    let emitter = owners[id];
    let center = transforms[emitter] * vec4(spheres[id].xyz, 1.0);
    let is_orthographic = view.clip_from_view[3].w == 1.0;
    let corner = corner_of(Quad(id, emitter, center.xyz, transforms[emitter], view.world_from_view, is_orthographic), index % 6u);
    return vertex_at(id, corner.position, corner.uv);
}
#endif

fn texel_at(emitter: u32, uv: vec2<f32>, slopes: mat2x2<f32>) -> vec4<f32> {
    let image = styles[emitter].image;
#ifdef PARTICLE_MESH
    return sample_image(image, wrap(image, uv), slopes, 0.0);
#else
    return sample_image(image, uv, slopes, 0.0);
#endif
}

@fragment
fn fragment(vertex: Vertex) -> @location(0) vec4<f32> {
    let slopes = mat2x2(dpdx(vertex.uv), dpdy(vertex.uv));
    var texel = texel_at(vertex.emitter, vertex.uv, slopes);
    if vertex.next_weight > 0.0 {
        texel = mix(texel, texel_at(vertex.emitter, vertex.next_uv, slopes), vertex.next_weight);
    }
    var color = vertex.color * texel;
#ifdef TONEMAP_IN_SHADER
    color = tone_mapping(color, view.color_grading);
#endif
#ifdef SRGB_OUTPUT
    color = vec4(linear_to_srgb(color.rgb), color.a);
#endif
#ifdef OKLAB_OUTPUT
    color = vec4(linear_rgb_to_oklab(color.rgb), color.a);
#endif
#ifdef CLAMPS
    // Blending would have done so before it multiplied by alpha.
    color = saturate(color);
#endif
    return vec4(color.rgb * color.a, select(color.a, 0.0, styles[vertex.emitter].is_additive != 0u));
}
