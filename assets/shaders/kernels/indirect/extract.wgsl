// Elements that are more than a 32-bit key and value are sorted by index, and moved once at the end.
// This makes the keys for that. Over 32 bits take two words, or two rounds with the low part first.

#import bevy_gpu_sort::common::key::{encode_wide_float, encode_wide_integer}
#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, TILE}
#ifdef KEY_FUNCTION
#import bevy_gpu_sort::user::{UserElement, user_key}
#endif

const ELEMENT_WORDS: u32 = #{ELEMENT_WORDS}u;
const VALUE_WORDS: u32 = #{VALUE_WORDS}u;
const KEY_WORD: u32 = #{KEY_WORD}u;
// A workgroup takes this many at a time.
const ELEMENTS: u32 = #{ELEMENTS}u;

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

fn write_key(place: u32, index: u32) {
#ifdef WIDE_KEYS
#ifdef FLOAT_KEYS
    let key = encode_wide_float(key_bits(index), params.key_flip);
#else
    let key = encode_wide_integer(key_bits(index), params.key_flip);
#endif
    let shift = params.digit_shift % 32u;
    sort_keys[place] = select((key.x >> shift) | ((key.y << 1u) << (31u - shift)), key.y >> shift, params.digit_shift >= 32u);
#ifdef LOW_WORDS
    // The sort replaces these with the order.
    order[place] = (key.x << (32u - params.digit_shift)) & params.key_mask;
#endif
#else
    sort_keys[place] = key_bits(index).x;
#endif
}

#ifdef FIRST_ROUND
fn save(start: u32, end: u32, thread: u32) {
    // All of a thread's loads start before the first is waited for.
    var saved: array<u32, ITEMS>;
    for (var first = start * ELEMENT_WORDS + thread; first < end * ELEMENT_WORDS; first += TILE) {
        for (var item = 0u; item < ITEMS; item++) { // @unroll
            saved[item] = keys[min(first + item * THREADS, end * ELEMENT_WORDS - 1u)];
        }
        for (var item = 0u; (item < ITEMS) & (first + item * THREADS < end * ELEMENT_WORDS); item++) { // @unroll
            saved_keys[first + item * THREADS] = saved[item];
        }
    }
#ifdef READ_VALUES
    for (var first = start * VALUE_WORDS + thread; first < end * VALUE_WORDS; first += TILE) {
        for (var item = 0u; item < ITEMS; item++) { // @unroll
            saved[item] = values[min(first + item * THREADS, end * VALUE_WORDS - 1u)];
        }
        for (var item = 0u; (item < ITEMS) & (first + item * THREADS < end * VALUE_WORDS); item++) { // @unroll
            saved_values[first + item * THREADS] = saved[item];
        }
    }
#endif
}
#endif

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let count = element_count();
    for (var start = workgroup.x * ELEMENTS; start < count; start += workgroups.x * ELEMENTS) {
        let end = min(start + ELEMENTS, count);
#ifdef FIRST_ROUND
        // This also brings the keys into the cache.
        save(start, end, thread);
#endif
        for (var place = start + thread; place < end; place += THREADS) {
#ifdef FIRST_ROUND
#ifdef SEGMENTED
            // The sort writes no index outside the segments.
            order[place] = place;
#endif
            write_key(place, place);
#else
            write_key(place, order[place]);
#endif
        }
    }
}
