// Sample sort, step 3: each workgroup takes the cells whose middle lies in its window of the output.
// They nearly always make one bucket, which it gathers, sorts and writes to its final place.
//
// Of an overfull cell it sorts only the run that starts in the window. So no workgroup sorts more
// than three tiles for a window, whatever the keys.

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::in_place::write_sorted
#import bevy_gpu_sort::kernels::sample::chunks::{Chunk, list_chunk, sorted_addresses}
#import bevy_gpu_sort::kernels::sample::gather::{addresses_of, locate, source_elements, source_values, tile_at}
#import bevy_gpu_sort::kernels::sample::picks::consecutive
#import bevy_gpu_sort::kernels::sample::segment::{Jobs, LAST, MERGED, SMALL_COUNT, Segment, WINDOW, cell_count, number_count, numbers_of, whole_input}
#import bevy_gpu_sort::kernels::sample::table::cell_start
#import bevy_gpu_sort::kernels::tile::{Tile, gathered_elements}
#import bevy_gpu_sort::workgroup::memory::regroup
#import bevy_gpu_sort::workgroup::sort::{Placement, find_places}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, holds, striped, thread}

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

fn list_addresses(addresses: array<u32, ITEMS>, count: u32, start: u32) {
    for (var item = 0u; holds(item, count); item++) { // @unroll
        sorted_addresses[start + striped(item)] = addresses[item];
    }
    storageBarrier();
}

// Puts a run back at the addresses that it came from, in order.
fn put_back(tile: Tile, placement: Placement, start: u32) {
    var addresses: array<u32, ITEMS>;
    for (var item = 0u; holds(item, placement.count); item++) { // @unroll
        addresses[item] = sorted_addresses[start + placement.places[item]];
    }
    let keys = regroup(tile.keys, placement.slots, placement.count);
    let indices = regroup(tile.indices, placement.slots, placement.count);
    for (var item = 0u; holds(item, placement.count); item++) { // @unroll
        source_elements[addresses[item]] = vec2(keys[item], indices[item]);
    }
#ifdef READ_VALUES
    let values = regroup(tile.values, placement.slots, placement.count);
    for (var item = 0u; holds(item, placement.count); item++) { // @unroll
        source_values[addresses[item]] = values[item];
    }
#endif
}

fn finish_bucket(segment: Segment, cells: vec2<u32>, window_start: u32, input_count: u32) {
    let bucket = extent(segment, cells.x, cells.y);
    let fits = bucket.y <= TILE;
    let offset = select(div_ceil(window_start - min(bucket.x, window_start), WINDOW) * WINDOW, 0u, fits);
    if offset >= bucket.y {
        return;
    }
    let picks = consecutive(offset, select(min(bucket.y - offset, WINDOW), bucket.y, fits));
    if !fits && offset % MERGED == 0u && thread == 0u {
        list_chunk(Chunk(segment.start + bucket.x, bucket.y, offset));
    }
    locate(LAST, segment, cells, segment.start, picks);
    let start = segment.start + bucket.x + offset;
    let addresses = addresses_of(picks);
    if !fits {
        list_addresses(addresses, picks.count, start);
    }
    var tile = tile_at(addresses);
    let placement = find_places(gathered_elements(tile, picks.count, input_count));
#ifndef SORT_TWO_WORDS
    // Values that nothing compares are read only now, which spares registers.
    tile.values = tile_at(addresses).values;
#endif
    if fits {
        write_sorted(tile, placement, 0u, picks.count, start);
    } else {
        put_back(tile, placement, start);
    }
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
