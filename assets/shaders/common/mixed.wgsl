// What the kernels that fill a mixed lane and the shaders that draw it share.
#define_import_path bevy_gpu_sort::common::mixed

// An emitter, a kind of mesh that has joined, or a mesh whose triangles are loose.
struct Owner {
    // Its address in the pool, or `QUAD`.
    mesh: u32,
    // Of one piece. It is 0 in a lane that is not mixed.
    triangles: u32,
    traits: u32,
    // For loose triangles.
    record: u32,
}

const QUAD: u32 = 0u;

// Bits of `traits`, which `adapter/mixing.rs` explains.
const IS_PARTICLE: u32 = 1u;
const IS_BILLBOARD: u32 = 2u;
const IS_LOOSE: u32 = 4u;
const BY_CORNER: u32 = 8u;
const IN_WORLD: u32 = 16u;
const CULLS_FRONT: u32 = 32u;
const CULLS_BACK: u32 = 64u;
const MAPS_NORMALS: u32 = 128u;
const FLIPS_NORMAL: u32 = 256u;
const DITHERS: u32 = 512u;
// From this bit on, the number of a material without textures, or 0.
const PLAIN_SHIFT: u32 = 10u;

// A piece has as many slots as triangles, and the indices `3 * slot` to `3 * slot + 2` name its
// vertices. So an index leads to its piece, and triangles that share a vertex share its index.
struct Slot {
    owner: u32,
    // A particle's id, or a mesh's record.
    item: u32,
    // The index of its vertex 0, or with `BY_CORNER` of its corner 0.
    base: u32,
}
