// The points that a grid is built over.
#define_import_path bevy_gpu_sort::kernels::grid::points

#import bevy_gpu_sort::common::cell::Cells

// Elements are read in units of four words if their layout allows, and otherwise of one.
const ELEMENT_UNITS: u32 = #{ELEMENT_UNITS}u;
const COORDINATES: u32 = #{COORDINATES}u;

struct Layout {
    cells: Cells,
    // Where the first element and its position are.
    first_unit: u32,
    position_unit: u32,
    // Where the alive list starts.
    alive_word: u32,
    capacity: u32,
}

@group(0) @binding(2) var<uniform> grid: Layout;
#ifdef WIDE_UNITS
@group(0) @binding(3) var<storage, read> elements: array<vec4<u32>>;
#else
@group(0) @binding(3) var<storage, read> elements: array<u32>;
#endif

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
    let unit = grid.position_unit + min(index, grid.capacity - 1u) * ELEMENT_UNITS;
#ifdef WIDE_UNITS
    var position = elements[unit].xyz;
#else
    var position = vec3(elements[unit], elements[unit + 1u], elements[unit + COORDINATES - 1u]);
#endif
    position.z = select(0u, position.z, COORDINATES == 3u);
    return select(vec3(0x7fc00000u), position, index < grid.capacity);
}
