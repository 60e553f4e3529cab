// Grid, step 3: copies the points into cell order, and finds where each bucket starts.

#import bevy_gpu_sort::kernels::grid::points::{ELEMENT_WORDS, elements, grid, position_of}
#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped, thread}

@group(0) @binding(4) var<storage, read> sort_keys: array<u32>;
@group(0) @binding(5) var<storage, read> order: array<u32>;
// The bits of a position, and an index.
@group(0) @binding(6) var<storage, read_write> points: array<vec4<u32>>;
// One for each bucket, then the count.
@group(0) @binding(7) var<storage, read_write> starts: array<u32>;
@group(0) @binding(8) var<storage, read_write> gathered: array<u32>;

fn first_at_least(bucket: u32, low: u32, high: u32) -> u32 {
    var range = vec2(low, high);
    while range.x < range.y {
        let middle = range.x + (range.y - range.x) / 2u;
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), sort_keys[middle] < bucket);
    }
    return range.x;
}

// A tile of places starts every bucket after the one before it, up to its own last. Mostly those
// are about as many as its places, but a gap may be any number, so all threads share them.
fn write_starts(first: u32, end: u32, count: u32) {
    let first_bucket = select(sort_keys[max(first, 1u) - 1u] + 1u, 0u, first == 0u);
    let end_bucket = select(sort_keys[max(end, 1u) - 1u], grid.cells.buckets, end == count) + 1u;
    for (var bucket = first_bucket + thread; bucket < end_bucket; bucket += THREADS) {
        starts[bucket] = first_at_least(bucket, first, end);
    }
}

fn write_points(first: u32, end: u32) {
    var own: array<vec4<u32>, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // unrolled
        let index = order[min(first + striped(item), max(end, 1u) - 1u)];
        own[item] = vec4(position_of(index), index);
    }
    for (var item = 0u; item < ITEMS; item++) { // unrolled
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
