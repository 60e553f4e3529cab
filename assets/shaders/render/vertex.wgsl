// The vertex stage of a lane of quads, or of copies of one mesh.

#import bevy_gpu_sort::api::particle::{VERTICES, particle_of}
#import bevy_gpu_sort::render::corners::{Output, mesh_corner, particle_output, quad_corner}
#import bevy_gpu_sort::render::quads::Corner

#ifdef PARTICLE_MESH
struct Vertex {
    @builtin(instance_index) instance: u32,
    @location(10) first_place: u32,
    @location(0) position: vec3<f32>,
#ifdef VERTEX_NORMALS
    @location(1) normal: vec3<f32>,
#endif
#ifdef VERTEX_UVS_A
    @location(2) uv: vec2<f32>,
#endif
#ifdef VERTEX_UVS_B
    @location(3) uv_b: vec2<f32>,
#endif
#ifdef VERTEX_TANGENTS
    @location(4) tangent: vec4<f32>,
#endif
#ifdef PARTICLE_MESH_COLORS
    @location(5) color: vec4<f32>,
#endif
}

@vertex
fn vertex(vertex: Vertex) -> Output {
    var local: Corner;
    local.position = vertex.position;
    local.color = vec4(1.0);
#ifdef VERTEX_NORMALS
    local.normal = vertex.normal;
#endif
#ifdef VERTEX_UVS_A
    local.uv = vertex.uv;
#endif
#ifdef VERTEX_UVS_B
    local.uv_b = vertex.uv_b;
#endif
#ifdef VERTEX_TANGENTS
    local.tangent = vertex.tangent;
#endif
#ifdef PARTICLE_MESH_COLORS
    local.color = vertex.color;
#endif
    let particle = particle_of((vertex.first_place + vertex.instance) * VERTICES);
    return particle_output(particle, mesh_corner(particle, local));
}
#else
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Output {
    let particle = particle_of(index);
    return particle_output(particle, quad_corner(particle));
}
#endif
