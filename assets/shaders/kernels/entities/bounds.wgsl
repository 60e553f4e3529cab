// Where an entity is. `bounds.rs` is the counterpart on the CPU.
#define_import_path bevy_gpu_sort::kernels::entities::bounds

struct Bounds {
    // From the translation to the centre of a sphere around the entity.
    to_center: vec3<f32>,
    radius: f32,
    translation: vec3<f32>,
    audience: u32,
}

// A bit of `audience`. Without it, an entity is sorted by the centre of its sphere.
const HAS_SORT_POINT: u32 = 0x80000000u;

// The sum of the two, taken exactly.
struct ExactPoint {
    rounded: array<f32, 3>,
    rest: array<f32, 3>,
}

fn vector(coordinates: array<f32, 3>) -> vec3<f32> {
    return vec3(coordinates[0], coordinates[1], coordinates[2]);
}

fn offset_of(point: ExactPoint, eye: vec3<f32>) -> vec3<f32> {
    return (vector(point.rounded) - eye) + vector(point.rest);
}
