// Prefix sums across a workgroup. All threads call these functions together.
//
// No kernel may use subgroup reductions such as add, min or max; shuffles and atomics serve instead.
// NVIDIA's Vulkan driver 580 gives wrong results for reductions in some kernels and not in others.
#define_import_path bevy_gpu_sort::workgroup::scan

#import bevy_gpu_sort::workgroup::memory::{load, store}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, TILE, thread}
#ifdef SORT_SUBGROUPS
#import bevy_gpu_sort::workgroup::thread::{lane, lanes, subgroup}
#endif

#ifdef SORT_SUBGROUPS
const NARROWEST_SUBGROUP: u32 = 4u;
const WIDEST_SUBGROUP: u32 = 128u;
var<workgroup> subgroup_sums: array<u32, max(THREADS / NARROWEST_SUBGROUP, WIDEST_SUBGROUP)>;

// The sum of `value` over this lane and those before it.
fn sum_of_lanes(value: u32) -> u32 {
    var sum = value;
    for (var step = 0u; step < firstTrailingBit(WIDEST_SUBGROUP); step++) {
        let distance = 1u << step;
        if distance < lanes {
            sum += select(0u, subgroupShuffleUp(sum, distance), lane >= distance);
        }
    }
    return sum;
}

fn sum_of_earlier_threads(value: u32) -> u32 {
    let inclusive = sum_of_lanes(value);
    if lane == lanes - 1u {
        subgroup_sums[subgroup] = inclusive;
    }
    workgroupBarrier();
    var earlier = 0u;
    for (var first = 0u; first < THREADS / lanes; first += lanes) {
        earlier += select(0u, subgroup_sums[first + lane], first + lane < subgroup);
    }
    return subgroupShuffle(sum_of_lanes(earlier), lanes - 1u) + inclusive - value;
}
#else
const ROW: u32 = 16u;
const ROWS: u32 = THREADS / ROW;
// Each row of threads' values, followed by their sum.
var<workgroup> rows: array<array<u32, ROW + 1u>, ROWS>;

fn sum_of_earlier_threads(value: u32) -> u32 {
    let row = thread / ROW;
    rows[row][thread % ROW] = value;
    workgroupBarrier();
    if thread < ROWS {
        var sum = 0u;
        for (var column = 0u; column < ROW; column++) {
            let next = rows[thread][column];
            rows[thread][column] = sum;
            sum += next;
        }
        rows[thread][ROW] = sum;
    }
    workgroupBarrier();
    var earlier = rows[row][thread % ROW];
    for (var other = 0u; other < ROWS; other++) {
        earlier += select(0u, rows[other][ROW], other < row);
    }
    return earlier;
}
#endif

// Apple's compiler can move a load of a plain workgroup scalar ahead of a barrier, but not an atomic one.
var<workgroup> total: atomic<u32>;

// The sum of `value` over the threads before this one. Ends with a barrier.
fn exclusive_sum(value: u32) -> u32 {
    let earlier = sum_of_earlier_threads(value);
    if thread == THREADS - 1u {
        atomicStore(&total, earlier + value);
    }
    workgroupBarrier();
    return earlier;
}

// The sum over all threads in the latest `exclusive_sum`.
fn latest_total() -> u32 {
    return workgroupUniformLoad(&total);
}

// Turns the first `TILE` words of memory into their `TILE + 1` prefix sums. Ends with a barrier.
fn scan_tile() {
    var values: array<u32, ITEMS>;
    var sum = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        values[item] = load(thread * ITEMS + item);
        sum += values[item];
    }
    var earlier = sum_of_earlier_threads(sum);
    for (var item = 0u; item < ITEMS; item++) {
        store(thread * ITEMS + item, earlier);
        earlier += values[item];
    }
    if thread == THREADS - 1u {
        store(TILE, earlier);
    }
    workgroupBarrier();
}
