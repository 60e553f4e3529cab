// Sample sort, step 4: merges the sorted runs of overfull cells, up to `fan_in` runs into one.
// Usually there are none. Only addresses move, until a cell's last pass.
//
// A workgroup makes one chunk of the result. It sorts evenly spaced samples of the runs, which tell
// it what parts of them lie wholly before or after its chunk, and repeats that on the rest until the
// rest fits a tile. A round leaves at most the chunk and two strides of each run, whatever the keys.

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::in_place::write_sorted
#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::kernels::sample::chunks::{Chunk, chunks, sorted_addresses}
#import bevy_gpu_sort::kernels::sample::gather::{addresses_of, mark_run, tile_at}
#import bevy_gpu_sort::kernels::sample::picks::Picks
#import bevy_gpu_sort::kernels::sample::segment::MERGED
#import bevy_gpu_sort::kernels::tile::gathered_elements
#import bevy_gpu_sort::workgroup::memory::{clear_tile, load, regroup, store}
#import bevy_gpu_sort::workgroup::scan::{exclusive_sum, latest_total, scan_tile}
#import bevy_gpu_sort::workgroup::sort::{Placement, find_places, own_places}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}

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

fn sample_addresses(samples: Samples) -> array<u32, ITEMS> {
    let list = params.earlier_passes % 2u * element_count();
    var addresses = addresses_of(samples.picks);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        addresses[item] = sorted_addresses[list + addresses[item]];
    }
    return addresses;
}

// Lists the addresses of the `wanted` places for the next pass.
fn pass_on(addresses: array<u32, ITEMS>, placement: Placement, wanted: vec2<u32>, start: u32) {
    let list = (params.earlier_passes + 1u) % 2u * element_count();
    let in_slots = regroup(addresses, placement.slots, placement.count);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        if placement.places[item] - wanted.x < wanted.y - wanted.x {
            sorted_addresses[list + start - wanted.x + placement.places[item]] = in_slots[item];
        }
    }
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
    let first_run = chunk.offset / params.run_length / params.fan_in * params.fan_in;
    let runs = min(runs_in_cell - first_run, params.fan_in);
    // What is left of this thread's run, and which ranks among all that is left make the chunk.
    var run = chunk.cell_start + min((first_run + min(thread + vec2(0u, 1u), vec2(runs))) * params.run_length, vec2(chunk.cell_size));
    var wanted = vec2(chunk.offset, min(chunk.offset + MERGED, chunk.cell_size)) - first_run * params.run_length;
    var left = min(runs * params.run_length, chunk.cell_size - first_run * params.run_length);
    while left > 0u {
        let stride = div_ceil(left, TILE);
        let samples = locate_samples(run, stride);
        let addresses = sample_addresses(samples);
        let placement = find_places(gathered_elements(tile_at(addresses), samples.picks.count, element_count()));
        if stride == 1u {
            let start = chunk.cell_start + chunk.offset;
            if runs_in_cell <= params.fan_in {
                // Reading the tile again spares registers.
                write_sorted(tile_at(addresses), placement, wanted.x, wanted.y - wanted.x, start);
            } else {
                pass_on(addresses, placement, wanted, start);
            }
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
