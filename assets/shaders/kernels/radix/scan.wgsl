// Radix pass, step 2: one workgroup for each digit sums its counts over earlier blocks.

#import bevy_gpu_sort::kernels::radix::blocks::{block_count, histogram_word, total_word}
#import bevy_gpu_sort::workgroup::scan::{exclusive_sum, latest_total}
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, enter, thread}

@group(0) @binding(2) var<storage, read_write> histogram: array<u32>;

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let digit = workgroup.x;
    let blocks = block_count();
    var total = 0u;
    for (var first = 0u; first < blocks; first += THREADS) {
        let block = first + thread;
        var count = 0u;
        if block < blocks {
            count = histogram[histogram_word(digit, block)];
        }
        let earlier = total + exclusive_sum(count);
        if block < blocks {
            histogram[histogram_word(digit, block)] = earlier;
        }
        total += latest_total();
    }
    if thread == 0u {
        histogram[total_word(digit)] = total;
    }
}
