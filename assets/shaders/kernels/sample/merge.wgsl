// Sample sort, step 4: merges the sorted runs of overfull cells, up to `FAN_IN` runs into one.
// Usually there are none.
//
// A workgroup makes one chunk of the result. It sorts evenly spaced samples of the runs, which tell
// it what parts of them lie wholly before or after its chunk, and repeats that on the rest until the
// rest fits a tile. A round leaves at most the chunk and two strides of each run, whatever the keys.

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::kernels::sample::chunks::{Chunk, chunks}
#import bevy_gpu_sort::kernels::sample::gather::{gather_tile, mark_run}
#import bevy_gpu_sort::kernels::sample::output::write_sorted
#import bevy_gpu_sort::kernels::sample::picks::Picks
#import bevy_gpu_sort::kernels::sample::places::{find_places, own_places}
#import bevy_gpu_sort::kernels::sample::segment::WINDOW
#import bevy_gpu_sort::workgroup::memory::{clear_tile, load, store}
#import bevy_gpu_sort::workgroup::scan::{exclusive_sum, latest_total, scan_tile}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}

const FAN_IN: u32 = #{FAN_IN}u;

// The samples of this thread's run: the last element of each whole stride.
struct Samples {
    picks: Picks,
    // Where this thread's lie among all.
    own: vec2<u32>,
}

fn locate_samples(run: vec2<u32>, stride: u32) -> Samples {
    workgroupBarrier();
    clear_tile();
    let count = (run.y - run.x) / stride;
    let first = exclusive_sum(count);
    let picks = Picks(stride - 1u, latest_total(), stride, 0u);
    mark_run(picks, first, first + count, run.x - first * stride);
    workgroupBarrier();
    scan_tile();
    return Samples(picks, vec2(first, first + count));
}

fn store_ranks(ranks: array<u32, ITEMS>) {
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        store(striped(item), ranks[item]);
    }
    workgroupBarrier();
}

// How many of this thread's samples have a lower rank, after `store_ranks`.
fn own_below(samples: Samples, rank: u32) -> u32 {
    var range = samples.own;
    while range.x < range.y {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), load(middle) < rank);
    }
    return range.x - samples.own.x;
}

fn merge_chunk(chunk: Chunk) {
    let runs_in_cell = div_ceil(chunk.cell_size, params.run_length);
    let first_run = chunk.offset / params.run_length / FAN_IN * FAN_IN;
    let runs = min(runs_in_cell - first_run, FAN_IN);
    // What is left of this thread's run, and which ranks among all that is left make the chunk.
    var run = chunk.cell_start + min((first_run + min(thread + vec2(0u, 1u), vec2(runs))) * params.run_length, vec2(chunk.cell_size));
    var wanted = vec2(chunk.offset, min(chunk.offset + WINDOW, chunk.cell_size)) - first_run * params.run_length;
    var left = min(runs * params.run_length, chunk.cell_size - first_run * params.run_length);
    while left > 0u {
        let stride = div_ceil(left, TILE);
        let samples = locate_samples(run, stride);
        let tile = gather_tile(samples.picks);
        let placement = find_places(tile, samples.picks.count, element_count());
        if stride == 1u {
            write_sorted(tile, placement, wanted.x, wanted.y - wanted.x, chunk.cell_start + chunk.offset, runs_in_cell <= FAN_IN);
            return;
        }
        // Before the sample of rank `r` lie `r` whole strides, and part of one more in each run.
        let strides_before = (wanted.x - min(wanted.x, runs * (stride - 1u))) / stride;
        store_ranks(own_places(placement));
        let kept = vec2(own_below(samples, strides_before), own_below(samples, div_ceil(wanted.y, stride)));
        run = vec2(run.x + kept.x * stride, min(run.y, run.x + kept.y * stride + stride - 1u));
        wanted -= strides_before * stride;
        exclusive_sum(run.y - run.x);
        left = latest_total();
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    for (var index = workgroup.x; index < chunks.count; index += workgroups.x) {
        // An earlier pass has finished any cell that is one run by now.
        if chunks.items[index].cell_size > params.run_length {
            merge_chunk(chunks.items[index]);
        }
    }
}
