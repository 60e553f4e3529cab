// Sample sort, step 1: one workgroup for each segment sorts a sample of it, and takes evenly spaced
// elements of that as splitters. Splitters are (key, index) pairs, so they split ties too.

#import bevy_gpu_sort::kernels::request::{element_count, ordered, params}
#import bevy_gpu_sort::kernels::sample::picks::{Picks, consecutive, pick, sample_of}
#import bevy_gpu_sort::kernels::sample::segment::{Segment, TileJob, bucket_count, first_bucket, numbers_of, tile_bounds, whole_input}
#import bevy_gpu_sort::workgroup::sort::{put, sort_tile, sorted}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}
#ifdef SECOND_LEVEL
#import bevy_gpu_sort::kernels::sample::gather::{TO_THE_END, address_of, bucket_start, locate, source_elements}
#else
#import bevy_gpu_sort::kernels::in_place::{keys, write_sorted_tile}
#endif

// The least element of each bucket.
@group(0) @binding(6) var<storage, read_write> splitters: array<vec2<u32>>;

fn sample_for(segment: Segment) -> Picks {
    let wanted = bucket_count(params.level, segment) * params.level.samples_per_bucket;
    return sample_of(segment.count, min(wanted, TILE));
}

fn write_splitters(segment: Segment, samples: u32) {
    let buckets = bucket_count(params.level, segment);
    for (var bucket = thread; bucket < buckets; bucket += THREADS) {
        let splitter = sorted(bucket * samples / buckets);
        splitters[first_bucket(params.level, segment) + bucket] = vec2(ordered(splitter.x), splitter.y);
    }
}

#ifdef SECOND_LEVEL
@group(0) @binding(7) var<storage, read_write> tile_jobs: array<TileJob>;
@group(0) @binding(8) var<storage, read_write> bucket_segments: array<Segment>;

// Tells the workgroups of the later steps which segment they work on.
fn write_jobs(segment: Segment) {
    let buckets = numbers_of(segment, params.level.bucket_size);
    for (var bucket = buckets.x + thread; bucket < buckets.y; bucket += THREADS) {
        bucket_segments[bucket] = segment;
    }
    // The first tile starts with the segment, and the others a whole tile apart.
    let tiles = numbers_of(segment, params.level.tile);
    if thread == 0u {
        tile_jobs[tiles.x] = TileJob(segment, 0u);
    }
    for (var first = tiles.x + 1u; first < tiles.y; first += TILE) {
        let position = tile_bounds(params.level, segment, first).x - segment.start;
        let starts = Picks(position, min(tiles.y - first, TILE), params.level.tile, 1u);
        locate(whole_input(), segment.index, 0u, starts, TO_THE_END);
        for (var index = thread; index < starts.count; index += THREADS) {
            tile_jobs[first + index] = TileJob(segment, address_of(starts, index));
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= params.small_count || workgroup.x >= bucket_count(params.source, input) {
        return;
    }
    let count = locate(input, workgroup.x, 0u, consecutive(0u, 0u), TO_THE_END);
    let segment = Segment(workgroup.x, bucket_start(input), count);
    write_jobs(segment);

    let picks = sample_for(segment);
    locate(input, segment.index, 0u, picks, TO_THE_END);
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < picks.count {
            let element = source_elements[address_of(picks, striped(item))];
            put(item, ordered(element.x), element.y, element.x);
        }
    }
    sort_tile(picks.count, input.count);
    write_splitters(segment, picks.count);
}
#else
@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    enter(invocation);
    let input = whole_input();
    // An input that fits is its own sample, and leaves the later steps nothing to do.
    let fits = input.count <= params.small_count;
    var picks = consecutive(0u, input.count);
    if !fits {
        picks = sample_for(input);
    }
    for (var item = 0u; item < ITEMS; item++) {
        let index = select(0u, pick(picks, striped(item)), striped(item) < picks.count);
        let key = keys[index];
        put(item, ordered(key), index, key);
    }
    sort_tile(picks.count, input.count);
    if fits {
        write_sorted_tile(input.count);
    } else {
        write_splitters(input, picks.count);
    }
}
#endif
