// Sample sort, second level: one workgroup for each bucket of the first level measures it, sorts a
// sample of it to get splitters, and lists the work of the later steps.

#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::sample::gather::{TO_THE_END, address_of, bucket_start, gather_tile, locate}
#import bevy_gpu_sort::kernels::sample::picks::{Picks, consecutive, sample_of}
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, LAST, SMALL_COUNT, Segment, TileJob, bucket_count, first_bucket, numbers_of, tile_bounds, whole_input}
#import bevy_gpu_sort::kernels::sample::splitters::offer_splitter
#import bevy_gpu_sort::kernels::tile::rank_tile
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, TILE, enter, holds, thread}

const SAMPLES_PER_BUCKET: u32 = #{SAMPLES_PER_BUCKET}u;

@group(0) @binding(7) var<storage, read_write> tile_jobs: array<TileJob>;
@group(0) @binding(8) var<storage, read_write> bucket_segments: array<Segment>;

fn write_jobs(segment: Segment) {
    let buckets = numbers_of(segment, LAST.bucket_size);
    for (var bucket = buckets.x + thread; bucket < buckets.y; bucket += THREADS) {
        bucket_segments[bucket] = segment;
    }
    // The first tile starts with the segment, and the others a whole tile apart.
    let tiles = numbers_of(segment, LAST.tile);
    if thread == 0u {
        tile_jobs[tiles.x] = TileJob(segment, 0u);
    }
    for (var first = tiles.x + 1u; first < tiles.y; first += TILE) {
        let position = tile_bounds(LAST, segment, first).x - segment.start;
        let starts = Picks(position, min(tiles.y - first, TILE), LAST.tile, 0u);
        locate(FIRST, whole_input(), segment.index, 0u, starts, TO_THE_END);
        for (var index = thread; index < starts.count; index += THREADS) {
            tile_jobs[first + index] = TileJob(segment, address_of(starts, index));
        }
    }
}

fn write_splitters(segment: Segment) {
    let buckets = bucket_count(LAST, segment);
    let picks = sample_of(segment.count, min(buckets * SAMPLES_PER_BUCKET, TILE));
    locate(FIRST, whole_input(), segment.index, 0u, picks, TO_THE_END);
    let count = picks.count;
    let samples = gather_tile(picks, count);
    let ranks = rank_tile(samples, count, whole_input().count);
    for (var item = 0u; holds(item, count); item++) {
        let sample = vec2(ordered(samples.keys[item]), samples.indices[item]);
        offer_splitter(sample, ranks[item], count, first_bucket(LAST, segment), buckets);
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= SMALL_COUNT || workgroup.x >= bucket_count(FIRST, input) {
        return;
    }
    let count = locate(FIRST, input, workgroup.x, 0u, consecutive(0u, 0u), TO_THE_END);
    let segment = Segment(workgroup.x, bucket_start(input), count);
    write_jobs(segment);
    write_splitters(segment);
}
