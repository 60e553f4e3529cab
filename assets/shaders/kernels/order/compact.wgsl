// Drops culled candidates. The rest keep their order, so that ties fall the same way every frame.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::kernels::order::tiles::scan_after_earlier_tiles
#import bevy_gpu_sort::workgroup::memory::{load, store}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}

@group(0) @binding(0) var<storage, read> candidates: array<u32>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> ids: array<u32>;
// Arguments for drawing a quad for each element. The second word is the count.
@group(0) @binding(4) var<storage, read_write> draw_args: vec2<u32>;
#ifdef PRESORTED
@group(0) @binding(5) var<storage, read> presorted_ids: array<u32>;
@group(0) @binding(6) var<storage, read> presorted_args: vec2<u32>;
#endif

fn id_of(candidate: u32) -> u32 {
#ifdef PRESORTED
    if candidate < presorted_args.y {
        return presorted_ids[candidate];
    }
#endif
    return candidate;
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    var tile: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        tile[item] = candidates[workgroup.x * TILE + striped(item)];
    }
    for (var item = 0u; item < ITEMS; item++) {
        store(striped(item), u32(tile[item] != CULLED));
    }
    let start = scan_after_earlier_tiles(workgroup.x);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        if tile[item] != CULLED {
            let place = start + load(striped(item));
            keys[place] = tile[item];
            ids[place] = id_of(workgroup.x * TILE + striped(item));
        }
    }
    if thread == 0u && workgroup.x == workgroups.x - 1u {
        draw_args = vec2(6u, start + load(TILE));
    }
}
