// Radix pass, step 1: counts each block's digits.

#import bevy_gpu_sort::kernels::radix::blocks::{block_at, digit_of, histogram_word}
#import bevy_gpu_sort::workgroup::memory::{fetch_add, load, store}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}

@group(0) @binding(2) var<storage, read> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> histogram: array<u32>;

// An odd number of passes starts from a copy, so that it ends in the caller's buffers.
#ifdef COPY_INPUT
@group(0) @binding(4) var<storage, read_write> keys_out: array<u32>;
#ifdef READ_VALUES
@group(0) @binding(5) var<storage, read> values: array<u32>;
@group(0) @binding(6) var<storage, read_write> values_out: array<u32>;
#endif
#endif

fn count_tile(start: u32, end: u32) {
    var tile: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        tile[item] = keys[min(start + striped(item), end - 1u)];
    }
    for (var item = 0u; item < ITEMS; item++) {
        let index = start + striped(item);
        if index < end {
            fetch_add(digit_of(tile[item]), 1u);
#ifdef COPY_INPUT
            keys_out[index] = tile[item];
#ifdef READ_VALUES
            values_out[index] = values[index];
#endif
#endif
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let block = block_at(workgroup.x);
    if block.start >= block.end {
        return;
    }
    store(thread, 0u);
    workgroupBarrier();
    for (var start = block.start; start < block.end; start += TILE) {
        count_tile(start, block.end);
    }
    workgroupBarrier();
    histogram[histogram_word(thread, workgroup.x)] = load(thread);
}
