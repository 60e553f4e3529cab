// Ranked merge, step 2: an element's place is the sum of its ranks in all the sorted tiles.
//
// That is more work than a sample sort does, but for few tiles it takes less time than two more
// dispatches. Several threads share the searches of one element.

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::in_place::write_output
#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, enter, thread}

// The length of a sorted tile: a power of two.
const RUN: u32 = #{RUN}u;
// A workgroup places this many elements, and each thread searches `ITEMS` tiles for one of them.
const ELEMENTS: u32 = #{ELEMENTS}u;

@group(0) @binding(4) var<storage, read> ordered_keys: array<u32>;
@group(0) @binding(5) var<storage, read> pairs: array<vec2<u32>>;

var<workgroup> places: array<atomic<u32>, ELEMENTS>;

// How many elements of this thread's tiles come before the one at `index`.
fn count_before(index: u32) -> u32 {
    let key = ordered_keys[index];
    let first_run = thread / ELEMENTS * ITEMS;
    let last_run = div_ceil(element_count(), RUN) - 1u;
    // Earlier tiles win ties. The searches go in step, so that their loads overlap.
    var limits: array<u32, ITEMS>;
    var found: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        limits[item] = key + u32(first_run + item < index / RUN);
        found[item] = min(first_run + item, last_run) * RUN;
    }
    for (var depth = 0u; depth <= firstLeadingBit(RUN); depth++) {
        let step = max(RUN >> (depth + 1u), 1u);
        for (var item = 0u; item < ITEMS; item++) { // @unroll
            if ordered_keys[found[item] + step - 1u] < limits[item] {
                found[item] += step;
            }
        }
    }
    var count = 0u;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let run = first_run + item;
        // The limit of the last key wrapped around.
        let in_other = select(found[item] - run * RUN, RUN, limits[item] < key);
        count += select(0u, select(in_other, index % RUN, run == index / RUN), run <= last_run);
    }
    return count;
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    if workgroup.x * ELEMENTS >= element_count() {
        return;
    }
    let index = min(workgroup.x * ELEMENTS + thread % ELEMENTS, element_count() - 1u);
    let pair = pairs[index];
    if thread < ELEMENTS {
        atomicStore(&places[thread], 0u);
    }
    workgroupBarrier();
    atomicAdd(&places[thread % ELEMENTS], count_before(index));
    workgroupBarrier();
    if thread < ELEMENTS && workgroup.x * ELEMENTS + thread == index {
        write_output(atomicLoad(&places[thread]), pair.x, pair.y);
    }
}
