// What is kept of each particle besides its bounding sphere, whatever the user's layout.
#define_import_path bevy_gpu_sort::common::particle

// All that most particles need. A `Detail` takes the place of one too.
struct Look {
    // Linear RGBA, as four half floats.
    color: vec2<u32>,
    // The flipbook's frame in fixed point; then, in the upper half, the rotation in 2^-16 turns.
    frame_and_angle: u32,
    // The bits of the field to sort by.
    field: u32,
}

// For meshes, and for quads that are no squares.
struct Detail {
    size: vec3<f32>,
    // A mesh's rotation, or the way that a quad is stretched by.
    vector: vec4<f32>,
}

const NO_DETAIL: u32 = 0xffffffffu;
const TURN: f32 = 6.283185307;
// A square's bounding radius, for sides of 1.
const HALF_DIAGONAL: f32 = 0.7071067812;
const GREATEST_HALF: f32 = 65504.0;

fn pack_halves(value: vec4<f32>) -> vec2<u32> {
    let finite = clamp(value, vec4(-GREATEST_HALF), vec4(GREATEST_HALF));
    return vec2(pack2x16float(finite.xy), pack2x16float(finite.zw));
}

fn unpack_halves(bits: vec2<u32>) -> vec4<f32> {
    return vec4(unpack2x16float(bits.x), unpack2x16float(bits.y));
}

fn pack_detail(detail: Detail) -> Look {
    let vector = pack_halves(detail.vector);
    return Look(pack_halves(vec4(detail.size, 0.0)), vector.x, vector.y);
}

fn unpack_detail(look: Look) -> Detail {
    return Detail(unpack_halves(look.color).xyz, unpack_halves(vec2(look.frame_and_angle, look.field)));
}

// The steps from one frame to the next: as many as the count of frames leaves of 16 bits.
fn steps_per_frame(frames: u32) -> u32 {
    return 1u << (countLeadingZeros(frames - 1u) - 16u);
}
