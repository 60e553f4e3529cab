// The points that a grid is built over.
#define_import_path bevy_gpu_sort::kernels::grid::points

#import bevy_gpu_sort::common::cell::Cells

const ELEMENT_WORDS: u32 = #{ELEMENT_WORDS}u;

struct Layout {
    cells: Cells,
    // Where the first point's position is, and where the alive list starts.
    position_word: u32,
    alive_word: u32,
    capacity: u32,
    first_word: u32,
}

@group(0) @binding(2) var<uniform> grid: Layout;
@group(0) @binding(3) var<storage, read> elements: array<u32>;

fn bucket_bits() -> u32 {
    return firstTrailingBit(grid.cells.buckets);
}

// The bits that the bucket leaves free hold the entry's leading ones. That changes no stable order,
// but keys that tie less sort faster.
fn sort_key(bucket: u32, entry: u32) -> u32 {
    return (bucket << (32u - bucket_bits())) | ((entry << (32u - bucket_bits())) >> bucket_bits());
}

fn bucket_in(key: u32) -> u32 {
    return key >> (32u - bucket_bits());
}

// The bits of a position. An index past the capacity gives NaN, which is nobody's neighbour.
fn position_of(index: u32) -> vec3<u32> {
    if index >= grid.capacity {
        return vec3(0x7fc00000u);
    }
    let word = grid.position_word + index * ELEMENT_WORDS;
#ifdef TWO_COORDINATES
    return vec3(elements[word], elements[word + 1u], 0u);
#else
    return vec3(elements[word], elements[word + 1u], elements[word + 2u]);
#endif
}
