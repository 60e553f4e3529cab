// Sample sort, step 3: each workgroup takes the cells whose middle lies in its window of the output.
// They nearly always make one bucket, which it gathers, sorts and writes to its final place.
//
// Of an overfull cell it sorts only the chunk that starts in the window. So no workgroup sorts more
// than three tiles for a window, whatever the keys.

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::sample::chunks::{Chunk, list_chunk}
#import bevy_gpu_sort::kernels::sample::gather::{gather_tile, locate}
#import bevy_gpu_sort::kernels::sample::output::write_sorted
#import bevy_gpu_sort::kernels::sample::picks::consecutive
#import bevy_gpu_sort::kernels::sample::places::find_places
#import bevy_gpu_sort::kernels::sample::segment::{Jobs, LAST, SMALL_COUNT, Segment, WINDOW, cell_count, number_count, numbers_of, whole_input}
#import bevy_gpu_sort::kernels::sample::table::cell_start
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, TILE, enter, striped, thread}

#ifdef HAS_JOBS
@group(0) @binding(10) var<storage, read> jobs: Jobs;
#endif

const CELLS_PER_THREAD: u32 = ((LAST.cells_per_leaf << LAST.tree_depth) + THREADS - 1u) / THREADS;

var<workgroup> window_cells: array<atomic<u32>, 2>;

// The (start, size) of a range of cells in the sorted segment.
fn extent(segment: Segment, first: u32, end: u32) -> vec2<u32> {
    let start = cell_start(LAST, segment, first);
    return vec2(start, cell_start(LAST, segment, end) - start);
}

// The first of the cells that a window takes, and one past the last.
fn cells_of_window(segment: Segment, window_start: u32) -> vec2<u32> {
    let window_last = min(window_start + WINDOW, segment.count) - 1u;
    for (var row = 0u; row < CELLS_PER_THREAD; row++) {
        let cell = min(striped(row), cell_count(LAST, segment) - 1u);
        let own = extent(segment, cell, cell + 1u);
        let is_taken = (own.y > TILE) | (own.x + own.y / 2u - window_start < WINDOW);
        if window_start - own.x < own.y {
            atomicStore(&window_cells[0], cell + u32(!is_taken));
        }
        if window_last - own.x < own.y {
            atomicStore(&window_cells[1], cell + u32(is_taken));
        }
    }
    return vec2(workgroupUniformLoad(&window_cells[0]), workgroupUniformLoad(&window_cells[1]));
}

fn finish_bucket(segment: Segment, cells: vec2<u32>, window_start: u32, input_count: u32) {
    let bucket = extent(segment, cells.x, cells.y);
    let fits = bucket.y <= TILE;
    let offset = select(div_ceil(window_start - min(bucket.x, window_start), WINDOW) * WINDOW, 0u, fits);
    if offset >= bucket.y {
        return;
    }
    let picks = consecutive(offset, select(min(bucket.y - offset, WINDOW), bucket.y, fits));
    if !fits && thread == 0u {
        list_chunk(Chunk(segment.start + bucket.x, bucket.y, offset));
    }
    locate(LAST, segment, cells, segment.start, picks);
    let tile = gather_tile(picks);
    write_sorted(tile, find_places(tile, picks.count, input_count), 0u, picks.count, segment.start + bucket.x + offset, fits);
}

fn finish_window(segment: Segment, window_start: u32, input_count: u32) {
    let cells = cells_of_window(segment, window_start);
    let end = cells.y;
    var first = cells.x;
    while first < end {
        // Only the outermost cells can make the bucket too large. Then they go by themselves.
        let rest = extent(segment, first, end);
        let next = select(select(max(end - 1u, first + 1u), first + 1u, rest.x < window_start), end, rest.y <= TILE);
        finish_bucket(segment, vec2(first, next), window_start, input_count);
        first = next;
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
#ifdef HAS_JOBS
    let input_count = jobs.input_count;
    let windows = number_count(input_count, WINDOW);
#else
    let segment = whole_input();
    let input_count = segment.count;
    let windows = select(div_ceil(input_count, WINDOW), 0u, input_count <= SMALL_COUNT);
#endif
    for (var window = workgroup.x; window < windows; window += workgroups.x) {
#ifdef HAS_JOBS
        let segment = jobs.items[window].window;
#endif
        let window_start = (window - numbers_of(segment, WINDOW).x) * WINDOW;
        if window_start < segment.count {
            finish_window(segment, window_start, input_count);
        }
    }
}
