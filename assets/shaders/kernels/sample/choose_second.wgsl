// Sample sort, second level: one workgroup for each bucket of the first level measures it, sorts a
// sample of it to get splitters, and lists the work of the later steps.

#import bevy_gpu_sort::kernels::sample::gather::{TO_THE_END, address_of, bucket_start, gather_tile, locate}
#import bevy_gpu_sort::kernels::sample::jobs::{sample_for, tile_jobs, write_bucket_jobs, write_splitters}
#import bevy_gpu_sort::kernels::sample::picks::{Picks, consecutive}
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, LAST, SMALL_COUNT, Segment, TileJob, bucket_count, numbers_of, tile_bounds, whole_input}
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, TILE, enter, thread}

fn write_tile_jobs(segment: Segment) {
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

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= SMALL_COUNT || workgroup.x >= bucket_count(FIRST, input) {
        return;
    }
    let count = locate(FIRST, input, workgroup.x, 0u, consecutive(0u, 0u), TO_THE_END);
    let segment = Segment(workgroup.x, bucket_start(input), count);
    write_bucket_jobs(segment);
    write_tile_jobs(segment);

    let picks = sample_for(segment);
    locate(FIRST, input, segment.index, 0u, picks, TO_THE_END);
    write_splitters(segment, gather_tile(picks, picks.count), picks.count);
}
