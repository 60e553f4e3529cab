// `StandardMaterial` on particles and in mixed lanes: Bevy's shading, with blended frames and soft edges.

#import bevy_gpu_sort::api::particle::{ParticleExtras, soft_edge}
#import bevy_gpu_sort::common::mixed::{CULLS_BACK, CULLS_FRONT, FLIPS_NORMAL, IS_BILLBOARD, IS_PARTICLE, MAPS_NORMALS, PLAIN_SHIFT}
#import bevy_gpu_sort::render::billboard_surface::unlit_surface
#import bevy_gpu_sort::render::finish::{alpha_mode, finish}
#import bevy_pbr::decal::clustered::apply_decals
#import bevy_pbr::forward_io::VertexOutput
#import bevy_pbr::mesh_bindings::mesh
#import bevy_pbr::pbr_fragment::{pbr_input_from_standard_material, pbr_input_from_vertex_output}
#import bevy_pbr::pbr_functions::{alpha_discard, apply_pbr_lighting, visibility_range_dither}
#import bevy_pbr::pbr_types::{PbrInput, STANDARD_MATERIAL_FLAGS_ALPHA_MODE_PREMULTIPLIED, STANDARD_MATERIAL_FLAGS_UNLIT_BIT, StandardMaterial}

fn surface_of(vertex: VertexOutput, extras: ParticleExtras, is_front: bool) -> PbrInput {
    var surface = pbr_input_from_standard_material(vertex, is_front);
#ifdef VERTEX_UVS_A
#ifdef SAMPLES_IN_BRANCHES
    if extras.next_weight == 0.0 {
        return surface;
    }
#endif
    var next_vertex = vertex;
    next_vertex.uv = extras.next_uv;
    let next = pbr_input_from_standard_material(next_vertex, is_front);
    surface.material.base_color = mix(surface.material.base_color, next.material.base_color, extras.next_weight);
    surface.material.emissive = mix(surface.material.emissive, next.material.emissive, extras.next_weight);
    surface.N = normalize(mix(surface.N, next.N, extras.next_weight));
#endif
    return surface;
}

#ifdef TAKES_PLAIN_MATERIALS
@group(2) @binding(16) var<storage, read> plain_materials: array<StandardMaterial>;

// A material without textures needs no bind group, so any number of them share a draw on any device.
fn plain_surface(vertex: VertexOutput, is_front: bool, number: u32) -> PbrInput {
    var surface = pbr_input_from_vertex_output(vertex, is_front, false);
    surface.material = plain_materials[number];
    surface.material.base_color *= vertex.color;
    surface.material.thickness *= length((transpose(mesh[vertex.instance_index].world_from_local) * vec4(surface.N, 0.0)).xyz);
    surface.clearcoat_N = surface.N;
    return surface;
}
#endif

#ifdef MIXED
// The pipeline is that of a mesh with every attribute and a normal map, and culls nothing. Here each
// piece gets what its own pipeline would have done.
fn mixed_surface(vertex: VertexOutput, extras: ParticleExtras, is_front: bool, traits: u32) -> PbrInput {
    let slopes = mat2x2(dpdx(vertex.uv), dpdy(vertex.uv));
    if (traits & select(CULLS_BACK, CULLS_FRONT, is_front)) != 0u {
        discard;
    }
    var turned = vertex;
    if (traits & FLIPS_NORMAL) != 0u && !is_front {
        turned.world_normal = -vertex.world_normal;
    }
    var surface: PbrInput;
#ifdef SAMPLES_IN_BRANCHES
    if (traits & IS_BILLBOARD) == 0u && (traits >> PLAIN_SHIFT) == 0u {
        surface = surface_of(turned, extras, is_front);
    }
#else
    surface = surface_of(turned, extras, is_front);
#endif
#ifdef TAKES_PLAIN_MATERIALS
    if (traits >> PLAIN_SHIFT) != 0u {
        surface = plain_surface(turned, is_front, traits >> PLAIN_SHIFT);
    }
#endif
    if (traits & MAPS_NORMALS) == 0u {
        surface.N = normalize(surface.world_normal);
    }
#ifdef TAKES_BILLBOARDS
    if (traits & IS_BILLBOARD) != 0u {
        surface = unlit_surface(vertex.instance_index, vertex.position, vertex.world_position, vertex.color, vertex.uv, slopes);
    }
#endif
    return surface;
}
#endif

@fragment
fn fragment(
    vertex: VertexOutput,
    extras: ParticleExtras,
#ifdef MIXED
    @location(11) @interpolate(flat) traits: u32,
#endif
    @builtin(front_facing) is_front: bool,
) -> @location(0) vec4<f32> {
    visibility_range_dither(vertex.position, vertex.visibility_range_dither);
#ifdef MIXED
    var surface = mixed_surface(vertex, extras, is_front, traits);
    let emitter = select(0u, vertex.instance_index, (traits & IS_PARTICLE) != 0u);
#else
    var surface = surface_of(vertex, extras, is_front);
    let emitter = vertex.instance_index;
#endif
    surface.material.base_color = alpha_discard(surface.material, surface.material.base_color);
    apply_decals(&surface);
    var color = surface.material.base_color;
    if (surface.material.flags & STANDARD_MATERIAL_FLAGS_UNLIT_BIT) == 0u {
        color = apply_pbr_lighting(surface);
    }
#ifdef PREMULTIPLY_ALPHA
    let soft = soft_edge(vertex.position, emitter);
    let is_premultiplied = alpha_mode(surface) == STANDARD_MATERIAL_FLAGS_ALPHA_MODE_PREMULTIPLIED;
    color *= vec4(vec3(select(1.0, soft * extras.fade, is_premultiplied)), soft);
#endif
    return finish(surface, color);
}
