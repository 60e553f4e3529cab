// Makes the keys of the entities that a `SortOrigin` asks for.

#import bevy_gpu_sort::common::key::{CULLED, LAST_KEY, encode_float, is_finite}
#import bevy_gpu_sort::common::view::{Ruler, measure}
#import bevy_gpu_sort::kernels::entities::bounds::Bounds

struct Origin {
    ruler: Ruler,
    position: vec3<f32>,
    flip: u32,
    own_id: u32,
}

@group(0) @binding(0) var<uniform> origin: Origin;
@group(0) @binding(1) var<storage, read> bounds: array<Bounds>;
// A bit for each id.
@group(0) @binding(2) var<storage, read> roll: array<u32>;

fn key_of(id: u32) -> u32 {
    let is_wanted = id / 32u < arrayLength(&roll) && extractBits(roll[id / 32u], id % 32u, 1u) == 1u;
    if !is_wanted || id == origin.own_id {
        return CULLED;
    }
    let position = bounds[id].translation;
    return select(LAST_KEY, encode_float(bitcast<u32>(measure(origin.ruler, position - origin.position)), origin.flip), is_finite(position));
}
