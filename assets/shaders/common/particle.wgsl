// What is kept of each particle besides its bounding sphere, whatever the user's layout.
#define_import_path bevy_gpu_sort::common::particle

struct Look {
    // Linear RGBA, as four half floats.
    color: vec2<u32>,
    // The texture layer and the flags below; then, in the upper half, the rotation in 2^-16 turns.
    style: u32,
    // The bits of the field to sort by.
    field: u32,
}

const LAYER_MASK: u32 = 0x3fffu;
const BILLBOARD: u32 = 0x4000u;
const ADDITIVE: u32 = 0x8000u;

const TURN: f32 = 6.283185307;
// A square's bounding radius, for sides of 1.
const HALF_DIAGONAL: f32 = 0.7071067812;
