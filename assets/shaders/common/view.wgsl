// Measuring and culling points, which come as offsets from the viewer. `ruler.rs` is the counterpart on the CPU.
#define_import_path bevy_gpu_sort::common::view

#import bevy_gpu_sort::common::key::{INFINITY_BITS, SIGN_BIT, encode_float, is_finite}

// The length of an offset, or else how far it goes in `direction`.
struct Ruler {
    direction: vec3<f32>,
    radial: u32,
}

struct Viewpoint {
    ruler: Ruler,
    eye: vec3<f32>,
    // All planes but the far one, which Bevy does not cull by either.
    frustum: array<vec4<f32>, 5>,
}

const DESCENDING: u32 = 0xffffffffu;
// What is pinned has keys beyond those of all depths, with room for all but the last bits of its own.
const PINNED_BACK: u32 = 0x00400000u;
const PINNED_FRONT: u32 = 0xff800000u;
const PINNED_SHIFT: u32 = 10u;

// Spelled out with `fma`, so that every kernel rounds alike and ties stay ties.
fn steady_dot(a: vec3<f32>, b: vec3<f32>) -> f32 {
    return fma(a.x, b.x, fma(a.y, b.y, a.z * b.z));
}

fn measure(ruler: Ruler, offset: vec3<f32>) -> f32 {
    if ruler.radial != 0u {
        return sqrt(steady_dot(offset, offset));
    }
    return steady_dot(ruler.direction, offset);
}

// Ascends from back to front. A positive bias moves a point towards the camera, and an infinite one pins it.
fn depth_key(ruler: Ruler, offset: vec3<f32>, bias: f32) -> u32 {
    let is_pinned = (bitcast<u32>(bias) & ~SIGN_BIT) == INFINITY_BITS;
    let key = encode_float(bitcast<u32>(measure(ruler, offset) - select(bias, 0.0, is_pinned)), DESCENDING);
    let pin = select(PINNED_FRONT, PINNED_BACK, bitcast<u32>(bias) >= SIGN_BIT);
    return select(key, pin + (key >> PINNED_SHIFT), is_pinned);
}

fn sees(view: Viewpoint, offset: vec3<f32>, radius: f32) -> bool {
    var inside = is_finite(offset) & is_finite(vec3(radius));
    for (var side = 0u; side < 5u; side++) {
        inside &= dot(view.frustum[side], vec4(offset, 1.0)) > -radius;
    }
    return inside;
}
