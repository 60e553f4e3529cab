// A radix pass cuts the input into blocks of whole tiles, one block for each workgroup.
#define_import_path bevy_gpu_sort::kernels::radix::blocks

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::request::{element_count, ordered, params}
#import bevy_gpu_sort::workgroup::rank::DIGITS
#import bevy_gpu_sort::workgroup::thread::TILE

struct Block {
    start: u32,
    end: u32,
}

fn block_size() -> u32 {
    return max(div_ceil(element_count(), TILE * params.max_blocks), 1u) * TILE;
}

fn block_count() -> u32 {
    return div_ceil(element_count(), block_size());
}

// Blocks past `block_count` end before they start.
fn block_at(index: u32) -> Block {
    let start = index * block_size();
    return Block(start, min(start + block_size(), element_count()));
}

fn digit_of(key: u32) -> u32 {
    return (ordered(key) >> params.digit_shift) % DIGITS;
}

// The histogram has a row for each digit: a word for each block, then the row's total.
fn histogram_word(digit: u32, block: u32) -> u32 {
    return digit * (params.max_blocks + 1u) + block;
}

fn total_word(digit: u32) -> u32 {
    return histogram_word(digit, params.max_blocks);
}
