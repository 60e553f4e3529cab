// Segmented sort, step 2: each workgroup takes the segments that start in its window of the input.
// It sorts the short ones together. The last may be long, and then it starts a sample sort of that.

#import bevy_gpu_sort::kernels::in_place::{keys, read_tile, write_back}
#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::kernels::sample::jobs::{sample_for, tile_jobs, write_bucket_jobs, write_splitters}
#import bevy_gpu_sort::kernels::sample::picks::pick
#import bevy_gpu_sort::kernels::sample::segment::{LAST, Segment, TileJob, WINDOW, numbers_of, segment_count}
#import bevy_gpu_sort::kernels::tile::{Tile, ordered_keys, regroup_tile}
#import bevy_gpu_sort::workgroup::sort::{bin_to_split, sorted_places_within}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, enter, holds, striped, thread}

@group(0) @binding(4) var<storage, read> offsets: array<u32>;

// The (start, end) of the segment that holds `index`. An element outside all segments is its own.
//
// The bounds are the tightest that the search met, so they hold exactly the indices whose search
// goes the same way. Segments therefore never overlap, even if the offsets go backwards.
fn segment_at(index: u32) -> vec2<u32> {
    var bounds = vec2(0u, element_count());
    var range = vec2(0u, params.segments + 1u);
    while range.x < range.y {
        let middle = (range.x + range.y) / 2u;
        let offset = offsets[middle];
        bounds = select(vec2(bounds.x, min(bounds.y, offset)), vec2(max(bounds.x, offset), bounds.y), offset <= index);
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), offset <= index);
    }
    return select(bounds, vec2(index, index + 1u), (range.x == 0u) | (range.x > params.segments));
}

fn sort_short_segments(start: u32, count: u32) {
    let tile = read_tile(start);
    var bins: array<u32, ITEMS>;
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let bounds = segment_at(tile.indices[item]);
        bins[item] = bin_to_split(bounds.x - start, bounds.y - bounds.x);
    }
    let places = sorted_places_within(bins, ordered_keys(tile), tile.indices, count, element_count());
    write_back(regroup_tile(tile, places, count), start, count);
}

fn start_long_segment(segment: Segment) {
    write_bucket_jobs(segment);
    let tiles = numbers_of(segment, LAST.tile);
    for (var tile = tiles.x + thread; tile < tiles.y; tile += THREADS) {
        tile_jobs[tile] = TileJob(segment, 0u);
    }
    let picks = sample_for(segment);
    var samples: Tile;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        samples.indices[item] = segment.start + pick(picks, min(striped(item), picks.count - 1u));
        samples.keys[item] = keys[samples.indices[item]];
    }
    write_splitters(segment, samples, picks.count);
}

fn sort_window(window: u32) {
    let start = window * WINDOW;
    let first = segment_at(start);
    let last = segment_at(min(start + WINDOW, element_count()) - 1u);
    if last.x < start {
        return;
    }
    let is_long = last.y - last.x > WINDOW;
    let short = vec2(select(first.y, start, first.x == start), select(last.y, last.x, is_long));
    if short.x < short.y {
        sort_short_segments(short.x, short.y - short.x);
    }
    if is_long {
        start_long_segment(Segment(window, last.x, last.y - last.x));
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    for (var window = workgroup.x; window < segment_count(); window += workgroups.x) {
        sort_window(window);
    }
}
