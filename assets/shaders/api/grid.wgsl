// Finds neighbours in a `Grid`. Bind it at the group that the shader def `GRID_BIND_GROUP` names.
//
//     var query = neighbours_begin(position, radius);
//     while neighbours_next(&query) { ... query.index ... query.distance_squared ... }
#define_import_path bevy_gpu_sort::api::grid

#import bevy_gpu_sort::common::cell::{Cells, OUTERMOST_CELL, bucket_of, cell_of}
#import bevy_gpu_sort::common::key::is_finite

const GROUP: u32 = #{GRID_BIND_GROUP}u;

@group(GROUP) @binding(0) var<uniform> cells: Cells;
@group(GROUP) @binding(1) var<storage, read> points: array<vec4<u32>>;
@group(GROUP) @binding(2) var<storage, read> starts: array<u32>;

// How many places the grid has. A point that is not finite has one too, and so has an entry of the
// alive list that is out of range, with a position of NaN.
fn grid_count() -> u32 {
    return starts[cells.buckets];
}

// The index of the point at `place` in cell order.
fn grid_index(place: u32) -> u32 {
    return points[place].w;
}

// Where that point was when the grid was built.
fn grid_position(place: u32) -> vec3<f32> {
    return bitcast<vec3<f32>>(points[place].xyz);
}

// Up to 32 consecutive places in one row of cells, with a bit for each that is near enough.
struct Hits {
    first: u32,
    near: u32,
    row: vec2<i32>,
}

// Threads that stopped at each hit would keep waiting for the one whose next is farthest.
const BATCH: u32 = 12u;

// The hits that were found last. FXC cannot store to an array within a struct, so a thread's queries
// share this one, and a query that another has overwritten finds its batch again.
var<private> batch: array<Hits, BATCH>;
var<private> latest_batch: u32;

// How far a search has come.
struct Cursor {
    // The (y, z) row of cells.
    row: vec2<i32>,
    // The places left in the row, and those from 0 on if its buckets wrap around.
    next: u32,
    end: u32,
    wrapped_end: u32,
}

struct NeighbourQuery {
    // The neighbour that `neighbours_next` found.
    index: u32,
    place: u32,
    position: vec3<f32>,
    distance_squared: f32,

    center: vec3<f32>,
    radius_squared: f32,
    reach: f32,
    // The cells around the center.
    low: vec3<i32>,
    high: vec3<i32>,
    scans_all: bool,
    // Where this query's batch starts and ends, its number, and how much of it has been handed out.
    batch_start: Cursor,
    cursor: Cursor,
    batch_number: u32,
    batch_size: u32,
    batch_used: u32,
    // What is left of the hits that were handed out last.
    hits: Hits,
}

// Starts a search for all points up to `radius` from `center`, which includes a point that is there.
fn neighbours_begin(center: vec3<f32>, radius: f32) -> NeighbourQuery {
    var query: NeighbourQuery;
    query.center = center;
    query.radius_squared = radius * radius;
    // Rounding may let in a point that is slightly farther than the radius.
    query.reach = min(radius, 1e38) * 1.00001 + 1e-18;
    query.low = cell_of(cells, center - query.reach);
    query.high = cell_of(cells, center + query.reach);
    query.cursor.row = query.low.yz - vec2(1, 0);

    let span = vec3<f32>(query.high - query.low + 1);
    // Covers NaN and negative radii, but not -0.0.
    let is_valid = is_finite(center) & ((bitcast<u32>(radius) <= 0x7f800000u) | (bitcast<u32>(radius) == 0x80000000u));
    query.scans_all = !is_valid | (2.0 * span.x * span.y * span.z > f32(grid_count()));
    query.cursor.end = select(0u, grid_count(), query.scans_all & is_valid);
    return query;
}

// The first and last cell in x that a sphere reaches in a row. Rounding only ever widens that.
fn reached_in_row(center: vec3<f32>, reach: f32, row: vec2<i32>) -> vec2<i32> {
    let scaled = clamp(center.yz * cells.per_unit, vec2(-OUTERMOST_CELL), vec2(OUTERMOST_CELL));
    let middle = vec2<f32>(row) + 0.5;
    let gap = max(abs(scaled - middle) - 0.501 - 1e-6 * abs(middle), vec2(0.0)) * cells.axes.yz;
    let radius = reach * cells.per_unit;
    let chord = (sqrt(max(radius * radius - dot(gap, gap), 0.0)) + 1e-3) / cells.per_unit;
    let along = vec3(select(reach, min(chord, reach), radius < 1e3), 0.0, 0.0);
    return vec2(cell_of(cells, center - along).x, cell_of(cells, center + along).x);
}

// Moves on to the next run of places, if there is one.
fn next_run(query: ptr<function, NeighbourQuery>) -> bool {
    if (*query).cursor.wrapped_end > 0u {
        (*query).cursor.next = 0u;
        (*query).cursor.end = (*query).cursor.wrapped_end;
        (*query).cursor.wrapped_end = 0u;
        return true;
    }
    if (*query).scans_all || all((*query).cursor.row == (*query).high.yz) {
        return false;
    }
    let row = (*query).cursor.row;
    (*query).cursor.row = select(row + vec2(1, 0), vec2((*query).low.y, row.y + 1), row.x == (*query).high.y);
    let reached = reached_in_row((*query).center, (*query).reach, (*query).cursor.row);
    let first = bucket_of(cells, vec3(reached.x, (*query).cursor.row));
    let end = first + u32(reached.y - reached.x) + 1u;
    (*query).cursor.next = starts[first];
    (*query).cursor.end = starts[min(end, cells.buckets)];
    if end > cells.buckets {
        (*query).cursor.wrapped_end = starts[end - cells.buckets];
    }
    return true;
}

fn distance_squared_to(position: vec3<f32>, center: vec3<f32>) -> f32 {
    let offset = position * cells.axes - center * cells.axes;
    return dot(offset, offset);
}

// A bit for each of `count` places from `first` on, which is set if its point is near enough.
fn near_bits(first: u32, count: u32, center: vec3<f32>, radius_squared: f32) -> u32 {
    var bits = 0u;
    // Four at a time, so that their loads overlap.
    for (var done = 0u; done < count; done += 4u) {
        let places = min(first + done + vec4(0u, 1u, 2u, 3u), vec4(first + count - 1u));
        let squares = vec4(
            distance_squared_to(grid_position(places.x), center),
            distance_squared_to(grid_position(places.y), center),
            distance_squared_to(grid_position(places.z), center),
            distance_squared_to(grid_position(places.w), center),
        );
        let near = select(vec4(0u), vec4(1u, 2u, 4u, 8u), squares <= vec4(radius_squared));
        bits |= (near.x | near.y | near.z | near.w) << done;
    }
    return bits & (0xffffffffu >> ((32u - count) % 32u));
}

fn find_batch(query: ptr<function, NeighbourQuery>) {
    var size = 0u;
    while size < BATCH && ((*query).cursor.next < (*query).cursor.end || next_run(query)) {
        let first = (*query).cursor.next;
        let count = min((*query).cursor.end - first, 32u);
        let near = near_bits(first, count, (*query).center, (*query).radius_squared);
        (*query).cursor.next += count;
        if near != 0u {
            batch[size] = Hits(first, near, (*query).cursor.row);
            size++;
        }
    }
    (*query).batch_size = size;
    latest_batch++;
    (*query).batch_number = latest_batch;
}

// Moves on to the next hits, if there are any.
fn next_hits(query: ptr<function, NeighbourQuery>) -> bool {
    if (*query).batch_used == (*query).batch_size {
        // Only a full batch can have left some behind.
        if (*query).batch_number != 0u && (*query).batch_size < BATCH {
            return false;
        }
        (*query).batch_start = (*query).cursor;
        (*query).batch_used = 0u;
    }
    if ((*query).batch_used == 0u) | ((*query).batch_number != latest_batch) {
        (*query).cursor = (*query).batch_start;
        find_batch(query);
    }
    let is_found = (*query).batch_size > 0u;
    if is_found {
        (*query).hits = batch[(*query).batch_used];
        (*query).batch_used++;
    }
    return is_found;
}

// Finds one more neighbour, or returns false. Each is found once, and the search may stop at any time.
fn neighbours_next(query: ptr<function, NeighbourQuery>) -> bool {
    var is_found = false;
    while !is_found && ((*query).hits.near != 0u || next_hits(query)) {
        let place = (*query).hits.first + firstTrailingBit((*query).hits.near);
        (*query).hits.near &= (*query).hits.near - 1u;
        let position = grid_position(place);
        // Another row may hash to the same buckets, and gets its own turn.
        let is_its_turn = (*query).scans_all | all(cell_of(cells, position).yz == (*query).hits.row);
        is_found = is_its_turn & is_finite(position);
        (*query).place = place;
        (*query).index = grid_index(place);
        (*query).position = position;
        (*query).distance_squared = distance_squared_to(position, (*query).center);
    }
    return is_found;
}
