// Segmented sort, step 1: each workgroup takes the segments that start in its stretch of the input.
// It sorts the short ones together. The last may be long, and then it starts a sample sort of that.

#import bevy_gpu_sort::kernels::in_place::{keys, read_tile, write_sorted}
#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::kernels::sample::chunks::clear_chunks
#import bevy_gpu_sort::kernels::sample::opening::{jobs, open_segment, sample_for}
#import bevy_gpu_sort::kernels::sample::picks::pick
#import bevy_gpu_sort::kernels::sample::segment::{LAST, SEGMENT_SPACING, Segment, TileJob, WINDOW, numbers_of}
#import bevy_gpu_sort::kernels::tile::{Tile, consecutive_elements}
#import bevy_gpu_sort::workgroup::sort::{bin_to_split, find_places_within}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, enter, holds, striped, thread}

// Also the length of the longest short segment.
const STRETCH: u32 = SEGMENT_SPACING;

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
    let tile = read_tile(start, count);
    var bins: array<u32, ITEMS>;
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let bounds = segment_at(tile.indices[item]);
        bins[item] = bin_to_split(bounds.x - start, bounds.y - start);
    }
    write_sorted(tile, find_places_within(consecutive_elements(tile, count), bins), 0u, count, start);
}

fn start_long_segment(segment: Segment) {
    let picks = sample_for(segment);
    var samples: Tile;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        samples.indices[item] = segment.start + pick(picks, min(striped(item), picks.count - 1u));
        samples.keys[item] = keys[samples.indices[item]];
    }
    open_segment(segment, samples, picks.count);
}

// The segment with these bounds if it is long, and otherwise an empty one.
fn if_long(bounds: vec2<u32>) -> Segment {
    let count = bounds.y - bounds.x;
    return Segment(bounds.x / STRETCH, bounds.x, select(0u, count, count > STRETCH));
}

// The segment that a number of a stretch may belong to, when segments are cut into parts of `size`.
fn owner(number: u32, size: u32, first: Segment, last: Segment) -> Segment {
    if last.count > 0u && number >= numbers_of(last, size).x {
        return last;
    }
    return first;
}

// All numbers of a long segment are among those of the stretches that it reaches into.
fn write_jobs(stretch: Segment, first: Segment, last: Segment) {
    let tiles = numbers_of(stretch, LAST.tile);
    for (var tile = tiles.x + thread; tile < tiles.y; tile += THREADS) {
        jobs.items[tile].tile = TileJob(owner(tile, LAST.tile, first, last), 0u);
    }
    let windows = numbers_of(stretch, WINDOW);
    for (var window = windows.x + thread; window < windows.y; window += THREADS) {
        jobs.items[window].window = owner(window, WINDOW, first, last);
    }
}

fn sort_stretch(stretch: Segment) {
    let first = segment_at(stretch.start);
    let last = segment_at(stretch.start + stretch.count - 1u);
    let long = if_long(last);
    write_jobs(stretch, if_long(first), long);
    if last.x < stretch.start {
        return;
    }
    let short = vec2(select(first.y, first.x, first.x == stretch.start), select(last.y, last.x, long.count > 0u));
    if short.x < short.y {
        sort_short_segments(short.x, short.y - short.x);
    }
    if long.count > 0u {
        start_long_segment(long);
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let count = element_count();
    if workgroup.x == 0u && thread == 0u {
        jobs.input_count = count;
        clear_chunks();
    }
    for (var index = workgroup.x; index * STRETCH < count; index += workgroups.x) {
        sort_stretch(Segment(index, index * STRETCH, min(count - index * STRETCH, STRETCH)));
    }
}
