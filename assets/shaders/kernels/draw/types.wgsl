// What the kernels that turn orders into draws share. docs/architecture.md explains the terms.
#define_import_path bevy_gpu_sort::kernels::draw::types

const NONE: u32 = 0xffffffffu;

struct Params {
    cutters: u32,
    // How many parts the stretch between two cutters is drawn in.
    slices: u32,
    streams: u32,
    // Mesh records start with this many that the CPU has ordered.
    listed: u32,
    frame: u32,
}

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
    stream: u32,
}

// One part of one stream.
struct Draw {
    // The arguments of an instanced draw, if the stream has one mesh.
    args: array<u32, 5>,
    // How many commands it has if the stream has several meshes. `commands.wgsl` fills it in.
    command_count: u32,
    // The first of the streams' elements that it covers.
    start: u32,
    // Where its commands go if the stream has several meshes, or `NONE`.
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
