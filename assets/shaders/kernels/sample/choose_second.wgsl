// Sample sort, second level: one workgroup for each cell of the first level sorts a sample of it to
// get splitters, and lists the work of the later steps.

#import bevy_gpu_sort::kernels::sample::gather::{address_of, addresses_of, locate, tile_at}
#import bevy_gpu_sort::kernels::sample::opening::{jobs, open_segment, sample_for}
#import bevy_gpu_sort::kernels::sample::picks::Picks
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, LAST, SMALL_COUNT, Segment, TileJob, WINDOW, cell_count, numbers_of, tile_bounds, whole_input}
#import bevy_gpu_sort::kernels::sample::table::cell_start
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, TILE, enter, thread}

fn locate_in(segment: Segment, picks: Picks) {
    locate(FIRST, whole_input(), segment.index + vec2(0u, 1u), 0u, picks);
}

fn write_window_jobs(segment: Segment) {
    let windows = numbers_of(segment, WINDOW);
    for (var window = windows.x + thread; window < windows.y; window += THREADS) {
        jobs.items[window].window = segment;
    }
}

fn write_tile_jobs(segment: Segment) {
    // The first tile starts with the segment, and the others a whole tile apart.
    let tiles = numbers_of(segment, LAST.tile);
    if thread == 0u {
        jobs.items[tiles.x].tile = TileJob(segment, 0u);
    }
    for (var first = tiles.x + 1u; first < tiles.y; first += TILE) {
        let position = tile_bounds(LAST, segment, first).x - segment.start;
        let starts = Picks(position, min(tiles.y - first, TILE), LAST.tile, 0u);
        locate_in(segment, starts);
        for (var index = thread; index < starts.count; index += THREADS) {
            jobs.items[first + index].tile = TileJob(segment, address_of(starts, index));
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    let is_sorted = input.count <= SMALL_COUNT;
    if workgroup.x == 0u && thread == 0u {
        jobs.input_count = select(input.count, 0u, is_sorted);
    }
    if is_sorted || workgroup.x >= cell_count(FIRST, input) {
        return;
    }
    let start = cell_start(FIRST, input, workgroup.x);
    let segment = Segment(workgroup.x, start, cell_start(FIRST, input, workgroup.x + 1u) - start);
    write_window_jobs(segment);
    write_tile_jobs(segment);
    if segment.count == 0u {
        return;
    }
    let picks = sample_for(segment);
    locate_in(segment, picks);
    open_segment(segment, tile_at(addresses_of(picks)), picks.count);
}
