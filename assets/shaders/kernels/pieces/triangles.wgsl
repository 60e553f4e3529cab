// Makes a piece of each loose triangle, with the depth of its centroid as key.

#import bevy_gpu_sort::common::pool::{Header, POSITION, header_at, read_vector, vertex_of}
#import bevy_gpu_sort::common::view::{Viewpoint, depth_key, steady_dot}
#import bevy_gpu_sort::kernels::pieces::arrays::{params, write_piece}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

struct LooseMesh {
    // The rows of its transform, which ends in offsets from the eye.
    rows: array<vec4<f32>, 3>,
    bias: f32,
    mesh: u32,
    owner: u32,
    // How many triangles the meshes before it have.
    start: u32,
}

@group(0) @binding(0) var<uniform> view: Viewpoint;
@group(0) @binding(1) var<storage, read> loose: array<LooseMesh>;

fn mesh_of(triangle: u32) -> LooseMesh {
    var range = vec2(0u, params.loose_meshes);
    while range.y - range.x > 1u {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(range.x, middle), vec2(middle, range.y), loose[middle].start <= triangle);
    }
    return loose[range.x];
}

fn position_of(header: Header, corner: u32) -> vec3<f32> {
    return read_vector(header, vertex_of(header, corner), POSITION);
}

// It rounds alike in whatever order the corners come, so that the two sides of a sheet tie.
fn centroid(a: vec3<f32>, b: vec3<f32>, c: vec3<f32>) -> vec3<f32> {
    let low = min(a, b);
    let high = max(a, b);
    return (min(low, c) + max(high, c) + max(low, min(high, c))) / 3.0;
}

fn along(row: vec4<f32>, point: vec3<f32>) -> f32 {
    return steady_dot(row.xyz, point) + row.w;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let index = flat_index(id, workgroups);
    if index >= params.first_particle - params.first_triangle {
        return;
    }
    let mesh = mesh_of(index);
    let header = header_at(mesh.mesh);
    let corner = 3u * (index - mesh.start);
    let point = centroid(position_of(header, corner), position_of(header, corner + 1u), position_of(header, corner + 2u));
    let offset = vec3(along(mesh.rows[0], point), along(mesh.rows[1], point), along(mesh.rows[2], point));
    write_piece(params.first_triangle + index, depth_key(view.ruler, offset, mesh.bias), mesh.owner, index - mesh.start);
}
