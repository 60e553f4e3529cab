// Merge sort, step 1: each thread sorts a few elements in registers, and the workgroup merges those.

#import bevy_gpu_sort::kernels::merge::runs::{Pair, load_pair, merge_runs, overtakes, store_pair, store_stretch}
#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::user::UserElement
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, holds, striped, thread}

const VALUE_WORDS: u32 = #{VALUE_WORDS}u;

@group(0) @binding(2) var<storage, read_write> keys: array<UserElement>;
@group(0) @binding(3) var<storage, read_write> values: array<u32>;
// An odd number of passes starts from scratch, so that it ends in the caller's buffers.
@group(0) @binding(4) var<storage, read_write> keys_out: array<UserElement>;
@group(0) @binding(5) var<storage, read_write> values_out: array<u32>;
// Values of several words wait here while their indices are sorted.
@group(0) @binding(6) var<storage, read> wide_values: array<u32>;
@group(0) @binding(7) var<storage, read_write> saved_values: array<u32>;

fn fetch(index: u32) -> Pair {
#ifdef READ_VALUES
    return Pair(keys[index], values[index]);
#else
    return Pair(keys[index], index);
#endif
}

fn write(index: u32, pair: Pair) {
#ifdef TO_SCRATCH
    keys_out[index] = pair.element;
#ifdef WRITE_VALUES
    values_out[index] = pair.value;
#endif
#else
    keys[index] = pair.element;
#ifdef WRITE_VALUES
    values[index] = pair.value;
#endif
#endif
}

// An odd-even transposition network, which swaps only neighbours and so is stable.
fn sort_stretch(count: u32) {
    var stretch: array<Pair, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        stretch[item] = load_pair(thread * ITEMS + item);
    }
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        for (var later = 1u + item % 2u; later < ITEMS; later += 2u) {
            let pair = stretch[later];
            if (thread * ITEMS + later < count) & overtakes(pair.element, stretch[later - 1u].element) {
                stretch[later] = stretch[later - 1u];
                stretch[later - 1u] = pair;
            }
        }
    }
    store_stretch(stretch);
}

fn sort_tile(start: u32, count: u32) {
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        store_pair(striped(item), fetch(start + min(striped(item), count - 1u)));
    }
    workgroupBarrier();
    sort_stretch(count);
    for (var threads = 2u; threads <= THREADS; threads *= 2u) {
        let first = (thread & ~(threads - 1u)) * ITEMS;
        merge_runs(min(first, count), min(first + threads / 2u * ITEMS, count), min(first + threads * ITEMS, count));
    }
    for (var item = 0u; holds(item, count); item++) { // @unroll
        write(start + striped(item), load_pair(striped(item)));
    }
#ifdef WIDE_VALUES
    for (var word = start * VALUE_WORDS + thread; word < (start + count) * VALUE_WORDS; word += THREADS) {
        saved_values[word] = wide_values[word];
    }
#endif
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let count = element_count();
    for (var start = workgroup.x * TILE; start < count; start += workgroups.x * TILE) {
        sort_tile(start, min(count - start, TILE));
    }
}
