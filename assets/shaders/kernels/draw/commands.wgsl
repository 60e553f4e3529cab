// Writes a multi-draw command for each element of the streams that have several meshes.

#import bevy_gpu_sort::kernels::draw::types::{Draw, Kind, Member, NONE, Params, command_words, draw_args}
#import bevy_gpu_sort::workgroup::thread::THREADS

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> entity_ids: array<u32>;
@group(0) @binding(2) var<storage, read> stream_ranks: array<u32>;
@group(0) @binding(3) var<storage, read> stream_args: vec2<u32>;
@group(0) @binding(4) var<storage, read> members: array<Member>;
@group(0) @binding(5) var<storage, read> kinds: array<Kind>;
@group(0) @binding(6) var<storage, read> draws: array<Draw>;
@group(0) @binding(7) var<storage, read_write> commands: array<u32>;

fn mesh_draws() -> u32 {
    return params.streams * (params.cutters + 1u) * params.slices;
}

fn draw_of(element: u32) -> Draw {
    var range = vec2(0u, mesh_draws());
    while range.y - range.x > 1u {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(range.x, middle), vec2(middle, range.y), draws[middle].start <= element);
    }
    return draws[range.x];
}

fn write_command(draw: Draw, index: u32, args: array<u32, 5>, words: u32) {
    if draw.commands != NONE {
        for (var word = 0u; word < words; word++) {
            commands[draw.commands + index * words + word] = args[word];
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let index = id.y * workgroups.x * THREADS + id.x;
    if index < mesh_draws() && draws[index].args[1] == 0u {
        write_command(draws[index], 0u, array<u32, 5>(), 5u);
    }
    if index < stream_args.y {
        let draw = draw_of(index);
        let geometry = kinds[members[entity_ids[stream_ranks[index]]].kind].geometry;
        write_command(draw, index - draw.start, draw_args(geometry, params.listed + index, 1u), command_words(geometry));
    }
}
