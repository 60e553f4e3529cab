// The cells of a hash grid. `cell.rs` is the counterpart on the CPU.
#define_import_path bevy_gpu_sort::common::cell

struct Cells {
    // 1 on each axis that counts, and 0 on the one that a 2D grid ignores.
    axes: vec3<f32>,
    per_unit: f32,
    // A power of two.
    buckets: u32,
}

// Whatever lies farther out shares the outermost cells.
const OUTERMOST_CELL: f32 = 536870912.0;

fn cell_of(cells: Cells, position: vec3<f32>) -> vec3<i32> {
    let scaled = clamp(floor(position * cells.per_unit), vec3(-OUTERMOST_CELL), vec3(OUTERMOST_CELL));
    return vec3<i32>(scaled * cells.axes);
}

// Only the row is hashed, so cells that are next to each other in x are in consecutive buckets.
fn bucket_of(cells: Cells, cell: vec3<i32>) -> u32 {
    let bits = bitcast<vec3<u32>>(cell);
    let row = bits.y * 0x9e3779b1u + bits.z * 0x7feb352du;
    return ((((row ^ (row >> 15u)) * 0x85ebca6bu) >> 4u) + bits.x) & (cells.buckets - 1u);
}
