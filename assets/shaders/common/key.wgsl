// Encodings under which keys compare as unsigned integers. `key.rs` is their counterpart on the CPU.
#define_import_path bevy_gpu_sort::common::key

const LAST_KEY: u32 = 0xffffffffu;
// Marks what is left out of an order. No float encodes to it.
const CULLED: u32 = 0u;
const SIGN_BIT: u32 = 0x80000000u;
const INFINITY_BITS: u32 = 0x7f800000u;

fn is_nan(bits: u32) -> bool {
    return (bits & ~SIGN_BIT) > INFINITY_BITS;
}

// Tests bits, since compilers may assume that floats are finite.
fn is_finite(value: vec3<f32>) -> bool {
    return all((bitcast<vec3<u32>>(value) & vec3(INFINITY_BITS)) != vec3(INFINITY_BITS));
}

// `flip` is 0 to ascend and all ones to descend. The two zeros tie, and NaNs come last either way.
fn encode_float(bits: u32, flip: u32) -> u32 {
    let signed_distance = select(SIGN_BIT + bits, 0u - bits, bits >= SIGN_BIT);
    return select(signed_distance ^ flip, LAST_KEY, is_nan(bits));
}

// Undoes `encode_float`, except that it yields one zero and one NaN for all.
fn decode_float(key: u32, flip: u32) -> f32 {
    let ascending = key ^ flip;
    let bits = select(0u - ascending, ascending - SIGN_BIT, ascending >= SIGN_BIT);
    return bitcast<f32>(select(bits, ~SIGN_BIT, key == LAST_KEY));
}

// Compares (key, id) pairs.
fn comes_before(a: vec2<u32>, b: vec2<u32>) -> bool {
    return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y));
}

// The same for (key, low word, id).
fn triple_comes_before(a: vec3<u32>, b: vec3<u32>) -> bool {
    return (a.x < b.x) | ((a.x == b.x) & comes_before(a.yz, b.yz));
}

// Encodes a 64-bit key, given as its (low, high) words. `flip` is for the high word.
fn encode_wide_integer(bits: vec2<u32>, flip: u32) -> vec2<u32> {
    return bits ^ vec2(0u - (flip & 1u), flip);
}

fn encode_wide_float(bits: vec2<u32>, flip: u32) -> vec2<u32> {
    let negated = vec2(0u - bits.x, ~bits.y + u32(bits.x == 0u));
    let signed_distance = select(vec2(bits.x, SIGN_BIT + bits.y), negated, bits.y >= SIGN_BIT);
    let is_wide_nan = comes_before(vec2(0x7ff00000u, 0u), vec2(bits.y & ~SIGN_BIT, bits.x));
    return select(signed_distance ^ vec2(flip), vec2(LAST_KEY), is_wide_nan);
}
