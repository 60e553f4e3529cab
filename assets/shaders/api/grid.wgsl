// Finds neighbours in a `Grid`. Bind it at the group that the shader def `GRID_BIND_GROUP` names.
//
//     var query = neighbours_begin(position, radius);
//     while neighbours_next(&query) { ... query.index ... query.distance_squared ... }
#define_import_path bevy_gpu_sort::api::grid

#import bevy_gpu_sort::common::cell::{BUCKETS_PER_CELL, Cells, SKETCH_STEPS_PER_CELL, bucket_of, cell_of, first_sketch, in_cells, sketch_of}
#import bevy_gpu_sort::common::key::is_finite

const GROUP: u32 = #{GRID_BIND_GROUP}u;

@group(GROUP) @binding(0) var<uniform> cells: Cells;
@group(GROUP) @binding(1) var<storage, read> points: array<vec4<u32>>;
// Where each bucket starts, then the count, then each point's sketch.
@group(GROUP) @binding(2) var<storage, read> table: array<vec4<u32>>;

fn start_of(bucket: u32) -> u32 {
    return table[bucket / 4u][bucket % 4u];
}

// How many places the grid has. A point that is not finite has one too, and so has an entry of the
// alive list that is out of range, with a position of NaN.
fn grid_count() -> u32 {
    return start_of(cells.buckets);
}

// The index of the point at `place` in cell order.
fn grid_index(place: u32) -> u32 {
    return points[place].w;
}

// Where that point was when the grid was built.
fn grid_position(place: u32) -> vec3<f32> {
    return bitcast<vec3<f32>>(points[place].xyz);
}

// How far a search has come, and what it needs to go on. Lengths are in cells.
struct Rows {
    center: vec3<f32>,
    reach_squared: f32,
    // The cells around the center, and the (y, z) row of them that is being searched.
    low: vec3<i32>,
    high: vec3<i32>,
    row: vec2<i32>,
    // The places left in the row, and those from 0 on if its buckets wrap around.
    next: u32,
    end: u32,
    wrapped_end: u32,
}

// What a neighbour must lie in.
struct Sphere {
    // With 0 on an axis that does not count.
    center: vec3<f32>,
    radius_squared: f32,
    // The center's sketch, and a squared distance from it that no neighbour's sketch reaches.
    sketch: u32,
    sketch_limit: i32,
}

const STACK: u32 = 10u;

struct NeighbourQuery {
    // The neighbour that `neighbours_next` found.
    index: u32,
    place: u32,
    position: vec3<f32>,
    distance_squared: f32,

    sphere: Sphere,
    rows: Rows,
    // Neighbours are found many at a time, or threads would keep waiting for the one whose next is farthest.
    // Each entry is a place, and a bit for each of the 32 from there on that has yet to be handed out.
    // It is a stack whose entries all move, since a varying index would take it out of the registers.
    found: array<vec2<u32>, STACK>,
    // The calls until the stack could be empty.
    calls_left: u32,
}

// Starts a search for all points up to `radius` from `center`, which includes a point that is there.
fn neighbours_begin(center: vec3<f32>, radius: f32) -> NeighbourQuery {
    // Rounding may let in a point that is slightly farther than the radius, the more so far from the origin.
    let reach = min(radius, 1e38) * 1.00001 + 1e-18;
    let middle = in_cells(cells, center);
    let reach_in_cells = min(reach * cells.per_unit, 1e15) + 1e-3 + 1e-6 * greatest(abs(middle));
    // Two sketches are off by less than a step in x, and by less than two in y and z, which x may borrow from.
    let steps = min(reach_in_cells * SKETCH_STEPS_PER_CELL + 3.0, 256.0);

    let low = cell_of(cells, center - reach);
    let high = cell_of(cells, center + reach);
    let sides = max(greatest(vec3<f32>(high - low + 1)) * cells.axes, vec3(1.0));
    // Covers NaN and negative radii, but not -0.0.
    let is_valid = is_finite(center) & ((bitcast<u32>(radius) <= 0x7f800000u) | (bitcast<u32>(radius) == 0x80000000u));
    let has_rows = is_valid & (BUCKETS_PER_CELL * sides.x * sides.y * sides.z <= f32(min(grid_count(), cells.buckets)));
    // Without rows, all places are one run.
    let row = select(high.yz, low.yz - vec2(1, 0), has_rows);
    let end = select(0u, grid_count(), is_valid & !has_rows);

    var query: NeighbourQuery;
    query.sphere = Sphere(center * cells.axes, radius * radius, sketch_of(cells, center), i32(steps * steps) + 2);
    query.rows = Rows(middle, reach_in_cells * reach_in_cells, low, high, row, 0u, end, 0u);
    return query;
}

fn greatest(values: vec3<f32>) -> f32 {
    return max(values.x, max(values.y, values.z));
}

// Moves on to the next run of places, if there is one: those of the cells that the sphere reaches in a row.
fn next_run(query: ptr<function, NeighbourQuery>) -> bool {
    let rows = (*query).rows;
    if rows.wrapped_end > 0u {
        (*query).rows.next = 0u;
        (*query).rows.end = rows.wrapped_end;
        (*query).rows.wrapped_end = 0u;
        return true;
    }
    if all(rows.row == rows.high.yz) {
        return false;
    }
    let row = select(rows.row + vec2(1, 0), vec2(rows.low.y, rows.row.y + 1), rows.row.x == rows.high.y);
    let gap = max(abs(rows.center.yz - vec2<f32>(row) - 0.5) - 0.5, vec2(0.0));
    let chord_squared = rows.reach_squared - dot(gap, gap);
    let chord = sqrt(max(chord_squared, 0.0));
    let low = max(i32(floor(rows.center.x - chord)), rows.low.x);
    let high = min(i32(floor(rows.center.x + chord)), rows.high.x);
    let first = bucket_of(cells, vec3(low, row));
    let end = first + select(0u, u32(high - low) + 1u, chord_squared >= 0.0);
    (*query).rows.row = row;
    (*query).rows.next = start_of(first);
    (*query).rows.end = start_of(min(end, cells.buckets));
    if end > cells.buckets {
        (*query).rows.wrapped_end = start_of(end - cells.buckets);
    }
    return true;
}

// A bit for each of four sketches that may be in the sphere. Bytes that wrap around only seem nearer.
fn sketched_bits(sphere: Sphere, sketches: vec4<u32>) -> u32 {
    let offsets = sketches - sphere.sketch;
    let squares = vec4(
        dot4I8Packed(offsets.x, offsets.x),
        dot4I8Packed(offsets.y, offsets.y),
        dot4I8Packed(offsets.z, offsets.z),
        dot4I8Packed(offsets.w, offsets.w),
    );
    let bits = select(vec4(0u), vec4(1u, 2u, 4u, 8u), squares < vec4(sphere.sketch_limit));
    return bits.x | bits.y | bits.z | bits.w;
}

fn distance_squared_to(sphere: Sphere, position: vec3<f32>) -> f32 {
    let offset = position * cells.axes - sphere.center;
    return dot(offset, offset);
}

fn is_outside(sphere: Sphere, place: u32) -> bool {
    let position = grid_position(place);
    return !((distance_squared_to(sphere, position) <= sphere.radius_squared) & is_finite(position));
}

// A bit for each of `count` places from `first` on, a multiple of 4, whose point is in the sphere. The
// `skipped` places are left out. Each loop takes several at a time, so that their loads overlap.
fn near_bits(sphere: Sphere, first: u32, skipped: u32, count: u32) -> u32 {
    var bits = 0u;
    let sketches = first_sketch(cells) + first;
    for (var done = 0u; done < count; done += 16u) {
        let fours = (sketches + min(done + vec4(0u, 4u, 8u, 12u), vec4(count - 1u))) / 4u;
        let near = vec4(
            sketched_bits(sphere, table[fours.x]),
            sketched_bits(sphere, table[fours.y]),
            sketched_bits(sphere, table[fours.z]),
            sketched_bits(sphere, table[fours.w]),
        ) << vec4(0u, 4u, 8u, 12u);
        bits |= (near.x | near.y | near.z | near.w) << done;
    }
    bits &= (0xffffffffu << skipped) & (0xffffffffu >> ((32u - count) % 32u));

    var unchecked = bits;
    while unchecked != 0u {
        let one = firstTrailingBit(unchecked);
        unchecked &= unchecked - 1u;
        let other = select(one, firstTrailingBit(unchecked), unchecked != 0u);
        unchecked &= unchecked - 1u;
        bits &= ~((u32(is_outside(sphere, first + one)) << one) | (u32(is_outside(sphere, first + other)) << other));
    }
    return bits;
}

fn fill_stack(query: ptr<function, NeighbourQuery>) {
    while (*query).found[STACK - 1u].y == 0u && ((*query).rows.next < (*query).rows.end || next_run(query)) {
        let skipped = (*query).rows.next % 4u;
        let first = (*query).rows.next - skipped;
        let count = min((*query).rows.end - first, 32u);
        let near = near_bits((*query).sphere, first, skipped, count);
        (*query).rows.next = first + count;
        if near != 0u {
            let old = (*query).found;
            (*query).found = array(vec2(first, near), old[0], old[1], old[2], old[3], old[4], old[5], old[6], old[7], old[8]);
        }
    }
}

// Finds one more neighbour, or returns false. Each is found once, and the search may stop at any time.
fn neighbours_next(query: ptr<function, NeighbourQuery>) -> bool {
    // Threads that run together fill their stacks in the same call, and not each when its own runs out.
    if (*query).calls_left == 0u {
        fill_stack(query);
        (*query).calls_left = STACK;
    }
    (*query).calls_left--;
    let is_found = (*query).found[0].y != 0u;
    if is_found {
        let old = (*query).found;
        let place = old[0].x + firstTrailingBit(old[0].y);
        (*query).found[0].y &= old[0].y - 1u;
        if (*query).found[0].y == 0u {
            (*query).found = array(old[1], old[2], old[3], old[4], old[5], old[6], old[7], old[8], old[9], vec2(0u));
        }
        (*query).place = place;
        (*query).index = grid_index(place);
        (*query).position = grid_position(place);
        (*query).distance_squared = distance_squared_to((*query).sphere, (*query).position);
    }
    return is_found;
}
