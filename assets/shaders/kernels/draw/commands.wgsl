// Writes a multi-draw command for each run of one mesh, in the lanes that have several meshes.
// A run may go on through several draws, and then has a command in each.

#import bevy_gpu_sort::kernels::draw::types::{Draw, Kind, Lanes, NONE, command_words, draw_args}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

@group(0) @binding(0) var<storage, read> lanes: Lanes;
@group(0) @binding(1) var<storage, read> run_kinds: array<u32>;
@group(0) @binding(2) var<storage, read> run_starts: array<u32>;
@group(0) @binding(3) var<storage, read> run_args: vec2<u32>;
@group(0) @binding(4) var<storage, read> kinds: array<Kind>;
@group(0) @binding(5) var<storage, read_write> draws: array<Draw>;
@group(0) @binding(6) var<storage, read_write> commands: array<u32>;

fn draw_count() -> u32 {
    return lanes.count * lanes.parts;
}

fn draw_of(element: u32) -> u32 {
    var range = vec2(0u, draw_count());
    while range.y - range.x > 1u {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(range.x, middle), vec2(middle, range.y), draws[middle].start <= element);
    }
    return range.x;
}

fn run_of(element: u32) -> u32 {
    var range = vec2(0u, max(run_args.y, 1u));
    while range.y - range.x > 1u {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(range.x, middle), vec2(middle, range.y), run_starts[middle] <= element);
    }
    return range.x;
}

fn end_of(draw: u32) -> u32 {
    return draws[draw].start + draws[draw].args[1];
}

// Draws `run` from the element `start` on, as far as it is within `draw`.
fn write_command(draw: u32, run: u32, start: u32) {
    if draws[draw].commands == NONE {
        return;
    }
    let end = min(end_of(draw), select(NONE, run_starts[run + 1u], run + 1u < run_args.y));
    let geometry = kinds[run_kinds[run]].geometry;
    let args = draw_args(geometry, lanes.first_instance + start, end - start);
    let first_word = draws[draw].commands + (run - run_of(draws[draw].start)) * command_words(geometry);
    for (var word = 0u; word < command_words(geometry); word++) {
        commands[first_word + word] = args[word];
    }
}

// An empty draw has one command that draws nothing, since lavapipe 22 applies a count of 0 to the
// next plain indirect draw too.
fn begin_draw(draw: u32) {
    let start = draws[draw].start;
    draws[draw].command_count = run_of(max(end_of(draw), start + 1u) - 1u) + 1u - run_of(start);
    write_command(draw, run_of(start), start);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let index = flat_index(id, workgroups);
    if index < draw_count() {
        begin_draw(index);
    }
    if index < run_args.y {
        let draw = draw_of(run_starts[index]);
        if run_starts[index] > draws[draw].start {
            write_command(draw, index, run_starts[index]);
        }
    }
}
