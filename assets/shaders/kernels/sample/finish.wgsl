// Sample sort, step 3: one workgroup gathers each bucket, sorts it and writes it to its final place.

#import bevy_gpu_sort::kernels::request::{element_count, ordered, params}
#import bevy_gpu_sort::kernels::sample::gather::{TO_THE_END, address_of, bucket_start, locate, source_elements}
#import bevy_gpu_sort::kernels::sample::output::{merge_spilled, spill, value_from, write_output}
#import bevy_gpu_sort::kernels::sample::picks::consecutive
#import bevy_gpu_sort::kernels::sample::segment::{Segment, bucket_count, first_bucket, whole_input}
#import bevy_gpu_sort::workgroup::sort::{put, sort_tile, sorted}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped}

#ifdef SECOND_LEVEL
@group(0) @binding(8) var<storage, read> bucket_segments: array<Segment>;
#endif

fn write_tile(start: u32, count: u32) {
    var tile: array<vec2<u32>, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            let element = sorted(striped(item));
            tile[item] = vec2(element.x, value_from(element.y));
        }
    }
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            write_output(start + striped(item), tile[item].x, tile[item].y);
        }
    }
}

fn spill_tile(start: u32, count: u32) {
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            spill[start + striped(item)] = sorted(striped(item));
        }
    }
}

// A bucket nearly always fits one tile. After an unlucky sample it takes several, and a merge.
fn finish_bucket(segment: Segment, bucket: u32) {
    var size = 1u;
    var start = 0u;
    for (var first = 0u; first < size; first += TILE) {
        let picks = consecutive(first, TILE);
        size = locate(segment, bucket, segment.start, picks, TO_THE_END);
        if size == 0u {
            return;
        }
        let count = min(size - first, TILE);
        var tile: array<vec2<u32>, ITEMS>;
        for (var item = 0u; item < ITEMS; item++) {
            if striped(item) < count {
                tile[item] = source_elements[address_of(picks, striped(item))];
            }
        }
        start = bucket_start(segment);
        for (var item = 0u; item < ITEMS; item++) {
            put(item, ordered(tile[item].x), tile[item].y, tile[item].x);
        }
        sort_tile(count, element_count());
        if size <= TILE {
            write_tile(start, count);
            return;
        }
        spill_tile(start + first, count);
    }
    merge_spilled(start, size);
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= params.small_count {
        return;
    }
#ifdef SECOND_LEVEL
    // In this step `params.level` is the first level.
    let numbers = input.count / params.source.bucket_size + bucket_count(params.level, input);
#else
    let numbers = bucket_count(params.source, input);
#endif
    for (var number = workgroup.x; number < numbers; number += workgroups.x) {
#ifdef SECOND_LEVEL
        let segment = bucket_segments[number];
#else
        let segment = input;
#endif
        let bucket = number - first_bucket(params.source, segment);
        if bucket < bucket_count(params.source, segment) {
            finish_bucket(segment, bucket);
        }
    }
}
