// Reads a `SortedIds`. Bind it at the group that the shader def `SORTED_BIND_GROUP` names.
#define_import_path bevy_gpu_sort::api::sorted

#import bevy_gpu_sort::common::key::decode_float
#import bevy_gpu_sort::common::view::DESCENDING

const GROUP: u32 = #{SORTED_BIND_GROUP}u;

@group(GROUP) @binding(0) var<storage, read> ids: array<u32>;
@group(GROUP) @binding(1) var<storage, read> keys: array<u32>;
@group(GROUP) @binding(2) var<storage, read> draw_args: vec2<u32>;

// How many elements the view sees.
fn sorted_count() -> u32 {
    return draw_args.y;
}

// The id at `place`, where place 0 is the farthest.
fn sorted_id(place: u32) -> u32 {
    return ids[place];
}

// The depth, less any bias, that put an element at `place`.
fn sorted_depth(place: u32) -> f32 {
    return decode_float(keys[place], DESCENDING);
}
