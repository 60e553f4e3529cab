// What a sort was asked to do: how many elements, and how their keys compare.
#define_import_path bevy_gpu_sort::kernels::request

#import bevy_gpu_sort::common::key::encode_float

struct Params {
    key_flip: u32,
    key_mask: u32,
    // Where the count is in `gpu_count`.
    count_word: u32,
    // The part of the key that this pass sorts by starts at this bit.
    digit_shift: u32,
    // The most blocks that a radix pass cuts the input into.
    max_blocks: u32,
    segments: u32,
    // The length of the sorted runs that a merge pass joins.
    run_length: u32,
    // How many of them, in the sample sort.
    fan_in: u32,
    earlier_passes: u32,
    seed: u32,
    // All ones, or 0 to make the worst splitters there can be.
    splitter_mask: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> gpu_count: array<u32>;

// The count from the CPU, and how often the sort has been recorded, arrive a byte at a time: see
// `count_table.rs`.
@group(1) @binding(0) var<uniform> count_lowest: u32;
@group(1) @binding(1) var<uniform> count_low: u32;
@group(1) @binding(2) var<uniform> count_high: u32;
@group(1) @binding(3) var<uniform> count_highest: u32;
@group(1) @binding(4) var<uniform> run_low: u32;
@group(1) @binding(5) var<uniform> run_high: u32;

fn element_count() -> u32 {
    let count = count_lowest | (count_low << 8u) | (count_high << 16u) | (count_highest << 24u);
#ifdef GPU_COUNT
    return min(count, gpu_count[params.count_word]);
#else
    return count;
#endif
}

// It changes with each run, so that no input is unlucky for long.
fn seed() -> u32 {
    return params.seed + (run_low << 16u) + (run_high << 24u);
}

// Buffers hold keys as the caller wrote them. This is the form in which they are compared.
fn ordered(key: u32) -> u32 {
#ifdef FLOAT_KEYS
    return encode_float(key, params.key_flip) & params.key_mask;
#else
    return (key ^ params.key_flip) & params.key_mask;
#endif
}
