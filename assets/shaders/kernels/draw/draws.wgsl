// Writes the indirect draw of each part of the lanes that draw one order.

#import bevy_gpu_sort::common::key::comes_before
#import bevy_gpu_sort::kernels::draw::order::{order_args, ranks_of}
#import bevy_gpu_sort::kernels::draw::types::{Draw, Geometry, Lanes, NONE, draw_args}
#import bevy_gpu_sort::workgroup::thread::THREADS

@group(0) @binding(0) var<storage, read> lanes: Lanes;
@group(0) @binding(1) var<storage, read> cuts: array<vec2<u32>>;
@group(0) @binding(2) var<storage, read_write> draws: array<Draw>;
// For mixed lanes, each element's first triangle.
@group(0) @binding(7) var<storage, read> offsets: array<u32>;

// How a range of elements becomes a draw. Otherwise they are instances.
const VERTICES: u32 = 1u;
const COPIES: u32 = 2u;
const MIXED: u32 = 3u;

#ifdef ROUNDS
// Rounds take the place of parts.
@group(0) @binding(6) var<storage, read> starts: array<u32>;

fn ranks_in(part: u32) -> vec2<u32> {
    return vec2(starts[part], starts[part + 1u]);
}
#else ifdef PICKED
fn ranks_in(part: u32) -> vec2<u32> {
    return ranks_of(cuts[part], cuts[part + 1u], lanes.entities);
}
#endif

#ifdef PICKED
// The lanes' elements, ordered by lane and then by their rank in the order.
@group(0) @binding(3) var<storage, read> picked_lanes: array<u32>;
@group(0) @binding(4) var<storage, read> picked_ranks: array<u32>;
@group(0) @binding(5) var<uniform> picked_args: vec2<u32>;

fn is_picked_before(element: u32, lane: u32, rank: u32) -> bool {
    return comes_before(vec2(picked_lanes[element], picked_ranks[element]), vec2(lane + 1u, rank));
}

// Where a part's elements start and end.
fn elements_of(lane: u32, part: u32) -> vec2<u32> {
    let ranks = ranks_in(part);
    // The start of the first lane and the end of the last need no search.
    var low = vec2(0u, select(0u, picked_args.y, lane + 1u == lanes.count && ranks.y == order_args.y));
    var high = vec2(select(picked_args.y, 0u, lane == 0u && ranks.x == 0u), picked_args.y);
    while any(low < high) {
        let middle = low + (high - low) / 2u;
        let earlier = vec2(is_picked_before(middle.x, lane, ranks.x), is_picked_before(middle.y, lane, ranks.y));
        low = select(low, middle + 1u, earlier & (low < high));
        high = select(middle, high, earlier);
    }
    return low;
}
#else
fn elements_of(lane: u32, part: u32) -> vec2<u32> {
    return ranks_of(cuts[part], cuts[part + 1u], lanes.entities);
}
#endif

fn draw_of(index: u32, part: u32) -> Draw {
    let lane = lanes.all[index];
    let elements = elements_of(index, part);
    let start = elements.x;
    let count = elements.y - start;
    if lane.shape == MIXED {
        let triangles = Geometry(3u * (offsets[elements.y] - offsets[start]), 3u * offsets[start], 0u);
        return Draw(draw_args(triangles, 0u, 1u), 0u, start, NONE);
    }
    if lane.shape == VERTICES {
        let each = lane.geometry;
        let together = Geometry(each.count * count, each.first + each.count * start, each.base_vertex);
        return Draw(draw_args(together, 0u, 1u), 0u, start, NONE);
    }
    let commands = select(lane.commands + part * lane.words_per_part, NONE, lane.words_per_part == 0u);
    return Draw(draw_args(lane.geometry, select(lanes.first_instance + start, 0u, lane.shape == COPIES), count), 0u, start, commands);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < lanes.count * lanes.parts {
        draws[id.x] = draw_of(id.x / lanes.parts, id.x % lanes.parts);
    }
}
