// Sample sort, step 2: regroups each tile by bucket, and notes in a table where its runs start.
// Tiles keep their place, so no workgroup needs anything from another.

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::request::{element_count, ordered, params}
#import bevy_gpu_sort::kernels::sample::segment::{Segment, TileJob, bucket_count, first_bucket, table_word, tile_bounds, whole_input}
#import bevy_gpu_sort::workgroup::memory::{fetch_add, load, load_pair, store, store_pair}
#import bevy_gpu_sort::workgroup::scan::exclusive_sum
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}
#ifdef SECOND_LEVEL
#import bevy_gpu_sort::kernels::sample::gather::{address_of, locate, source_elements}
#import bevy_gpu_sort::kernels::sample::picks::consecutive
#endif

@group(0) @binding(6) var<storage, read> splitters: array<vec2<u32>>;
@group(0) @binding(7) var<storage, read_write> elements_out: array<vec2<u32>>;
@group(0) @binding(8) var<storage, read_write> table_out: array<u32>;
#ifdef SECOND_LEVEL
@group(0) @binding(9) var<storage, read> tile_jobs: array<TileJob>;
#else
@group(0) @binding(2) var<storage, read> keys: array<u32>;
#ifdef READ_VALUES
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(9) var<storage, read_write> saved_values: array<u32>;
#endif
#endif

// The splitters form a binary tree, stored breadth first from node 1, with a leaf for each bucket.
const TREE_DEPTH: u32 = #{TREE_DEPTH}u;
const LEAVES: u32 = 1u << TREE_DEPTH;
const LEAVES_PER_THREAD: u32 = (LEAVES + THREADS - 1u) / THREADS;
// Memory holds the tree's keys, a counter for each leaf, and the tree's indices.
const TREE_INDICES: u32 = 2u * LEAVES;

var<private> elements: array<vec2<u32>, ITEMS>;

fn load_elements(job: TileJob, start: u32, count: u32) {
#ifdef SECOND_LEVEL
    let picks = consecutive(0u, count);
    locate(whole_input(), job.segment.index, job.first_address, picks, count);
    for (var item = 0u; item < ITEMS; item++) {
        elements[item] = source_elements[address_of(picks, min(striped(item), count - 1u))];
    }
#else
    for (var item = 0u; item < ITEMS; item++) {
        let index = start + min(striped(item), count - 1u);
        elements[item] = vec2(keys[index], index);
    }
#ifdef READ_VALUES
    // Values move once, in the last step, which overwrites them as it goes.
    for (var item = 0u; item < ITEMS; item++) {
        saved_values[elements[item].y] = values[elements[item].y];
    }
#endif
#endif
}

fn load_tree(segment: Segment, buckets: u32) {
    for (var node = thread; node < LEAVES; node += THREADS) {
        let depth = firstLeadingBit(node | 1u);
        let bucket = (((2u * node + 1u) << (TREE_DEPTH - depth)) >> 1u) - LEAVES;
        var splitter = vec2(LAST_KEY);
        if bucket < buckets {
            splitter = splitters[first_bucket(params.level, segment) + bucket];
        }
        store(node, splitter.x);
        store(TREE_INDICES + node, splitter.y);
        store(LEAVES + node, 0u);
    }
}

fn find_leaves() -> array<u32, ITEMS> {
    var nodes: array<u32, ITEMS>;
    var tied: array<bool, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        let key = ordered(elements[item].x);
        var node = 1u;
        for (var depth = 0u; depth < TREE_DEPTH; depth++) {
            let splitter = load(node);
            tied[item] |= key == splitter;
            node = 2u * node + u32(key > splitter);
        }
        nodes[item] = node;
    }
    // Few elements tie with a splitter, so the search above goes without indices.
    for (var item = 0u; item < ITEMS; item++) {
        if tied[item] {
            let key = ordered(elements[item].x);
            var node = 1u;
            for (var depth = 0u; depth < TREE_DEPTH; depth++) {
                let splitter = load(node);
                let later = elements[item].y >= load(TREE_INDICES + node);
                node = 2u * node + u32(select(key > splitter, later, key == splitter));
            }
            nodes[item] = node;
        }
    }
    return nodes;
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

fn partition_tile(job: TileJob, tile: u32) {
    let bounds = tile_bounds(params.level, job.segment, tile);
    let count = bounds.y - bounds.x;
    if count == 0u {
        return;
    }
    let buckets = bucket_count(params.level, job.segment);
    load_elements(job, bounds.x, count);
    workgroupBarrier();
    load_tree(job.segment, buckets);
    workgroupBarrier();

    let leaves = find_leaves();
    var places: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            places[item] = fetch_add(leaves[item], 1u);
        }
    }
    workgroupBarrier();
    scan_leaves();
    for (var item = 0u; item < ITEMS; item++) {
        places[item] += load(leaves[item]);
    }
    for (var bucket = thread; bucket <= buckets; bucket += THREADS) {
        let start = select(load(LEAVES + bucket), count, bucket == buckets);
        table_out[table_word(params.level, tile, bucket)] = bounds.x + start;
    }
    workgroupBarrier();

    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            store_pair(places[item], elements[item]);
        }
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            elements_out[bounds.x + striped(item)] = load_pair(striped(item));
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= params.small_count {
        return;
    }
#ifdef SECOND_LEVEL
    let tiles = input.count / TILE + bucket_count(params.source, input);
#else
    let tiles = div_ceil(input.count, TILE);
#endif
    for (var tile = workgroup.x; tile < tiles; tile += workgroups.x) {
#ifdef SECOND_LEVEL
        partition_tile(tile_jobs[tile], tile);
#else
        partition_tile(TileJob(input, 0u), tile);
#endif
    }
}
