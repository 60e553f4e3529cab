// Prefix sums over many tiles, in two dispatches with a workgroup for each tile.
#define_import_path bevy_gpu_sort::kernels::order::tiles

#import bevy_gpu_sort::workgroup::scan::scan_tile
#import bevy_gpu_sort::workgroup::thread::{THREADS, thread}

@group(0) @binding(21) var<storage, read_write> tile_counts: array<u32>;

var<workgroup> sum: atomic<u32>;

fn clear_sum() {
    if thread == 0u {
        atomicStore(&sum, 0u);
    }
}

// For the first dispatch. `count` is this thread's share.
fn count_tile(tile: u32, count: u32) {
    clear_sum();
    workgroupBarrier();
    atomicAdd(&sum, count);
    workgroupBarrier();
    if thread == 0u {
        tile_counts[tile] = atomicLoad(&sum);
    }
}

// For the second. It does `scan_tile`, and returns the count of all earlier tiles.
fn scan_after_earlier_tiles(tile: u32) -> u32 {
    clear_sum();
    var earlier = 0u;
    for (var other = thread; other < tile; other += THREADS) {
        earlier += tile_counts[other];
    }
    workgroupBarrier();
    atomicAdd(&sum, earlier);
    scan_tile();
    return atomicLoad(&sum);
}
