// Places the corners of particles, for any material's fragment shader.
#define_import_path bevy_gpu_sort::render::corners

#import bevy_gpu_sort::api::particle::Particle
#import bevy_gpu_sort::common::particle::unpack_halves
#import bevy_gpu_sort::render::bindings::{looks, styles}
#import bevy_gpu_sort::render::quads::{Corner, Quad, corner_of, detail_of, flipbook_of, rotate}
#import bevy_pbr::mesh_bindings::mesh
#import bevy_pbr::mesh_functions::{get_visibility_range_dither_level, get_world_from_local, mesh_normal_local_to_world, mesh_tangent_local_to_world}
#import bevy_pbr::mesh_view_bindings::view
#import bevy_pbr::view_transformations::{position_world_to_clip, position_world_to_view}

// Bevy's `VertexOutput` and `ParticleExtras`. Billboards take only what they read.
struct Output {
    @builtin(position) position: vec4<f32>,
    @location(0) world_position: vec4<f32>,
#ifndef BILLBOARD
    @location(1) world_normal: vec3<f32>,
#endif
    @location(2) uv: vec2<f32>,
#ifndef BILLBOARD
    @location(3) uv_b: vec2<f32>,
    @location(4) world_tangent: vec4<f32>,
#endif
    @location(5) color: vec4<f32>,
    @location(6) @interpolate(flat) instance_index: u32,
    @location(7) @interpolate(flat) visibility_range_dither: i32,
#ifndef BILLBOARD
    @location(8) next_uv: vec2<f32>,
    @location(9) @interpolate(flat) next_weight: f32,
    @location(10) @interpolate(flat) fade: f32,
#endif
#ifdef MIXED
    @location(11) @interpolate(flat) traits: u32,
#endif
}

// `corner` is in world space.
fn plain_output(corner: Corner, record: u32) -> Output {
    var output: Output;
    output.position = position_world_to_clip(corner.position);
    output.world_position = vec4(corner.position, 1.0);
    output.uv = corner.uv;
    output.color = corner.color;
    output.instance_index = record;
#ifndef BILLBOARD
    output.world_normal = corner.normal;
    output.world_tangent = corner.tangent;
    output.uv_b = corner.uv_b;
#endif
    return output;
}

fn particle_output(particle: Particle, corner: Corner) -> Output {
    let emitter = particle.instance_index;
    var output = plain_output(corner, emitter);
    output.color *= unpack_halves(looks[particle.id].color);
#ifdef VISIBILITY_RANGE_DITHER
    // Those bits are all set on an emitter without a `VisibilityRange`.
    if (mesh[emitter].flags & 0xffffu) != 0xffffu {
        output.visibility_range_dither = get_visibility_range_dither_level(emitter, vec4(styles[emitter].translation, 1.0));
    }
#endif
#ifndef BILLBOARD
    let flipbook = flipbook_of(particle.id, emitter, corner.uv);
    output.uv = flipbook.uv;
    output.next_uv = flipbook.next_uv;
    output.next_weight = flipbook.next_weight;

    let fade = styles[emitter].fade;
    let depth = -position_world_to_view(particle.world_position).z;
    output.fade = select(1.0, saturate((depth - fade.x) / max(fade.y - fade.x, 1e-6)), fade.y > 0.0);
    output.color.a *= output.fade;
#endif
    return output;
}

// `local` is a vertex of the particle's mesh.
fn mesh_corner(particle: Particle, local: Corner) -> Corner {
    let detail = detail_of(particle.id, particle.instance_index);
    let rotation = normalize(detail.vector);
    let world_from_local = get_world_from_local(particle.instance_index);
    let tangent = vec4(rotate(rotation, local.tangent.xyz * detail.size), local.tangent.w);
    var corner = local;
    corner.position = particle.world_position + (world_from_local * vec4(rotate(rotation, local.position * detail.size), 0.0)).xyz;
    corner.normal = mesh_normal_local_to_world(rotate(rotation, local.normal / detail.size), particle.instance_index);
    corner.tangent = mesh_tangent_local_to_world(world_from_local, tangent, particle.instance_index);
    return corner;
}

fn quad_corner(particle: Particle) -> Corner {
    let emitter = particle.instance_index;
    let is_orthographic = view.clip_from_view[3].w == 1.0;
    let quad = Quad(particle.id, emitter, particle.world_position, get_world_from_local(emitter), view.world_from_view, is_orthographic);
    return corner_of(quad, particle.corner);
}
