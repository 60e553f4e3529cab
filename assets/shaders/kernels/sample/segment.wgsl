// The arithmetic of the sample sort's levels. docs/architecture.md shows how the kernels fit together.
//
// A level cuts segments into buckets. The first level has one segment, the input; the buckets of
// that level are the segments of the second. Tiles and buckets are numbered from where their
// segment starts in the output, which keeps segments apart without a prefix sum.
#define_import_path bevy_gpu_sort::kernels::sample::segment

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::request::element_count

struct Level {
    tile: u32,
    // The mean size of a bucket.
    bucket_size: u32,
    // A segment has up to 2 to this power of buckets.
    tree_depth: u32,
}

const FIRST: Level = Level(#{FIRST_TILE}u, #{FIRST_BUCKET_SIZE}u, #{FIRST_TREE_DEPTH}u);
// The first level again, if there is no second.
const LAST: Level = Level(#{LAST_TILE}u, #{LAST_BUCKET_SIZE}u, #{LAST_TREE_DEPTH}u);
// Up to this count, the first dispatch does all the work.
const SMALL_COUNT: u32 = #{SMALL_COUNT}u;
#ifdef SEGMENTED
// Segments up to this long are sorted by the workgroup in whose window of the input they start.
const WINDOW: u32 = #{WINDOW}u;
#endif

struct Segment {
    index: u32,
    start: u32,
    count: u32,
}

// A tile of a second-level segment, and where in the first level's output it begins.
struct TileJob {
    segment: Segment,
    first_address: u32,
}

fn whole_input() -> Segment {
    return Segment(0u, 0u, element_count());
}

fn bucket_count(level: Level, segment: Segment) -> u32 {
    return min(div_ceil(segment.count, level.bucket_size), 1u << level.tree_depth);
}

// How many segments the last level has. A segmented sort numbers its long segments by where they
// start, and leaves the numbers between them empty.
fn segment_count() -> u32 {
#ifdef SEGMENTED
    return div_ceil(element_count(), WINDOW);
#else
    return bucket_count(FIRST, whole_input());
#endif
}

// The numbers that belong to a segment when it is cut into parts of `size`: the first, and one
// past the last. There may be one to spare.
fn numbers_of(segment: Segment, size: u32) -> vec2<u32> {
    return vec2(segment.start / size, (segment.start + segment.count) / size + 1u) + segment.index;
}

fn first_bucket(level: Level, segment: Segment) -> u32 {
    return numbers_of(segment, level.bucket_size).x;
}

// Where a segment's tile starts and ends in its level's output.
fn tile_bounds(level: Level, segment: Segment, tile: u32) -> vec2<u32> {
    let aligned = (tile - segment.index) * level.tile;
    return clamp(vec2(aligned, aligned + level.tile), vec2(segment.start), vec2(segment.start + segment.count));
}

// The table has a row for each tile: where each bucket's run starts, then where the last one ends.
fn table_word(level: Level, tile: u32, bucket: u32) -> u32 {
    return (tile << level.tree_depth) + tile + bucket;
}
