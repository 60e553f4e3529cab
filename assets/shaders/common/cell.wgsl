// The cells of a hash grid.
#define_import_path bevy_gpu_sort::common::cell

struct Cells {
    // 1 on each axis that counts, and 0 on the one that a 2D grid ignores.
    axes: vec3<f32>,
    per_unit: f32,
    // A power of two, from 4 up.
    buckets: u32,
}

// Whatever lies farther out shares the outermost cells.
const OUTERMOST_CELL: f32 = 536870912.0;

// How far a step in y or z moves a row around the buckets, as a fraction of 2^32. No few steps come
// near a whole turn, so rows that are close in space share no bucket. `grid_spec.rs` tests that.
const ROW_STEPS: vec2<u32> = vec2(0x22ae2857u, 0x72e3f87du);
// That holds within any cube or square of cells for each of which there are this many buckets.
const BUCKETS_PER_CELL: f32 = 5.0;

// More would let fewer strangers pass for neighbours at a radius of one cell, and more at larger ones.
const SKETCH_STEPS_PER_CELL: f32 = 44.0;

// A position with a cell's side as the unit.
fn in_cells(cells: Cells, position: vec3<f32>) -> vec3<f32> {
    return clamp(position * cells.per_unit, vec3(-OUTERMOST_CELL), vec3(OUTERMOST_CELL)) * cells.axes;
}

fn cell_of(cells: Cells, position: vec3<f32>) -> vec3<i32> {
    return vec3<i32>(floor(in_cells(cells, position)));
}

// Cells that are next to each other in x are in consecutive buckets.
fn bucket_of(cells: Cells, cell: vec3<i32>) -> u32 {
    let bits = bitcast<vec3<u32>>(cell);
    let turn = bits.y * ROW_STEPS.x + bits.z * ROW_STEPS.y;
    return ((turn >> (32u - firstTrailingBit(cells.buckets))) + bits.x) & (cells.buckets - 1u);
}

// A rough position in one word: a byte for each axis, which wraps around every few cells.
fn sketch_of(cells: Cells, position: vec3<f32>) -> u32 {
    let bytes = vec3<u32>(fract(in_cells(cells, position) * (SKETCH_STEPS_PER_CELL / 256.0)) * 256.0) & vec3(255u);
    return bytes.x | (bytes.y << 8u) | (bytes.z << 16u);
}

// The word of a grid's table at which the points' sketches start. The buckets' starts come first.
fn first_sketch(cells: Cells) -> u32 {
    return cells.buckets + 4u;
}
