// The vertex stage of a mixed lane, which draws particles, whole meshes and loose triangles alike.

#import bevy_gpu_sort::api::particle::particle_with
#import bevy_gpu_sort::common::mixed::{BY_CORNER, DITHERS, IN_WORLD, IS_PARTICLE, Owner, QUAD, Slot}
#import bevy_gpu_sort::common::pool::{COLOR, NORMAL, POSITION, SECOND_UV, TANGENT, UV, header_at, read_or, read_vector, vertex_of}
#import bevy_gpu_sort::render::corners::{Output, mesh_corner, particle_output, plain_output, quad_corner}
#import bevy_gpu_sort::render::quads::Corner
#import bevy_pbr::mesh_functions::{get_visibility_range_dither_level, get_world_from_local, mesh_normal_local_to_world, mesh_tangent_local_to_world}

// They take the places of `ids` and `owners`, since WebGPU promises a stage only eight buffers.
@group(2) @binding(11) var<storage, read> slots: array<Slot>;
@group(2) @binding(12) var<storage, read> owner_table: array<Owner>;

fn local_corner(owner: Owner, number: u32) -> Corner {
    let header = header_at(owner.mesh);
    var vertex = number;
    if (owner.traits & BY_CORNER) != 0u {
        vertex = vertex_of(header, number);
    }
    let uv = read_or(header, vertex, UV, vec4(0.0));
    return Corner(
        read_vector(header, vertex, POSITION),
        read_vector(header, vertex, NORMAL),
        read_or(header, vertex, TANGENT, vec4(0.0)),
        uv.xy,
        read_or(header, vertex, SECOND_UV, uv).xy,
        read_or(header, vertex, COLOR, vec4(1.0)),
    );
}

fn mesh_output(local: Corner, record: u32, traits: u32) -> Output {
    var corner = local;
    let own_space = get_world_from_local(record);
    var space = mat4x4(vec4(1.0, 0.0, 0.0, 0.0), vec4(0.0, 1.0, 0.0, 0.0), vec4(0.0, 0.0, 1.0, 0.0), vec4(0.0, 0.0, 0.0, 1.0));
    if (traits & IN_WORLD) == 0u {
        space = own_space;
        corner.normal = mesh_normal_local_to_world(local.normal, record);
    }
    corner.position = (space * vec4(local.position, 1.0)).xyz;
    corner.tangent = mesh_tangent_local_to_world(space, local.tangent, record);
    var output = plain_output(corner, record);
    output.fade = 1.0;
    if (traits & DITHERS) != 0u {
        output.visibility_range_dither = get_visibility_range_dither_level(record, own_space[3]);
    }
    return output;
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Output {
    let slot = slots[index / 3u];
    let owner = owner_table[slot.owner];
    var corner: Corner;
    if owner.mesh != QUAD {
        corner = local_corner(owner, index - slot.base);
    }
    var output: Output;
    if (owner.traits & IS_PARTICLE) == 0u {
        output = mesh_output(corner, slot.item, owner.traits);
    } else {
        let particle = particle_with(slot.item, slot.owner, index - slot.base);
        if owner.mesh == QUAD {
            corner = quad_corner(particle);
        } else {
            corner = mesh_corner(particle, corner);
        }
        output = particle_output(particle, corner);
    }
    output.traits = owner.traits;
    return output;
}
