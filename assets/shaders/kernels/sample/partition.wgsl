// Sample sort, step 2: regroups each tile by cell, and notes in the table where its runs start.
// Tiles keep their place, so no workgroup needs anything from another.

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, Jobs, SMALL_COUNT, Segment, TileJob, cell_count, number_count, tile_bounds, whole_input}
#import bevy_gpu_sort::kernels::sample::table::{add_to_cell_start, write_offsets}
#import bevy_gpu_sort::kernels::sample::tree::{LEVEL, TREE_WORDS, find_cells, load_tree}
#import bevy_gpu_sort::kernels::tile::Tile
#import bevy_gpu_sort::workgroup::memory::{fetch_add, load, regroup, store}
#import bevy_gpu_sort::workgroup::scan::exclusive_sum
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, holds, striped, thread}
#ifdef SECOND_LEVEL
#import bevy_gpu_sort::kernels::sample::gather::{addresses_of, locate, tile_at}
#import bevy_gpu_sort::kernels::sample::picks::consecutive
#endif

@group(0) @binding(7) var<storage, read_write> elements_out: array<vec2<u32>>;
#ifdef HAS_JOBS
@group(0) @binding(10) var<storage, read> jobs: Jobs;
#endif
@group(0) @binding(2) var<storage, read> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<u32>;
@group(0) @binding(11) var<storage, read_write> values_out: array<u32>;

// After the tree, memory holds a counter for each cell, and one for what lies past the tile's count.
const COUNTERS: u32 = TREE_WORDS;
// An odd number of them for each thread sends its neighbours to other banks.
const SHARE: u32 = ((LEVEL.cells_per_leaf << LEVEL.tree_depth) / THREADS + 1u) | 1u;

fn load_tile(job: TileJob, start: u32, count: u32) -> Tile {
#ifdef SECOND_LEVEL
    let picks = consecutive(0u, count);
    locate(FIRST, Segment(0u, 0u, jobs.input_count), job.segment.index + vec2(0u, 1u), job.first_address, picks);
    return tile_at(addresses_of(picks));
#else
    var tile: Tile;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        tile.indices[item] = start + min(striped(item), count - 1u);
        tile.keys[item] = keys[tile.indices[item]];
    }
#ifdef READ_VALUES
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        tile.values[item] = values[tile.indices[item]];
    }
#endif
    return tile;
#endif
}

fn clear_counters() {
    for (var row = 0u; row < SHARE; row++) {
        store(COUNTERS + striped(row), 0u);
    }
    workgroupBarrier();
}

fn find_cells_and_clear_counters(tile: Tile) -> array<u32, ITEMS> {
#ifdef SORT_TWO_WORDS
    // The tree's low words lie where the counters will.
    workgroupBarrier();
    let cells = find_cells(tile);
    workgroupBarrier();
    clear_counters();
    return cells;
#else
    clear_counters();
    return find_cells(tile);
#endif
}

// Turns the counters into the places where their runs start. Starts and ends with a barrier.
fn scan_counters() {
    let first = COUNTERS + thread * SHARE;
    workgroupBarrier();
    var before: array<u32, SHARE>;
    var sum = 0u;
    for (var counter = 0u; counter < SHARE; counter++) {
        before[counter] = sum;
        sum += load(first + counter);
    }
    let start = exclusive_sum(sum);
    for (var counter = 0u; counter < SHARE; counter++) {
        store(first + counter, start + before[counter]);
    }
    workgroupBarrier();
}

fn write_row(segment: Segment, tile: u32, cells: u32) {
    for (var row = 0u; row < SHARE; row++) {
        if striped(row) <= cells {
            add_to_cell_start(LEVEL, segment, striped(row), load(COUNTERS + striped(row)));
        }
    }
    for (var row = 0u; 2u * row < SHARE; row++) {
        let cell = 2u * striped(row);
        if cell <= cells {
            write_offsets(LEVEL, tile, cell, vec2(load(COUNTERS + cell), load(COUNTERS + cell + 1u)));
        }
    }
}

fn write_tile(tile: Tile, places: array<u32, ITEMS>, start: u32, count: u32) {
    let grouped_keys = regroup(tile.keys, places, count);
    let indices = regroup(tile.indices, places, count);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        if holds(item, count) {
            elements_out[start + striped(item)] = vec2(grouped_keys[item], indices[item]);
        }
    }
#ifdef READ_VALUES
    let grouped_values = regroup(tile.values, places, count);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        if holds(item, count) {
#ifdef VALUES_IN_PLACE
            values[start + striped(item)] = grouped_values[item];
#else
            values_out[start + striped(item)] = grouped_values[item];
#endif
        }
    }
#endif
}

fn partition_tile(job: TileJob, number: u32) {
    let bounds = tile_bounds(LEVEL, job.segment, number);
    let count = bounds.y - bounds.x;
    if count == 0u {
        return;
    }
    let cells = cell_count(LEVEL, job.segment);
#ifdef SECOND_LEVEL
    // Gathering needs the memory that the tree will have.
    let tile = load_tile(job, bounds.x, count);
#endif
    workgroupBarrier();
    load_tree(job.segment);
#ifndef SECOND_LEVEL
    // The splitters are needed first, and would wait behind these loads.
    let tile = load_tile(job, bounds.x, count);
#endif
    var places = find_cells_and_clear_counters(tile);

    // Each element's cell and its slot there share a word, since registers limit the tile.
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let cell = select(cells, places[item], holds(item, count));
        places[item] = (cell << 16u) + fetch_add(COUNTERS + cell, 1u);
    }
    scan_counters();
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        places[item] = load(COUNTERS + (places[item] >> 16u)) + (places[item] & 0xffffu);
    }
    write_row(job.segment, number, cells);
    write_tile(tile, places, bounds.x, count);
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
#ifdef HAS_JOBS
    let tiles = number_count(jobs.input_count, TILE);
#else
    let input = whole_input();
    let tiles = select(div_ceil(input.count, TILE), 0u, input.count <= SMALL_COUNT);
#endif
    for (var tile = workgroup.x; tile < tiles; tile += workgroups.x) {
#ifdef HAS_JOBS
        partition_tile(jobs.items[tile].tile, tile);
#else
        partition_tile(TileJob(input, 0u), tile);
#endif
    }
}
