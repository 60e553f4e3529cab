// Makes the keys of the entities that a `SortOrigin` asks for.
#define_import_path bevy_gpu_sort::kernels::entities::origin_keys

#import bevy_gpu_sort::common::key::{CULLED, LAST_KEY, encode_float, is_finite}
#import bevy_gpu_sort::common::view::{Bounds, Ruler, measure}

struct Origin {
    ruler: Ruler,
    flip: u32,
    own_id: u32,
}

@group(0) @binding(0) var<uniform> origin: Origin;
@group(0) @binding(1) var<storage, read> bounds: array<Bounds>;
// A bit for each id.
@group(0) @binding(2) var<storage, read> members: array<u32>;

fn key_of(id: u32) -> u32 {
    let is_member = id / 32u < arrayLength(&members) && extractBits(members[id / 32u], id % 32u, 1u) == 1u;
    if !is_member || id == origin.own_id {
        return CULLED;
    }
    let position = bounds[id].translation;
    return select(LAST_KEY, encode_float(bitcast<u32>(measure(origin.ruler, position)), origin.flip), is_finite(position));
}
