// The shape of a workgroup, and each thread's place in it. An entry point calls `enter` first.
#define_import_path bevy_gpu_sort::workgroup::thread

const THREADS: u32 = #{SORT_THREADS}u;
// Elements that each thread holds in registers.
const ITEMS: u32 = #{SORT_ITEMS}u;
const TILE: u32 = THREADS * ITEMS;

struct Invocation {
#ifdef SORT_SUBGROUPS
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) width: u32,
#else
    @builtin(local_invocation_index) index: u32,
#endif
}

var<private> thread: u32;
#ifdef SORT_SUBGROUPS
var<private> subgroup: u32;
var<private> lane: u32;
var<private> lanes: u32;
#endif

fn enter(invocation: Invocation) {
#ifdef SORT_SUBGROUPS
    // Nothing promises how `local_invocation_index` maps to lanes, so threads are numbered by lane.
    subgroup = invocation.subgroup;
    lane = invocation.lane;
    lanes = invocation.width;
    thread = subgroup * lanes + lane;
#else
    thread = invocation.index;
#endif
}

// The place in a tile of this thread's `item`. Neighbouring threads hold neighbouring elements.
fn striped(item: u32) -> u32 {
    return item * THREADS + thread;
}

// Whether this thread has an `item` in a tile of `count` elements.
fn holds(item: u32, count: u32) -> bool {
    return (item < ITEMS) & (striped(item) < count);
}

// Some steps handle a tile in whole rows of one item for each thread, including whatever lies past
// its count. Without a test for each element, the compiler overlaps their accesses.
// This many rows are handled even if they are empty.
#ifdef SORT_SURE_ROWS
const SURE_ROWS: u32 = #{SORT_SURE_ROWS}u;
#else
const SURE_ROWS: u32 = ITEMS;
#endif

fn in_rows(item: u32, count: u32) -> bool {
    return (item < SURE_ROWS) | ((item < ITEMS) & (item * THREADS < count));
}

// The place after the last row that is handled.
fn end_of_rows(count: u32) -> u32 {
    return max((count + THREADS - 1u) / THREADS, SURE_ROWS) * THREADS;
}

// A thread's number in a dispatch that has as many rows of workgroups as the device's limit makes it need.
fn flat_index(id: vec3<u32>, workgroups: vec3<u32>) -> u32 {
    return id.y * workgroups.x * THREADS + id.x;
}
