// For the shaders of a material on an emitter.
#define_import_path bevy_gpu_sort::api::particle

#import bevy_gpu_sort::render::bindings::{ids, owners, spheres, styles}
#import bevy_pbr::mesh_functions::get_world_from_local
#import bevy_pbr::view_transformations::depth_ndc_to_view_z
#ifdef DEPTH_PREPASS
#import bevy_pbr::prepass_utils::prepass_depth
#endif

const VERTICES: u32 = #{PARTICLE_VERTICES}u;

struct Particle {
    // Its place in your buffer, and among all emitters' particles.
    index: u32,
    id: u32,
    // Which of its vertices this is.
    corner: u32,
    // The emitter's, for Bevy's mesh functions and `VertexOutput`.
    instance_index: u32,
    world_position: vec3<f32>,
}

fn particle_with(id: u32, emitter: u32, corner: u32) -> Particle {
    let position = get_world_from_local(emitter) * vec4(spheres[id].xyz, 1.0);
    return Particle(id - styles[emitter].first_id + styles[emitter].first_index, id, corner, emitter, position.xyz);
}

// The particle that a `vertex_index` belongs to, with `ParticleLook::custom`.
fn particle_of(vertex_index: u32) -> Particle {
    let id = ids[vertex_index / VERTICES];
    return particle_with(id, owners[id], vertex_index % VERTICES);
}

// What a fragment shader can take as a further argument, unless the shape is custom.
struct ParticleExtras {
    // The place in the flipbook's next frame, and how much of it to blend in.
    @location(8) next_uv: vec2<f32>,
    @location(9) @interpolate(flat) next_weight: f32,
    // What `fade_near` has multiplied the vertex colour's alpha by.
    @location(10) @interpolate(flat) fade: f32,
}

// What `soft` asks a fragment's alpha to be multiplied by.
fn soft_edge(position: vec4<f32>, instance_index: u32) -> f32 {
#ifdef DEPTH_PREPASS
    let soft = styles[instance_index].soft;
    let opaque = prepass_depth(position, 0u);
    let gap = depth_ndc_to_view_z(position.z) - depth_ndc_to_view_z(opaque);
    return select(1.0, saturate(gap / soft), soft > 0.0 && opaque > 0.0);
#else
    return 1.0;
#endif
}
