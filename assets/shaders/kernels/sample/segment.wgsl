// The arithmetic of the sample sort's levels. docs/architecture.md shows how the kernels fit together.
//
// A level cuts segments into leaves at splitters, and each leaf into cells of equal width. The first
// level has one segment, the input; its cells are the segments of any second level. Tiles, leaves and
// windows are numbered from where their segment starts in the output, which keeps segments apart
// without a prefix sum.
#define_import_path bevy_gpu_sort::kernels::sample::segment

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::request::element_count

struct Level {
    tile: u32,
    // The mean size of a leaf.
    leaf_size: u32,
    // A segment has up to 2 to this power of leaves.
    tree_depth: u32,
    cells_per_leaf: u32,
}

const FIRST: Level = Level(#{FIRST_TILE}u, #{FIRST_LEAF_SIZE}u, #{FIRST_TREE_DEPTH}u, #{FIRST_CELLS_PER_LEAF}u);
// The first level again, if there is no second.
const LAST: Level = Level(#{LAST_TILE}u, #{LAST_LEAF_SIZE}u, #{LAST_TREE_DEPTH}u, #{LAST_CELLS_PER_LEAF}u);
// A workgroup finishes about this many places of the output.
const WINDOW: u32 = #{WINDOW}u;
// A workgroup merges this many places of an overfull cell: a whole number of windows.
const MERGED: u32 = #{MERGED}u;
// Up to this count, the first dispatch does all the work.
const SMALL_COUNT: u32 = #{SMALL_COUNT}u;
// The last level has a segment number for every so many elements. A segmented sort numbers its long
// segments by where they start, and leaves the numbers between them empty.
const SEGMENT_SPACING: u32 = #{SEGMENT_SPACING}u;

struct Segment {
    index: u32,
    start: u32,
    count: u32,
}

// A tile of a segment, and for a second level, where in the first level's output it begins.
struct TileJob {
    segment: Segment,
    first_address: u32,
}

// What the tile and the window with one number belong to.
struct Job {
    tile: TileJob,
    window: Segment,
}

struct Jobs {
    // With the count here, the last kernels need one binding less.
    input_count: u32,
    items: array<Job>,
}

fn whole_input() -> Segment {
    return Segment(0u, 0u, element_count());
}

fn leaf_count(level: Level, segment: Segment) -> u32 {
    return min(div_ceil(segment.count, level.leaf_size), 1u << level.tree_depth);
}

fn cell_count(level: Level, segment: Segment) -> u32 {
    return leaf_count(level, segment) * level.cells_per_leaf;
}

// A segment has one more leaf number than leaves, for where the last leaf ends.
fn first_leaf(level: Level, segment: Segment) -> u32 {
    return segment.start / level.leaf_size + 2u * segment.index;
}

// The numbers that belong to a segment when it is cut into parts of `size`: the first, and one
// past the last. There may be one to spare.
fn numbers_of(segment: Segment, size: u32) -> vec2<u32> {
    return vec2(segment.start / size, (segment.start + segment.count) / size + 1u) + segment.index;
}

// How many such numbers all segments of the last level have.
fn number_count(input_count: u32, size: u32) -> u32 {
    return input_count / size + div_ceil(input_count, SEGMENT_SPACING);
}

// Where a segment's tile starts and ends in its level's output.
fn tile_bounds(level: Level, segment: Segment, tile: u32) -> vec2<u32> {
    let aligned = (tile - segment.index) * level.tile;
    return clamp(vec2(aligned, aligned + level.tile), vec2(segment.start), vec2(segment.start + segment.count));
}
