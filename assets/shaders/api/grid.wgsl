// Finds neighbours in a `Grid`. Bind it at the group that the shader def `GRID_BIND_GROUP` names.
//
//     var query = neighbours_begin(position, radius);
//     while neighbours_next(&query) { ... query.index ... query.distance_squared ... }
#define_import_path bevy_gpu_sort::api::grid

#import bevy_gpu_sort::common::cell::{Cells, bucket_of, cell_of}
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

// Threads that stopped at each neighbour would keep waiting for the one whose next is farthest.
const BATCH: u32 = 32u;

// The places of the neighbours that were found last. FXC cannot store to an array within a struct, so
// a thread's queries share this one, and a query that another has overwritten finds its batch again.
var<private> batch: array<u32, BATCH>;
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
}

// Starts a search for all points up to `radius` from `center`, which includes a point that is there.
fn neighbours_begin(center: vec3<f32>, radius: f32) -> NeighbourQuery {
    var query: NeighbourQuery;
    query.center = center;
    query.radius_squared = radius * radius;
    // Rounding may let in a point that is slightly farther than the radius.
    let reach = min(radius, 1e38) * 1.00001 + 1e-18;
    query.low = cell_of(cells, center - reach);
    query.high = cell_of(cells, center + reach);
    query.cursor.row = query.low.yz - vec2(1, 0);

    let span = vec3<f32>(query.high - query.low + 1);
    // Covers NaN and negative radii, but not -0.0.
    let is_valid = is_finite(center) & ((bitcast<u32>(radius) <= 0x7f800000u) | (bitcast<u32>(radius) == 0x80000000u));
    query.scans_all = !is_valid | (2.0 * span.x * span.y * span.z > f32(grid_count()));
    query.cursor.end = select(0u, grid_count(), query.scans_all & is_valid);
    return query;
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
    let first = bucket_of(cells, vec3((*query).low.x, (*query).cursor.row));
    let end = first + u32((*query).high.x - (*query).low.x) + 1u;
    (*query).cursor.next = starts[first];
    (*query).cursor.end = starts[min(end, cells.buckets)];
    if end > cells.buckets {
        (*query).cursor.wrapped_end = starts[end - cells.buckets];
    }
    return true;
}

fn distance_squared_to(position: vec3<f32>, center: vec3<f32>) -> f32 {
    let offset = (position - center) * cells.axes;
    return dot(offset, offset);
}

fn find_batch(query: ptr<function, NeighbourQuery>) {
    var size = 0u;
    while size < BATCH && ((*query).cursor.next < (*query).cursor.end || next_run(query)) {
        for (; size < BATCH && (*query).cursor.next < (*query).cursor.end; (*query).cursor.next++) {
            let position = grid_position((*query).cursor.next);
            let is_near = distance_squared_to(position, (*query).center) <= (*query).radius_squared;
            // Another row may hash to the same buckets, and gets its own turn.
            let is_its_turn = (*query).scans_all | all(cell_of(cells, position).yz == (*query).cursor.row);
            if is_near & is_its_turn & is_finite(position) {
                batch[size] = (*query).cursor.next;
                size++;
            }
        }
    }
    (*query).batch_size = size;
    latest_batch++;
    (*query).batch_number = latest_batch;
}

// Finds one more neighbour, or returns false. Each is found once, and the search may stop at any time.
fn neighbours_next(query: ptr<function, NeighbourQuery>) -> bool {
    if (*query).batch_used == (*query).batch_size {
        (*query).batch_start = (*query).cursor;
        (*query).batch_used = 0u;
    }
    if ((*query).batch_used == 0u) | ((*query).batch_number != latest_batch) {
        (*query).cursor = (*query).batch_start;
        find_batch(query);
    }
    let is_found = (*query).batch_size > 0u;
    if is_found {
        let place = batch[(*query).batch_used];
        (*query).batch_used++;
        (*query).place = place;
        (*query).index = grid_index(place);
        (*query).position = grid_position(place);
        (*query).distance_squared = distance_squared_to((*query).position, (*query).center);
    }
    return is_found;
}
