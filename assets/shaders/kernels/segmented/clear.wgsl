// Segmented sort, step 1: empties the lists of work, since only long segments fill them.

#import bevy_gpu_sort::kernels::sample::jobs::{bucket_segments, tile_jobs}
#import bevy_gpu_sort::kernels::sample::segment::{Segment, TileJob}
#import bevy_gpu_sort::workgroup::thread::THREADS

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < arrayLength(&tile_jobs) {
        tile_jobs[id.x] = TileJob();
    }
    if id.x < arrayLength(&bucket_segments) {
        bucket_segments[id.x] = Segment();
    }
}
