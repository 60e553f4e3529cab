// Sample sort, step 2: regroups each tile by bucket, and notes in a table where its runs start.
// Tiles keep their place, so no workgroup needs anything from another.

#import bevy_gpu_sort::common::key::{LAST_KEY, comes_before}
#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, LAST, SMALL_COUNT, Segment, TileJob, bucket_count, first_bucket, segment_count, table_word, tile_bounds, whole_input}
#import bevy_gpu_sort::kernels::tile::{Tile, regroup_tile}
#import bevy_gpu_sort::workgroup::memory::{fetch_add, load, store}
#import bevy_gpu_sort::workgroup::scan::exclusive_sum
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, holds, striped, thread}
#ifdef SECOND_LEVEL
#import bevy_gpu_sort::kernels::sample::gather::{gather_tile, locate}
#import bevy_gpu_sort::kernels::sample::picks::consecutive
#endif

@group(0) @binding(6) var<storage, read> splitters: array<vec2<u32>>;
@group(0) @binding(7) var<storage, read_write> elements_out: array<vec2<u32>>;
@group(0) @binding(8) var<storage, read_write> table_out: array<u32>;
#ifdef HAS_JOBS
@group(0) @binding(10) var<storage, read> tile_jobs: array<TileJob>;
#endif
#ifndef SECOND_LEVEL
@group(0) @binding(2) var<storage, read> keys: array<u32>;
#ifdef READ_VALUES
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(9) var<storage, read_write> saved_values: array<u32>;
#endif
#endif

#ifdef SECOND_LEVEL
const LEVEL = LAST;
#else
const LEVEL = FIRST;
#endif

// The splitters form a binary tree. Bit `d` of a path is set if it goes right at depth `d`, and the
// node it meets there is at its lower bits plus `1 << d`. Memory holds the nodes' keys, then a counter
// for each bucket, then the nodes' indices.
const TREE_DEPTH: u32 = LEVEL.tree_depth;
const LEAVES: u32 = 1u << TREE_DEPTH;
const LEAVES_PER_THREAD: u32 = (LEAVES + THREADS - 1u) / THREADS;
const TREE_INDICES: u32 = 2u * LEAVES;

fn load_tile(job: TileJob, start: u32, count: u32) -> Tile {
#ifdef SECOND_LEVEL
    let picks = consecutive(0u, count);
    locate(FIRST, whole_input(), job.segment.index, job.first_address, picks, count);
    return gather_tile(picks, count);
#else
    var tile: Tile;
    for (var item = 0u; item < ITEMS; item++) {
        tile.indices[item] = start + min(striped(item), count - 1u);
        tile.keys[item] = keys[tile.indices[item]];
    }
#ifdef READ_VALUES
    // Values move once, in the last step, which overwrites them as it goes.
    for (var item = 0u; item < ITEMS; item++) {
        saved_values[tile.indices[item]] = values[tile.indices[item]];
    }
#endif
    return tile;
#endif
}

fn bucket_at(path: u32) -> u32 {
    return (reverseBits(path) >> 1u) >> (31u - TREE_DEPTH);
}

fn load_tree(segment: Segment, buckets: u32) {
    for (var node = thread; node < LEAVES; node += THREADS) {
        // A node's splitter starts the first bucket to its right, and its number is the path there.
        let bucket = bucket_at(node);
        var splitter = vec2(LAST_KEY);
        if bucket < buckets {
            splitter = splitters[first_bucket(LEVEL, segment) + bucket];
        }
        store(node, splitter.x);
        store(TREE_INDICES + node, splitter.y);
        store(LEAVES + node, 0u);
    }
}

fn path_of(key: u32, index: u32) -> u32 {
    var path = 0u;
    for (var turn = 1u; turn < LEAVES; turn *= 2u) {
        let splitter = vec2(load(path + turn), load(TREE_INDICES + path + turn));
        path += select(turn, 0u, comes_before(vec2(key, index), splitter));
    }
    return path;
}

// Few elements tie with a splitter, so the search goes without indices first.
fn find_leaves(tile: Tile) -> array<u32, ITEMS> {
    var paths: array<u32, ITEMS>;
    var tied: array<bool, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let key = ordered(tile.keys[item]);
        var path = 0u;
        for (var depth = 0u; depth < TREE_DEPTH; depth++) {
            if key >= load(path + (1u << depth)) {
                path += 1u << depth;
            }
        }
        paths[item] = path;
        tied[item] = key == load(path);
    }
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        if tied[item] {
            paths[item] = path_of(ordered(tile.keys[item]), tile.indices[item]);
        }
        paths[item] = LEAVES + bucket_at(paths[item]);
    }
    return paths;
}

// Turns the leaves' counters into the places where their runs start.
fn scan_leaves() {
    let first = LEAVES + thread * LEAVES_PER_THREAD;
    var counts: array<u32, LEAVES_PER_THREAD>;
    var sum = 0u;
    if first < 2u * LEAVES {
        for (var leaf = 0u; leaf < LEAVES_PER_THREAD; leaf++) {
            counts[leaf] = load(first + leaf);
            sum += counts[leaf];
        }
    }
    var start = exclusive_sum(sum);
    if first < 2u * LEAVES {
        for (var leaf = 0u; leaf < LEAVES_PER_THREAD; leaf++) {
            store(first + leaf, start);
            start += counts[leaf];
        }
    }
    workgroupBarrier();
}

fn partition_tile(job: TileJob, number: u32) {
    let bounds = tile_bounds(LEVEL, job.segment, number);
    let count = bounds.y - bounds.x;
    if count == 0u {
        return;
    }
    let buckets = bucket_count(LEVEL, job.segment);
    let tile = load_tile(job, bounds.x, count);
    workgroupBarrier();
    load_tree(job.segment, buckets);
    workgroupBarrier();

    let leaves = find_leaves(tile);
    var places: array<u32, ITEMS>;
    for (var item = 0u; holds(item, count); item++) { // @unroll
        places[item] = fetch_add(leaves[item], 1u);
    }
    workgroupBarrier();
    scan_leaves();
    for (var item = 0u; item < ITEMS; item++) {
        places[item] += load(leaves[item]);
    }
    for (var bucket = thread; bucket <= buckets; bucket += THREADS) {
        let start = select(load(LEAVES + bucket), count, bucket == buckets);
        table_out[table_word(LEVEL, number, bucket)] = bounds.x + start;
    }

    let grouped = regroup_tile(tile, places, count);
    for (var item = 0u; holds(item, count); item++) { // @unroll
        elements_out[bounds.x + striped(item)] = vec2(grouped.keys[item], grouped.indices[item]);
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= SMALL_COUNT {
        return;
    }
#ifdef HAS_JOBS
    let tiles = input.count / TILE + segment_count();
#else
    let tiles = div_ceil(input.count, TILE);
#endif
    for (var tile = workgroup.x; tile < tiles; tile += workgroups.x) {
#ifdef HAS_JOBS
        partition_tile(tile_jobs[tile], tile);
#else
        partition_tile(TileJob(input, 0u), tile);
#endif
    }
}
