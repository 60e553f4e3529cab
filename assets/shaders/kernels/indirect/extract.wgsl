// Elements that are more than a 32-bit key and value are sorted by index, and moved once at the end.
// This makes the 32-bit keys for that. A 64-bit key takes two rounds, its low part first.

#import bevy_gpu_sort::common::key::{encode_wide_float, encode_wide_integer}
#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::workgroup::thread::THREADS
#ifdef KEY_FUNCTION
#import bevy_gpu_sort::user::{UserElement, user_key}
#endif

const ELEMENT_WORDS: u32 = #{ELEMENT_WORDS}u;
const VALUE_WORDS: u32 = #{VALUE_WORDS}u;
const KEY_WORD: u32 = #{KEY_WORD}u;

@group(0) @binding(2) var<storage, read> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> sort_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> order: array<u32>;
#ifdef KEY_FUNCTION
// The same buffer as `keys`.
@group(0) @binding(5) var<storage, read> elements: array<UserElement>;
#endif
#ifdef FIRST_ROUND
@group(0) @binding(6) var<storage, read_write> saved_keys: array<u32>;
#ifdef READ_VALUES
@group(0) @binding(7) var<storage, read> values: array<u32>;
@group(0) @binding(8) var<storage, read_write> saved_values: array<u32>;
#endif
#endif

fn key_bits(index: u32) -> vec2<u32> {
#ifdef KEY_FUNCTION
    return user_key(elements[index]);
#else ifdef WIDE_KEYS
    return vec2(keys[index * ELEMENT_WORDS + KEY_WORD], keys[index * ELEMENT_WORDS + KEY_WORD + 1u]);
#else
    return vec2(keys[index * ELEMENT_WORDS + KEY_WORD], 0u);
#endif
}

fn sort_key(index: u32) -> u32 {
#ifdef WIDE_KEYS
#ifdef FLOAT_KEYS
    let key = encode_wide_float(key_bits(index), params.key_flip);
#else
    let key = encode_wide_integer(key_bits(index), params.key_flip);
#endif
    let shift = params.digit_shift % 32u;
    return select((key.x >> shift) | ((key.y << 1u) << (31u - shift)), key.y >> shift, params.digit_shift >= 32u);
#else
    return key_bits(index).x;
#endif
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let count = element_count();
    let threads = workgroups.x * THREADS;
    for (var place = id.x; place < count; place += threads) {
#ifdef FIRST_ROUND
        order[place] = place;
        sort_keys[place] = sort_key(place);
#else
        sort_keys[place] = sort_key(order[place]);
#endif
    }
#ifdef FIRST_ROUND
    for (var word = id.x; word < count * ELEMENT_WORDS; word += threads) {
        saved_keys[word] = keys[word];
    }
#ifdef READ_VALUES
    for (var word = id.x; word < count * VALUE_WORDS; word += threads) {
        saved_values[word] = values[word];
    }
#endif
#endif
}
