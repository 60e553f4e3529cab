// Morphs and skins the vertices of one mesh into a copy in the pool, as Bevy's vertex shader would.

#import bevy_gpu_sort::common::pool::{Header, JOINTS, NORMAL, POSITION, TANGENT, WEIGHTS, address_of, has, header_at, pool, read_or, read_vector}
#import bevy_gpu_sort::kernels::draw::types::{NONE, normal_matrix}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

struct Pose {
    // Addresses in the pool.
    mesh: u32,
    posed: u32,
    vertices: u32,
    first_joint: u32,
    // Each is `NONE` if it has none.
    morph: u32,
}

// `GpuMorphDescriptor`
struct Morph {
    current_weights_offset: u32,
    prev_weights_offset: u32,
    targets_offset: u32,
    vertex_count: u32,
    weight_count: u32,
}

struct Vertex {
    position: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec3<f32>,
}

@group(0) @binding(0) var<storage, read> pose: Pose;
@group(0) @binding(1) var<storage, read> joints: array<mat4x4<f32>>;
@group(0) @binding(2) var<storage, read> morphs: array<Morph>;
@group(0) @binding(3) var<storage, read> morph_weights: array<f32>;
@group(0) @binding(4) var<storage, read> morph_targets: array<Vertex>;

fn morphed(rest: Vertex, index: u32) -> Vertex {
    let morph = morphs[pose.morph];
    var sum = rest;
    for (var shape = 0u; shape < morph.weight_count; shape++) {
        let weight = morph_weights[morph.current_weights_offset + shape];
        if weight != 0.0 {
            let way = morph_targets[morph.targets_offset + shape * morph.vertex_count + index];
            sum = Vertex(sum.position + weight * way.position, sum.normal + weight * way.normal, sum.tangent + weight * way.tangent);
        }
    }
    return sum;
}

fn skinned(rest: Vertex, header: Header, index: u32) -> Vertex {
    let address = address_of(header, index, JOINTS);
    let low = pose.first_joint + (vec2(pool[address], pool[address + 1u]) & vec2(0xffffu));
    let high = pose.first_joint + (vec2(pool[address], pool[address + 1u]) >> vec2(16u));
    let weights = read_or(header, index, WEIGHTS, vec4(0.0));
    let skin = weights.x * joints[low.x] + weights.y * joints[high.x] + weights.z * joints[low.y] + weights.w * joints[high.y];
    let axes = mat3x3(skin[0].xyz, skin[1].xyz, skin[2].xyz);
    return Vertex((skin * vec4(rest.position, 1.0)).xyz, normalize(normal_matrix(axes) * rest.normal), axes * rest.tangent);
}

fn write_vector(header: Header, index: u32, which: u32, vector: vec3<f32>) {
    if has(header, which) {
        let address = address_of(header, index, which);
        pool[address] = bitcast<u32>(vector.x);
        pool[address + 1u] = bitcast<u32>(vector.y);
        pool[address + 2u] = bitcast<u32>(vector.z);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let index = flat_index(id, workgroups);
    if index >= pose.vertices {
        return;
    }
    let header = header_at(pose.mesh);
    var vertex = Vertex(read_vector(header, index, POSITION), read_vector(header, index, NORMAL), read_vector(header, index, TANGENT));
    if pose.morph != NONE {
        vertex = morphed(vertex, index);
    }
    if pose.first_joint != NONE {
        vertex = skinned(vertex, header, index);
    }
    let posed = header_at(pose.posed);
    write_vector(posed, index, POSITION, vertex.position);
    write_vector(posed, index, NORMAL, vertex.normal);
    write_vector(posed, index, TANGENT, vertex.tangent);
}
