// Increasing positions in a sequence of elements.
#define_import_path bevy_gpu_sort::kernels::sample::picks

#import bevy_gpu_sort::common::math::{div_ceil, scramble}
#import bevy_gpu_sort::kernels::request::seed

struct Picks {
    first: u32,
    count: u32,
    stride: u32,
    // Each pick lies at a random place this far into its stride, which is less than 2^16.
    jitter: u32,
}

fn consecutive(first: u32, count: u32) -> Picks {
    return Picks(first, count, 1u, 0u);
}

// At most `wanted` positions, spread over `length`. No input can foresee the jitter, so none fools them.
fn sample_of(length: u32, wanted: u32) -> Picks {
    let stride = max(div_ceil(length, max(wanted, 1u)), 1u);
    return Picks(0u, length / stride, stride, min(stride, 0xffffu));
}

fn pick(picks: Picks, index: u32) -> u32 {
    return picks.first + index * picks.stride + (((scramble(index + seed()) >> 16u) * picks.jitter) >> 16u);
}

// How many picks lie before `position`.
fn picks_before(picks: Picks, position: u32) -> u32 {
    let index = (max(position, picks.first) - picks.first) / picks.stride;
    return min(index + u32(pick(picks, index) < position), picks.count);
}
