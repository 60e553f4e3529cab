// Reads a bucket, which its level left scattered: one run in each tile of the segment.
#define_import_path bevy_gpu_sort::kernels::sample::gather

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::sample::picks::{Picks, pick, picks_before}
#import bevy_gpu_sort::kernels::sample::segment::{Level, Segment, table_word, tile_bounds}
#import bevy_gpu_sort::kernels::tile::Tile
#import bevy_gpu_sort::workgroup::memory::{clear_tile, fetch_add, load}
#import bevy_gpu_sort::workgroup::scan::{exclusive_sum, latest_total, scan_tile}
#import bevy_gpu_sort::workgroup::thread::{THREADS, holds, striped, thread}

// (key, index) pairs.
@group(0) @binding(4) var<storage, read> source_elements: array<vec2<u32>>;
@group(0) @binding(5) var<storage, read> source_table: array<u32>;

// Tells `locate` to walk the whole bucket.
const TO_THE_END: u32 = 0xffffffffu;

// How many elements the latest `locate` found in earlier buckets.
var<workgroup> in_earlier_buckets: atomic<u32>;

// Finds the addresses of `picks` among the elements of a bucket that lie from `first_address` on.
// Stops once it has passed `enough` elements, and returns how many it passed.
//
// An element's address is its position plus a distance that is the same throughout its run. Each
// run marks where that distance begins and ends to apply, and a prefix sum fills in the rest.
fn locate(level: Level, segment: Segment, bucket: u32, first_address: u32, picks: Picks, enough: u32) -> u32 {
    let end_tile = div_ceil(segment.start + segment.count, level.tile) + segment.index;
    workgroupBarrier();
    clear_tile();
    if thread == 0u {
        atomicStore(&in_earlier_buckets, 0u);
    }
    var earlier = 0u;
    var passed = 0u;
    for (var batch = first_address / level.tile + segment.index; batch < end_tile && passed < enough; batch += THREADS) {
        let tile = batch + thread;
        var run = vec2(0u);
        if tile < end_tile {
            let word = table_word(level, tile, bucket);
            run = vec2(max(source_table[word], first_address), source_table[word + 1u]);
            earlier += run.x - tile_bounds(level, segment, tile).x;
        }
        let position = passed + exclusive_sum(run.y - run.x);
        let first = picks_before(picks, position);
        let end = picks_before(picks, position + run.y - run.x);
        if first < end {
            fetch_add(first, run.x - position);
            if end < picks.count {
                fetch_add(end, position - run.x);
            }
        }
        passed += latest_total();
    }
    if earlier != 0u {
        atomicAdd(&in_earlier_buckets, earlier);
    }
    scan_tile();
    return passed;
}

// The address of pick number `index`, after `locate`.
fn address_of(picks: Picks, index: u32) -> u32 {
    return pick(picks, index) + load(index + 1u);
}

// The elements at `picks`, after `locate`. There are `count` of them.
fn gather_tile(picks: Picks, count: u32) -> Tile {
    var tile = Tile();
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let element = source_elements[address_of(picks, striped(item))];
        tile.keys[item] = element.x;
        tile.indices[item] = element.y;
    }
    return tile;
}

// Where the bucket starts in the output, after `locate` has walked all of it.
fn bucket_start(segment: Segment) -> u32 {
    return segment.start + workgroupUniformLoad(&in_earlier_buckets);
}
