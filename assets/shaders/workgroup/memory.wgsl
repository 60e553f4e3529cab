// One array of workgroup memory, which the phases of a kernel use in turn.
// It starts with arbitrary contents.
//
// It is a word for each element and no more, since its size limits how many workgroups run at once.
#define_import_path bevy_gpu_sort::workgroup::memory

#import bevy_gpu_sort::workgroup::thread::{ITEMS, in_rows, striped}

const PLACES: u32 = #{SORT_MEMORY_WORDS}u;

#ifdef SORT_PADDED
// Skipping a word in 32 sends strides of a power of two to different banks.
const WORDS: u32 = PLACES + PLACES / 32u;
#else
const WORDS: u32 = PLACES;
#endif

var<workgroup> words: array<atomic<u32>, WORDS>;

fn address(place: u32) -> u32 {
#ifdef SORT_PADDED
    return place + place / 32u;
#else
    return place;
#endif
}

fn load(place: u32) -> u32 {
    return atomicLoad(&words[address(place)]);
}

fn store(place: u32, value: u32) {
    atomicStore(&words[address(place)], value);
}

fn fetch_add(place: u32, value: u32) -> u32 {
    return atomicAdd(&words[address(place)], value);
}

fn set_bits(place: u32, bits: u32) {
    atomicOr(&words[address(place)], bits);
}

fn clear_tile() {
    for (var item = 0u; item < ITEMS; item++) {
        store(striped(item), 0u);
    }
}

// Moves each value in the rows of `count` to its place, and returns this thread's stripe of the
// result. Starts with a barrier.
fn regroup(values: array<u32, ITEMS>, places: array<u32, ITEMS>, count: u32) -> array<u32, ITEMS> {
    workgroupBarrier();
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        store(places[item], values[item]);
    }
    workgroupBarrier();
    var regrouped: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        regrouped[item] = load(striped(item));
    }
    return regrouped;
}
