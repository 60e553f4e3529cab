// Writes the indirect draw of each part of each stream, and after those of each part of the particles.

#import bevy_gpu_sort::common::key::comes_before
#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::draw::types::{Draw, Geometry, NONE, Params, draw_args}
#import bevy_gpu_sort::workgroup::thread::THREADS

struct Stream {
    // If it has one mesh.
    geometry: Geometry,
    // If it has several, each part has this many words for commands, from `commands` on.
    words_per_part: u32,
    commands: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> cuts: array<vec2<u32>>;
@group(0) @binding(2) var<storage, read> streams: array<Stream>;
@group(0) @binding(3) var<storage, read> entity_keys: array<u32>;
@group(0) @binding(4) var<storage, read> particle_keys: array<u32>;
// The streams' elements, ordered by stream and then by their rank among the sorted entities.
@group(0) @binding(5) var<storage, read> stream_keys: array<u32>;
@group(0) @binding(6) var<storage, read> stream_ranks: array<u32>;
@group(0) @binding(7) var<storage, read> stream_args: vec2<u32>;
@group(0) @binding(8) var<storage, read_write> draws: array<Draw>;

// The cuts on either side of a part.
fn cuts_around(part: u32) -> array<vec2<u32>, 2> {
    let stretch = part / params.slices;
    return array(cuts[stretch], cuts[min(stretch, params.cutters) + 1u]);
}

// Slices hold equally many entities.
fn first_entity(part: u32) -> u32 {
    let around = cuts_around(part);
    let size = div_ceil(around[1].x - around[0].x, params.slices);
    return min(around[0].x + part % params.slices * size, around[1].x);
}

fn first_particle(part: u32) -> u32 {
    let around = cuts_around(part);
    if part % params.slices == 0u {
        return around[0].y;
    }
    if first_entity(part) == around[1].x {
        return around[1].y;
    }
    let key = entity_keys[first_entity(part)];
    var range = vec2(around[0].y, around[1].y);
    while range.x < range.y {
        let middle = range.x + (range.y - range.x) / 2u;
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), particle_keys[middle] < key);
    }
    return range.x;
}

fn first_element(stream: u32, part: u32) -> u32 {
    let first = vec2(stream + 1u, first_entity(part));
    var range = vec2(0u, stream_args.y);
    while range.x < range.y {
        let middle = range.x + (range.y - range.x) / 2u;
        let earlier = comes_before(vec2(stream_keys[middle], stream_ranks[middle]), first);
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), earlier);
    }
    return range.x;
}

fn mesh_draw(index: u32, part: u32) -> Draw {
    let stream = streams[index];
    let start = first_element(index, part);
    let count = first_element(index, part + 1u) - start;
    let commands = select(stream.commands + part * stream.words_per_part, NONE, stream.words_per_part == 0u);
    return Draw(draw_args(stream.geometry, params.listed + start, count), 0u, start, commands);
}

// Six vertices each and no instances, since not every device can start at a later instance.
fn particle_draw(part: u32) -> Draw {
    let start = first_particle(part);
    let count = first_particle(part + 1u) - start;
    return Draw(draw_args(Geometry(6u * count, 6u * start, NONE), 0u, 1u), 0u, start, NONE);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let parts = (params.cutters + 1u) * params.slices;
    let stream = id.x / parts;
    if stream < params.streams {
        draws[id.x] = mesh_draw(stream, id.x % parts);
    } else if stream == params.streams {
        draws[id.x] = particle_draw(id.x % parts);
    }
}
