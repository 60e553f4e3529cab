// Where a kernel puts the keys that it makes, a tile for each workgroup, for `compact.wgsl`.
#define_import_path bevy_gpu_sort::kernels::order::candidates

#import bevy_gpu_sort::workgroup::thread::{ITEMS, TILE, striped, thread}

// No float encodes to this.
const CULLED: u32 = 0u;

@group(0) @binding(20) var<storage, read_write> candidates: array<u32>;
@group(0) @binding(21) var<storage, read_write> tile_counts: array<u32>;

var<workgroup> kept: atomic<u32>;

fn submit(tile: u32, keys: array<u32, ITEMS>) {
    if thread == 0u {
        atomicStore(&kept, 0u);
    }
    workgroupBarrier();
    var count = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        candidates[tile * TILE + striped(item)] = keys[item];
        count += u32(keys[item] != CULLED);
    }
    atomicAdd(&kept, count);
    workgroupBarrier();
    if thread == 0u {
        tile_counts[tile] = atomicLoad(&kept);
    }
}
