// What the workgroup that samples a segment leaves for the later steps.
#define_import_path bevy_gpu_sort::kernels::sample::jobs

#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::sample::picks::{Picks, sample_of}
#import bevy_gpu_sort::kernels::sample::segment::{LAST, Segment, TileJob, bucket_count, first_bucket, numbers_of, whole_input}
#import bevy_gpu_sort::kernels::sample::splitters::offer_splitter
#import bevy_gpu_sort::kernels::tile::{Tile, rank_tile}
#import bevy_gpu_sort::workgroup::thread::{THREADS, TILE, holds, thread}

const SAMPLES_PER_BUCKET: u32 = #{SAMPLES_PER_BUCKET}u;

@group(0) @binding(7) var<storage, read_write> tile_jobs: array<TileJob>;
@group(0) @binding(8) var<storage, read_write> bucket_segments: array<Segment>;

fn write_bucket_jobs(segment: Segment) {
    let buckets = numbers_of(segment, LAST.bucket_size);
    for (var bucket = buckets.x + thread; bucket < buckets.y; bucket += THREADS) {
        bucket_segments[bucket] = segment;
    }
}

fn sample_for(segment: Segment) -> Picks {
    return sample_of(segment.count, min(bucket_count(LAST, segment) * SAMPLES_PER_BUCKET, TILE));
}

fn write_splitters(segment: Segment, samples: Tile, count: u32) {
    let ranks = rank_tile(samples, count, whole_input().count);
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let sample = vec2(ordered(samples.keys[item]), samples.indices[item]);
        offer_splitter(sample, ranks[item], count, first_bucket(LAST, segment), bucket_count(LAST, segment));
    }
}
