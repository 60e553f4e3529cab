// What the kernels that turn orders into draws share. docs/architecture.md explains the terms.
#define_import_path bevy_gpu_sort::kernels::draw::types

const NONE: u32 = 0xffffffffu;

// A mesh entity that this view draws.
struct Member {
    // Where Bevy keeps its data.
    input: u32,
    // Kind 0 marks an entity that is no member.
    kind: u32,
}

// Where a mesh's vertices or indices are.
struct Geometry {
    count: u32,
    first: u32,
    // `NONE` if it has no indices.
    base_vertex: u32,
}

struct Kind {
    geometry: Geometry,
    // Counts from 1. With 0, the CPU orders this kind.
    lane: u32,
}

struct Lane {
    // What an element draws, unless the lane has several meshes.
    geometry: Geometry,
    // `Shape` in `lane.rs`.
    shape: u32,
    // With several meshes, each part has this many words for commands, from `commands` on.
    words_per_part: u32,
    commands: u32,
}

struct Lanes {
    parts: u32,
    count: u32,
    // The instance of the first element.
    first_instance: u32,
    // The ids of their order that are less than this are those of entities.
    entities: u32,
    all: array<Lane>,
}

// One part of one lane.
struct Draw {
    // The arguments of an indirect draw, unless the lane has several meshes.
    args: array<u32, 5>,
    // How many commands it has if the lane has several meshes. `commands.wgsl` fills it in.
    command_count: u32,
    // The first of the lanes' elements that it covers.
    start: u32,
    // Where its commands go if the lane has several meshes, or `NONE`.
    commands: u32,
}

fn draw_args(geometry: Geometry, first_instance: u32, instances: u32) -> array<u32, 5> {
    if geometry.base_vertex == NONE {
        return array(geometry.count, instances, geometry.first, first_instance, 0u);
    }
    return array(geometry.count, instances, geometry.first, geometry.base_vertex, first_instance);
}

fn command_words(geometry: Geometry) -> u32 {
    return select(5u, 4u, geometry.base_vertex == NONE);
}

// The inverse transpose, which transforms normals.
fn normal_matrix(axes: mat3x3<f32>) -> mat3x3<f32> {
    let cofactors = mat3x3(cross(axes[1], axes[2]), cross(axes[2], axes[0]), cross(axes[0], axes[1]));
    return cofactors * (1.0 / dot(axes[0], cofactors[0]));
}
