// Writes the indirect draw of each part of the lanes that draw one order.

#import bevy_gpu_sort::common::key::comes_before
#import bevy_gpu_sort::kernels::draw::order::{order_args, rank_of}
#import bevy_gpu_sort::kernels::draw::types::{Draw, Geometry, Lanes, NONE, draw_args}
#import bevy_gpu_sort::workgroup::thread::THREADS

@group(0) @binding(0) var<storage, read> lanes: Lanes;
@group(0) @binding(1) var<storage, read> cuts: array<vec2<u32>>;
@group(0) @binding(2) var<storage, read_write> draws: array<Draw>;

#ifdef PICKED_ENTITIES
// The lanes' elements, ordered by lane and then by their rank in the order.
@group(0) @binding(3) var<storage, read> picked_lanes: array<u32>;
@group(0) @binding(4) var<storage, read> picked_ranks: array<u32>;
@group(0) @binding(5) var<uniform> picked_args: vec2<u32>;

fn first_element(lane: u32, part: u32) -> u32 {
    let first = vec2(lane + 1u, rank_of(cuts[part], true));
    var range = vec2(0u, picked_args.y);
    while range.x < range.y {
        let middle = range.x + (range.y - range.x) / 2u;
        let earlier = comes_before(vec2(picked_lanes[middle], picked_ranks[middle]), first);
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), earlier);
    }
    return range.x;
}
#else
fn first_element(lane: u32, part: u32) -> u32 {
    // The last part also takes what ties with the end.
    return select(rank_of(cuts[part], false), order_args.y, part == lanes.parts);
}
#endif

fn draw_of(index: u32, part: u32) -> Draw {
    let lane = lanes.all[index];
    let start = first_element(index, part);
    let count = first_element(index, part + 1u) - start;
    if lane.is_instanced == 0u {
        let each = lane.geometry;
        let together = Geometry(each.count * count, each.first + each.count * start, each.base_vertex);
        return Draw(draw_args(together, 0u, 1u), 0u, start, NONE);
    }
    let commands = select(lane.commands + part * lane.words_per_part, NONE, lane.words_per_part == 0u);
    return Draw(draw_args(lane.geometry, lanes.first_instance + start, count), 0u, start, commands);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < lanes.count * lanes.parts {
        draws[id.x] = draw_of(id.x / lanes.parts, id.x % lanes.parts);
    }
}
