// Radix pass, step 3: moves each element to its place by this pass's digit.
// A tile is regrouped in workgroup memory first, so that it is written out in runs.

#import bevy_gpu_sort::kernels::radix::blocks::{block_at, digit_of, histogram_word, total_word}
#import bevy_gpu_sort::workgroup::memory::regroup
#import bevy_gpu_sort::workgroup::rank::{DIGITS, rank_digits, ranked_place}
#import bevy_gpu_sort::workgroup::scan::exclusive_sum
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}

@group(0) @binding(2) var<storage, read> histogram: array<u32>;
@group(0) @binding(3) var<storage, read> keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> keys_out: array<u32>;
#ifdef READ_VALUES
@group(0) @binding(5) var<storage, read> values: array<u32>;
#endif
#ifdef WRITE_VALUES
@group(0) @binding(6) var<storage, read_write> values_out: array<u32>;
#endif

// What to add to a place in the ranked tile, by digit, to get a place in the output.
var<workgroup> digit_offsets: array<u32, DIGITS>;

// `output` is where digit `thread` continues. Returns how many of that digit the tile had.
fn scatter_tile(start: u32, count: u32, output: u32) -> u32 {
    var tile: array<u32, ITEMS>;
    var places: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        tile[item] = keys[start + min(ranked_place(item), count - 1u)];
        // Padding takes the last digit, and so stays behind all real elements.
        places[item] = select(DIGITS - 1u, digit_of(tile[item]), ranked_place(item) < count);
    }
    let run = rank_digits(&places);
    digit_offsets[thread] = output - run.start;

    tile = regroup(tile, places, TILE);
    var destinations: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        destinations[item] = digit_offsets[digit_of(tile[item])] + striped(item);
        if striped(item) < count {
            keys_out[destinations[item]] = tile[item];
        }
    }

#ifdef WRITE_VALUES
    for (var item = 0u; item < ITEMS; item++) {
        let index = start + min(ranked_place(item), count - 1u);
#ifdef READ_VALUES
        tile[item] = values[index];
#else
        tile[item] = index;
#endif
    }
    tile = regroup(tile, places, TILE);
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            values_out[destinations[item]] = tile[item];
        }
    }
#endif
    return run.count;
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let block = block_at(workgroup.x);
    if block.start >= block.end {
        return;
    }
    let in_earlier_blocks = histogram[histogram_word(thread, workgroup.x)];
    var output = exclusive_sum(histogram[total_word(thread)]) + in_earlier_blocks;
    for (var start = block.start; start < block.end; start += TILE) {
        output += scatter_tile(start, min(TILE, block.end - start), output);
    }
}
