// Meshes as `pool.rs` has copied them: each a header, its vertices as Bevy packs them, and its indices.
#define_import_path bevy_gpu_sort::common::pool

#ifdef MESH_PIPELINE
@group(2) @binding(15) var<storage, read> pool: array<u32>;
#else
@group(0) @binding(15) var<storage, read_write> pool: array<u32>;
#endif

const POSITION: u32 = 0u;
const NORMAL: u32 = 1u;
const UV: u32 = 2u;
const SECOND_UV: u32 = 3u;
const TANGENT: u32 = 4u;
const COLOR: u32 = 5u;
const JOINTS: u32 = 6u;
const WEIGHTS: u32 = 7u;

// Addresses and the stride are in words.
struct Header {
    vertices: u32,
    indices: u32,
    // In bytes. It is 0 for a mesh without indices.
    index_size: u32,
    stride: u32,
    // A byte for each attribute: its offset in a vertex, or all ones.
    offsets: vec2<u32>,
}

fn header_at(address: u32) -> Header {
    let offsets = vec2(pool[address + 4u], pool[address + 5u]);
    return Header(pool[address], pool[address + 1u], pool[address + 2u], pool[address + 3u], offsets);
}

// The vertex of a corner. Those of triangle `t` are `3 * t` and the next two.
fn vertex_of(header: Header, corner: u32) -> u32 {
    let byte = corner * header.index_size;
    let word = pool[header.indices + byte / 4u] >> (byte % 4u * 8u);
    return select(select(word, word & 0xffffu, header.index_size == 2u), corner, header.index_size == 0u);
}

fn offset_of(header: Header, which: u32) -> u32 {
    return (select(header.offsets.x, header.offsets.y, which >= 4u) >> (which % 4u * 8u)) & 0xffu;
}

fn has(header: Header, which: u32) -> bool {
    return offset_of(header, which) != 0xffu;
}

fn address_of(header: Header, vertex: u32, which: u32) -> u32 {
    return header.vertices + vertex * header.stride + offset_of(header, which);
}

// An attribute of two to four floats.
fn read_or(header: Header, vertex: u32, which: u32, otherwise: vec4<f32>) -> vec4<f32> {
    if !has(header, which) {
        return otherwise;
    }
    let address = address_of(header, vertex, which);
    return bitcast<vec4<f32>>(vec4(pool[address], pool[address + 1u], pool[address + 2u], pool[address + 3u]));
}

fn read_vector(header: Header, vertex: u32, which: u32) -> vec3<f32> {
    return read_or(header, vertex, which, vec4(0.0)).xyz;
}
