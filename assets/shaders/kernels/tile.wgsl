// A thread's stripe of a tile of elements.
//
// With `SORT_TWO_WORDS`, the values are the low words of longer keys, and the sort yields indices.
#define_import_path bevy_gpu_sort::kernels::tile

#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::workgroup::sort::Elements
#import bevy_gpu_sort::workgroup::thread::{ITEMS, striped}

struct Tile {
    // As the caller wrote them.
    keys: array<u32, ITEMS>,
    // Only with `READ_VALUES`.
    values: array<u32, ITEMS>,
    // Where in the input each key was.
    indices: array<u32, ITEMS>,
}

fn low_word(value: u32) -> u32 {
#ifdef SORT_TWO_WORDS
    return value;
#else
    return 0u;
#endif
}

// What the caller's values become.
fn output_values(tile: Tile) -> array<u32, ITEMS> {
#ifdef SORT_TWO_WORDS
    return tile.indices;
#else ifdef READ_VALUES
    return tile.values;
#else
    return tile.indices;
#endif
}

// What orders a tile that was gathered from anywhere in the input.
fn gathered_elements(tile: Tile, count: u32, input_count: u32) -> Elements {
    var keys: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        keys[item] = ordered(tile.keys[item]);
    }
    return Elements(keys, tile.values, tile.indices, count, input_count);
}

// The same for consecutive elements, whose places in the tile tell them apart in fewer bits.
fn consecutive_elements(tile: Tile, count: u32) -> Elements {
    var elements = gathered_elements(tile, count, count);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        elements.ids[item] = striped(item);
    }
    return elements;
}
