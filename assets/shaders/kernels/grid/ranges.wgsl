// Grid, step 3: copies the points into cell order, and finds where each bucket starts.

#import bevy_gpu_sort::common::cell::{first_sketch, sketch_of}
#import bevy_gpu_sort::kernels::grid::points::{ELEMENT_UNITS, bucket_in, elements, grid, position_of}
#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, enter, thread}

@group(0) @binding(4) var<storage, read> sort_keys: array<u32>;
@group(0) @binding(5) var<storage, read> order: array<u32>;
// The bits of a position, and an index.
@group(0) @binding(6) var<storage, read_write> points: array<vec4<u32>>;
// Where each bucket starts, then the count, then each point's sketch.
@group(0) @binding(7) var<storage, read_write> table: array<u32>;
#ifdef WIDE_UNITS
@group(0) @binding(8) var<storage, read_write> gathered: array<vec4<u32>>;
#else
@group(0) @binding(8) var<storage, read_write> gathered: array<u32>;
#endif

// The buckets of a tile's places, of which each thread has one.
var<workgroup> tile_buckets: array<u32, THREADS>;

fn places_before(bucket: u32) -> u32 {
    var places = 0u;
    for (var step = THREADS / 2u; step > 0u; step /= 2u) {
        places += select(0u, step, tile_buckets[places + step - 1u] < bucket);
    }
    return places + u32(tile_buckets[places] < bucket);
}

// A tile of places starts every bucket after the one before it, up to its own last. Mostly those
// are about as many as its places, but a gap may be any number, so all threads share them.
fn write_starts(first: u32, end: u32, count: u32) {
    workgroupBarrier();
    let key = sort_keys[min(first + thread, max(end, 1u) - 1u)];
    tile_buckets[thread] = select(grid.cells.buckets, bucket_in(key), first + thread < end);
    workgroupBarrier();
    let first_bucket = select(bucket_in(sort_keys[max(first, 1u) - 1u]) + 1u, 0u, first == 0u);
    let end_bucket = select(tile_buckets[THREADS - 1u], grid.cells.buckets, end == count) + 1u;
    for (var bucket = first_bucket + thread; bucket < end_bucket; bucket += THREADS) {
        table[bucket] = first + places_before(bucket);
    }
}

fn write_tile(first: u32, count: u32) {
    let end = min(first + THREADS, count);
    let place = first + thread;
    let index = order[min(place, max(end, 1u) - 1u)];
    let position = position_of(index);
    // While the position is on its way.
    write_starts(first, end, count);
    if place < end {
        points[place] = vec4(position, index);
        table[first_sketch(grid.cells) + place] = sketch_of(grid.cells, bitcast<vec3<f32>>(position));
    }
#ifdef GATHER
    for (var unit = first * ELEMENT_UNITS + thread; unit < end * ELEMENT_UNITS; unit += THREADS) {
        let index = min(order[unit / ELEMENT_UNITS], grid.capacity - 1u);
        gathered[unit] = elements[grid.first_unit + index * ELEMENT_UNITS + unit % ELEMENT_UNITS];
    }
#endif
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let count = element_count();
    for (var first = workgroup.x * THREADS; first < max(count, 1u); first += workgroups.x * THREADS) {
        write_tile(first, count);
    }
}
