// What a sort was asked to do: how many elements, and how their keys compare.
#define_import_path bevy_gpu_sort::kernels::request

#import bevy_gpu_sort::common::key::encode_float

// How one level of the sample sort cuts up its input.
struct Level {
    tile: u32,
    bucket_size: u32,
    max_buckets: u32,
    samples_per_bucket: u32,
}

struct Params {
    // The level that this dispatch builds, and the level that it reads.
    level: Level,
    source: Level,
    key_flip: u32,
    key_mask: u32,
    // Where the count is in `gpu_count`, or `NO_GPU_COUNT`.
    count_word: u32,
    // The radix digit of this pass starts at this bit.
    digit_shift: u32,
    // The most blocks that a radix pass cuts the input into.
    max_blocks: u32,
    // Up to this count, the sample sort's first dispatch does all the work.
    small_count: u32,
}

const NO_GPU_COUNT: u32 = 0xffffffffu;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> gpu_count: array<u32>;

// The count from the CPU arrives a byte at a time: see `count_table.rs`.
@group(1) @binding(0) var<uniform> count_lowest: u32;
@group(1) @binding(1) var<uniform> count_low: u32;
@group(1) @binding(2) var<uniform> count_high: u32;
@group(1) @binding(3) var<uniform> count_highest: u32;

fn element_count() -> u32 {
    let count = count_lowest | (count_low << 8u) | (count_high << 16u) | (count_highest << 24u);
    if params.count_word == NO_GPU_COUNT {
        return count;
    }
    return min(count, gpu_count[params.count_word]);
}

// Buffers hold keys as the caller wrote them. This is the form in which they are compared.
fn ordered(key: u32) -> u32 {
#ifdef FLOAT_KEYS
    return encode_float(key, params.key_flip) & params.key_mask;
#else
    return (key ^ params.key_flip) & params.key_mask;
#endif
}
