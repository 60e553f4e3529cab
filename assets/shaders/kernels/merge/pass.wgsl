// Merge sort, step 2: joins pairs of sorted runs. Each workgroup makes one tile of the result.

#import bevy_gpu_sort::kernels::merge::runs::{Pair, load_pair, merge_runs, overtakes, store_pair}
#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::user::UserElement
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, holds, striped, thread}

@group(0) @binding(2) var<storage, read> keys: array<UserElement>;
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(4) var<storage, read_write> keys_out: array<UserElement>;
@group(0) @binding(5) var<storage, read_write> values_out: array<u32>;

// Half the threads search for each end of the tile.
const PROBES: u32 = THREADS / 2u;
const MAX_ROUNDS: u32 = 7u;

var<workgroup> votes: array<array<atomic<u32>, 2>, MAX_ROUNDS>;

// The merge path: for both ends of the tile, how many of the elements `before` it come from the left
// run. Probing many places at once takes far fewer trips to memory than a binary search.
fn taken_from_left(start: u32, middle: u32, end: u32, before: vec2<u32>) -> vec2<u32> {
    if thread < 2u * MAX_ROUNDS {
        atomicStore(&votes[thread / 2u][thread % 2u], 0u);
    }
    workgroupBarrier();
    var low = before - min(before, vec2(end - middle));
    var high = min(before, vec2(middle - start));
    let side = thread / PROBES;
    var round = 0u;
    for (var reach = params.run_length; reach > 0u; reach /= PROBES) {
        let step = (high - low + PROBES - 1u) / PROBES;
        let guess = low[side] + thread % PROBES * step[side];
        if guess < high[side] && !overtakes(keys[middle + before[side] - 1u - guess], keys[start + guess]) {
            atomicAdd(&votes[round][side], 1u);
        }
        workgroupBarrier();
        let too_few = vec2(atomicLoad(&votes[round][0]), atomicLoad(&votes[round][1]));
        high = min(high, low + too_few * step);
        low = select(low + (too_few - 1u) * step + 1u, low, too_few == vec2(0u));
        round++;
    }
    return low;
}

fn fetch(index: u32) -> Pair {
#ifdef WRITE_VALUES
    return Pair(keys[index], values[index]);
#else
    return Pair(keys[index], 0u);
#endif
}

fn merge_tile(first: u32, count: u32) {
    let start = first - first % (2u * params.run_length);
    let middle = min(start + params.run_length, element_count());
    let end = min(middle + params.run_length, element_count());
    let taken = taken_from_left(start, middle, end, vec2(first, first + count) - start);
    // A comparator that is no strict weak order may leave the two ends at odds.
    let from_left = min(taken.y - min(taken.x, taken.y), count);
    let left = start + taken.x;
    let right = middle + (first - start) - taken.x;

    var tile: array<Pair, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let place = min(striped(item), count - 1u);
        tile[item] = fetch(min(select(right + place - from_left, left + place, place < from_left), end - 1u));
    }
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        store_pair(striped(item), tile[item]);
    }
    workgroupBarrier();
    merge_runs(0u, from_left, count);
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let pair = load_pair(striped(item));
        keys_out[first + striped(item)] = pair.element;
#ifdef WRITE_VALUES
        values_out[first + striped(item)] = pair.value;
#endif
    }
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    enter(invocation);
    let count = element_count();
    for (var first = workgroup.x * TILE; first < count; first += workgroups.x * TILE) {
        merge_tile(first, min(count - first, TILE));
    }
}
