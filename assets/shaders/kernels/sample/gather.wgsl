// Reads elements that lie scattered in runs, such as those of some cells: one run in each tile.
//
// An element's address is its position among them plus a distance that is the same throughout its
// run. Each run marks where that distance begins and ends to apply, and a prefix sum fills in the rest.
#define_import_path bevy_gpu_sort::kernels::sample::gather

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::sample::picks::{Picks, pick, picks_before}
#import bevy_gpu_sort::kernels::sample::segment::{Level, Segment, tile_bounds}
#import bevy_gpu_sort::kernels::sample::table::run_offset
#import bevy_gpu_sort::kernels::tile::Tile
#import bevy_gpu_sort::workgroup::memory::{clear_tile, fetch_add, load}
#import bevy_gpu_sort::workgroup::scan::{exclusive_sum, latest_total, scan_tile}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, striped, thread}

// (key, index) pairs, and any values at the same addresses.
@group(0) @binding(4) var<storage, read_write> source_elements: array<vec2<u32>>;
@group(0) @binding(9) var<storage, read_write> source_values: array<u32>;

// The picks from number `first` up to `end` lie this far from their addresses.
fn mark_run(picks: Picks, first: u32, end: u32, distance: u32) {
    if first < end {
        fetch_add(first, distance);
        if end < picks.count {
            fetch_add(end, 0u - distance);
        }
    }
}

// Finds the addresses of `picks` among those elements of a range of cells that lie from
// `first_address` on. Starts and ends with a barrier.
fn locate(level: Level, segment: Segment, cells: vec2<u32>, first_address: u32, picks: Picks) {
    let end_tile = div_ceil(segment.start + segment.count, level.tile) + segment.index;
    workgroupBarrier();
    clear_tile();
    var passed = 0u;
    for (var batch = first_address / level.tile + segment.index; batch < end_tile; batch += THREADS) {
        let tile = batch + thread;
        var run = vec2(0u);
        if tile < end_tile {
            run = tile_bounds(level, segment, tile).x + vec2(run_offset(level, tile, cells.x), run_offset(level, tile, cells.y));
            run.x = max(run.x, first_address);
        }
        let position = passed + exclusive_sum(run.y - run.x);
        mark_run(picks, picks_before(picks, position), picks_before(picks, position + run.y - run.x), run.x - position);
        passed += latest_total();
        if picks_before(picks, passed) == picks.count {
            break;
        }
    }
    scan_tile();
}

// The address of pick number `index`, once the marks are scanned.
fn address_of(picks: Picks, index: u32) -> u32 {
    return pick(picks, index) + load(index + 1u);
}

// The same for this thread's stripe. The last pick fills the rest of the tile.
fn addresses_of(picks: Picks) -> array<u32, ITEMS> {
    var addresses: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        addresses[item] = address_of(picks, min(striped(item), picks.count - 1u));
    }
    return addresses;
}

fn tile_at(addresses: array<u32, ITEMS>) -> Tile {
    var tile: Tile;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let element = source_elements[addresses[item]];
        tile.keys[item] = element.x;
        tile.indices[item] = element.y;
    }
#ifdef READ_VALUES
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        tile.values[item] = source_values[addresses[item]];
    }
#endif
    return tile;
}
