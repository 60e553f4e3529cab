// Grid, step 1: each point's bucket, to sort by.

#import bevy_gpu_sort::common::cell::{bucket_of, cell_of}
#import bevy_gpu_sort::common::key::is_finite
#import bevy_gpu_sort::kernels::grid::points::{grid, position_of, sort_key}
#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::THREADS

@group(0) @binding(4) var<storage, read> alive: array<u32>;
@group(0) @binding(5) var<storage, read_write> sort_keys: array<u32>;
@group(0) @binding(6) var<storage, read_write> order: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    for (var entry = id.x; entry < element_count(); entry += workgroups.x * THREADS) {
#ifdef ALIVE_LIST
        let index = alive[grid.alive_word + entry];
        order[entry] = index;
#else
        let index = entry;
#endif
        let position = bitcast<vec3<f32>>(position_of(index));
        // Points that are not finite are spread out, so that they slow down no one query.
        let bucket = select(index & (grid.cells.buckets - 1u), bucket_of(grid.cells, cell_of(grid.cells, position)), is_finite(position));
        sort_keys[entry] = sort_key(bucket, entry);
    }
}
