// Grid, step 3: copies the points into cell order, and finds where each bucket starts.

#import bevy_gpu_sort::kernels::grid::points::{ELEMENT_WORDS, bucket_in, elements, grid, position_of}
#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}

@group(0) @binding(4) var<storage, read> sort_keys: array<u32>;
@group(0) @binding(5) var<storage, read> order: array<u32>;
// The bits of a position, and an index.
@group(0) @binding(6) var<storage, read_write> points: array<vec4<u32>>;
// One for each bucket, then the count.
@group(0) @binding(7) var<storage, read_write> starts: array<u32>;
@group(0) @binding(8) var<storage, read_write> gathered: array<u32>;

// The buckets of a tile's places.
var<workgroup> tile_buckets: array<u32, TILE>;

fn places_before(bucket: u32) -> u32 {
    var places = 0u;
    for (var step = TILE / 2u; step > 0u; step /= 2u) {
        places += select(0u, step, tile_buckets[places + step - 1u] < bucket);
    }
    return places + u32(tile_buckets[places] < bucket);
}

// A tile of places starts every bucket after the one before it, up to its own last. Mostly those
// are about as many as its places, but a gap may be any number, so all threads share them.
fn write_starts(first: u32, end: u32, count: u32) {
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let place = first + striped(item);
        tile_buckets[striped(item)] = select(grid.cells.buckets, bucket_in(sort_keys[min(place, max(end, 1u) - 1u)]), place < end);
    }
    workgroupBarrier();
    let first_bucket = select(bucket_in(sort_keys[max(first, 1u) - 1u]) + 1u, 0u, first == 0u);
    let end_bucket = select(tile_buckets[TILE - 1u], grid.cells.buckets, end == count) + 1u;
    for (var bucket = first_bucket + thread; bucket < end_bucket; bucket += THREADS) {
        starts[bucket] = first + places_before(bucket);
    }
}

fn write_points(first: u32, end: u32) {
    var own: array<vec4<u32>, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let index = order[min(first + striped(item), max(end, 1u) - 1u)];
        own[item] = vec4(position_of(index), index);
    }
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        if first + striped(item) < end {
            points[first + striped(item)] = own[item];
        }
    }
#ifdef GATHER
    for (var word = first * ELEMENT_WORDS + thread; word < end * ELEMENT_WORDS; word += THREADS) {
        let index = min(order[word / ELEMENT_WORDS], grid.capacity - 1u);
        gathered[word] = elements[grid.first_word + index * ELEMENT_WORDS + word % ELEMENT_WORDS];
    }
#endif
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let count = element_count();
    for (var first = workgroup.x * TILE; first < max(count, 1u); first += workgroups.x * TILE) {
        let end = min(first + TILE, count);
        write_points(first, end);
        write_starts(first, end, count);
    }
}
