// Sample sort, step 3: one workgroup gathers each bucket, sorts it and writes it to its final place.

#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::kernels::sample::gather::{TO_THE_END, bucket_start, gather_tile, locate}
#import bevy_gpu_sort::kernels::sample::output::{merge_spilled, spill_tile, write_tile}
#import bevy_gpu_sort::kernels::sample::picks::consecutive
#import bevy_gpu_sort::kernels::sample::segment::{LAST, SMALL_COUNT, Segment, bucket_count, first_bucket, segment_count, whole_input}
#import bevy_gpu_sort::kernels::tile::sort_tile
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, TILE, enter}

#ifdef HAS_JOBS
@group(0) @binding(8) var<storage, read> bucket_segments: array<Segment>;
#endif

// A bucket nearly always fits one tile. After an unlucky sample it takes several, and a merge.
fn finish_bucket(segment: Segment, bucket: u32) {
    var size = 1u;
    var start = 0u;
    for (var first = 0u; first < size; first += TILE) {
        let picks = consecutive(first, TILE);
        size = locate(LAST, segment, bucket, segment.start, picks, TO_THE_END);
        if size == 0u {
            return;
        }
        let count = min(size - first, TILE);
        let unsorted = gather_tile(picks, count);
        start = bucket_start(segment);
        let tile = sort_tile(unsorted, count, element_count());
        if size <= TILE {
            write_tile(tile, start, count);
            return;
        }
        spill_tile(tile, start + first, count);
    }
    merge_spilled(start, size);
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= SMALL_COUNT {
        return;
    }
#ifdef HAS_JOBS
    let numbers = input.count / LAST.bucket_size + segment_count();
#else
    let numbers = bucket_count(LAST, input);
#endif
    for (var number = workgroup.x; number < numbers; number += workgroups.x) {
#ifdef HAS_JOBS
        let segment = bucket_segments[number];
#else
        let segment = input;
#endif
        let bucket = number - first_bucket(LAST, segment);
        if bucket < bucket_count(LAST, segment) {
            finish_bucket(segment, bucket);
        }
    }
}
