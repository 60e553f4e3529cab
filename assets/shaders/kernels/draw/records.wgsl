// Writes Bevy's record of each mesh in drawing order, so that material shaders need no change.
// A test in `adapter/records.rs` compares these layouts with Bevy's.

#import bevy_gpu_sort::kernels::draw::types::{Member, NONE, normal_matrix}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

// `MeshInputUniform`
struct Input {
    world_from_local: mat3x4<f32>,
    lightmap_uv_rect: vec2<u32>,
    flags: u32,
    previous_input_index: u32,
    first_vertex_index: u32,
    first_index_index: u32,
    index_count: u32,
    current_skin_index: u32,
    material_and_lightmap_bind_group_slot: u32,
    timestamp: u32,
    tag: u32,
    morph_descriptor_index: u32,
}

// `MeshUniform`
struct Record {
    world_from_local: mat3x4<f32>,
    previous_world_from_local: mat3x4<f32>,
    local_from_world_transpose_a: mat2x4<f32>,
    local_from_world_transpose_b: f32,
    flags: u32,
    lightmap_uv_rect: vec2<u32>,
    first_vertex_index: u32,
    current_skin_index: u32,
    material_and_lightmap_bind_group_slot: u32,
    tag: u32,
    morph_descriptor_index: u32,
}

struct Params {
    // From this record on come those that the CPU has listed, and then the picked ones. If it is
    // `NONE`, each listed input is followed by the place of its record.
    first: u32,
    listed: u32,
    frame: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> listed_inputs: array<u32>;
@group(0) @binding(2) var<storage, read> entity_ids: array<u32>;
@group(0) @binding(3) var<storage, read> picked_ranks: array<u32>;
@group(0) @binding(4) var<storage, read> picked_args: vec2<u32>;
@group(0) @binding(5) var<storage, read> members: array<Member>;
@group(0) @binding(6) var<storage, read> inputs: array<Input>;
@group(0) @binding(7) var<storage, read> previous_inputs: array<Input>;
@group(0) @binding(8) var<storage, read_write> records: array<Record>;

fn record_of(input: Input) -> Record {
    var previous = input.world_from_local;
    if input.timestamp == params.frame && input.previous_input_index != NONE {
        previous = previous_inputs[input.previous_input_index].world_from_local;
    }
    // Bevy stores transforms by rows.
    let rows = input.world_from_local;
    let normals = normal_matrix(transpose(mat3x3(rows[0].xyz, rows[1].xyz, rows[2].xyz)));
    return Record(
        input.world_from_local,
        previous,
        mat2x4(vec4(normals[0], normals[1].x), vec4(normals[1].yz, normals[2].xy)),
        normals[2].z,
        input.flags,
        input.lightmap_uv_rect,
        input.first_vertex_index,
        input.current_skin_index,
        input.material_and_lightmap_bind_group_slot,
        input.tag,
        input.morph_descriptor_index,
    );
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let index = flat_index(id, workgroups);
    var input = 0u;
    var place = params.first + index;
    if index < params.listed && params.first == NONE {
        input = listed_inputs[2u * index];
        place = listed_inputs[2u * index + 1u];
    } else if index < params.listed {
        input = listed_inputs[index];
    } else if index - params.listed < picked_args.y {
        input = members[entity_ids[picked_ranks[index - params.listed]]].input;
    } else {
        return;
    }
    records[place] = record_of(inputs[input]);
}
