// A tile is handled in whole rows of one item for each thread, including whatever lies past its count.
// Without a test for each element, the compiler overlaps their accesses.
#define_import_path bevy_gpu_sort::kernels::sample::rows

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::tile::Tile
#import bevy_gpu_sort::workgroup::memory::{load, store}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, striped}

// This many rows are handled even if they are empty.
#ifdef SURE_ROWS
const SURE: u32 = #{SURE_ROWS}u;
#else
const SURE: u32 = ITEMS;
#endif

fn in_rows(item: u32, count: u32) -> bool {
    return (item < SURE) | ((item < ITEMS) & (item * THREADS < count));
}

// The place after the last row that is handled.
fn end_of_rows(count: u32) -> u32 {
    return max(div_ceil(count, THREADS), SURE) * THREADS;
}

fn reorder_words(values: array<u32, ITEMS>, places: array<u32, ITEMS>, count: u32) -> array<u32, ITEMS> {
    workgroupBarrier();
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        store(places[item], values[item]);
    }
    workgroupBarrier();
    var reordered: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        reordered[item] = load(striped(item));
    }
    return reordered;
}

// Starts with a barrier.
fn reorder(tile: Tile, places: array<u32, ITEMS>, count: u32) -> Tile {
    return Tile(reorder_words(tile.keys, places, count), reorder_words(tile.indices, places, count));
}
