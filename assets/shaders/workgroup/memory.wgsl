// One array of workgroup memory, which the phases of a kernel use in turn.
// It starts with arbitrary contents.
#define_import_path bevy_gpu_sort::workgroup::memory

#import bevy_gpu_sort::workgroup::thread::{ITEMS, TILE, striped}

const WORDS: u32 = #{MEMORY_WORDS}u;

var<workgroup> words: array<atomic<u32>, WORDS>;

fn address(word: u32) -> u32 {
#ifdef PADDED
    // Skipping a word in 32 sends strides of a power of two to different banks.
    return word + (word >> 5u);
#else
    return word;
#endif
}

fn load(word: u32) -> u32 {
    return atomicLoad(&words[address(word)]);
}

fn store(word: u32, value: u32) {
    atomicStore(&words[address(word)], value);
}

fn fetch_add(word: u32, value: u32) -> u32 {
    return atomicAdd(&words[address(word)], value);
}

fn set_bits(word: u32, bits: u32) {
    atomicOr(&words[address(word)], bits);
}

fn lower(word: u32, value: u32) {
    atomicMin(&words[address(word)], value);
}

fn raise(word: u32, value: u32) {
    atomicMax(&words[address(word)], value);
}

// Pairs take two tiles of words, one for each half.
fn load_pair(place: u32) -> vec2<u32> {
    return vec2(load(place), load(TILE + place));
}

fn store_pair(place: u32, pair: vec2<u32>) {
    store(place, pair.x);
    store(TILE + place, pair.y);
}

fn clear_tile() {
    for (var item = 0u; item < ITEMS; item++) {
        store(striped(item), 0u);
    }
}
