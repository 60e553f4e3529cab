// Measuring and culling points. `viewpoint.rs` is the counterpart on the CPU.
#define_import_path bevy_gpu_sort::common::view

#import bevy_gpu_sort::common::key::{encode_float, is_finite}

// The distance from `origin`, or else the height above `plane`.
struct Ruler {
    plane: vec4<f32>,
    origin: vec3<f32>,
    radial: u32,
}

struct Viewpoint {
    ruler: Ruler,
    // All planes but the far one, which Bevy does not cull by either.
    frustum: array<vec4<f32>, 5>,
}

// Where an entity is.
struct Bounds {
    center: vec3<f32>,
    radius: f32,
    translation: vec3<f32>,
    audience: u32,
}

const DESCENDING: u32 = 0xffffffffu;

// Spelled out with `fma`, so that every kernel rounds alike and ties stay ties.
fn dot_plus(a: vec3<f32>, b: vec3<f32>, offset: f32) -> f32 {
    return fma(a.x, b.x, fma(a.y, b.y, fma(a.z, b.z, offset)));
}

fn measure(ruler: Ruler, position: vec3<f32>) -> f32 {
    if ruler.radial != 0u {
        return sqrt(dot_plus(position - ruler.origin, position - ruler.origin, 0.0));
    }
    return dot_plus(ruler.plane.xyz, position, ruler.plane.w);
}

// Ascends from back to front. A positive bias moves a point towards the camera.
fn depth_key(ruler: Ruler, position: vec3<f32>, bias: f32) -> u32 {
    return encode_float(bitcast<u32>(measure(ruler, position) - bias), DESCENDING);
}

fn sees(view: Viewpoint, center: vec3<f32>, radius: f32) -> bool {
    var inside = is_finite(center) & is_finite(vec3(radius));
    for (var side = 0u; side < 5u; side++) {
        inside &= dot(view.frustum[side], vec4(center, 1.0)) > -radius;
    }
    return inside;
}
