#define_import_path bevy_gpu_sort::common::math

fn div_ceil(dividend: u32, divisor: u32) -> u32 {
    return (dividend + divisor - 1u) / divisor;
}

// Every input bit affects the high bits of the result.
fn scramble(value: u32) -> u32 {
    let once = (value + 1u) * 0x9e3779b1u;
    return (once ^ (once >> 15u)) * 0x85ebca6bu;
}
