
// The emitters that one dispatch serves, and the users' buffers that they read. Dispatches wait for each
// other, so each takes as many as the device can bind. Few devices have arrays of buffers.
// It is appended to a kernel that says with `alias Input` what those buffers hold.

// Offsets and strides are in words.
struct Emitter {
    tint: vec4<f32>,
    scale: vec3<f32>,
    // To cull by, except for quads.
    radius: f32,
    // What a velocity is multiplied by, and at most in world space.
    stretch: vec2<f32>,
    shape: u32,
    // For the keys of its key function.
    flip: u32,
    // Which inputs it reads, a byte each.
    inputs: u32,
    // Counts from 1: `owners` has 0 for a dead particle.
    number: u32,
    first_workgroup: u32,
    first_id: u32,
    first_detail: u32,
    capacity: u32,
    first_word: u32,
    stride: u32,
    position_offset: u32,
    color_offset: u32,
    size_offset: u32,
    size_axes: u32,
    rotation_offset: u32,
    velocity_offset: u32,
    frame_offset: u32,
    frames: u32,
    field_offset: u32,
    alive_offset: u32,
    count_offset: u32,
    max_count: u32,
}

const PARTICLES: u32 = 0u;
const ALIVE: u32 = 1u;
const COUNT: u32 = 2u;

// The range of `emitters` that this dispatch serves.
@group(0) @binding(0) var<uniform> batch: vec2<u32>;
@group(0) @binding(1) var<storage, read> emitters: array<Emitter>;
@group(0) @binding(10) var<storage, read> input_a: array<Input>;
@group(0) @binding(11) var<storage, read> input_b: array<Input>;
@group(0) @binding(12) var<storage, read> input_c: array<Input>;
@group(0) @binding(13) var<storage, read> input_d: array<Input>;
#ifdef MANY_INPUTS
@group(0) @binding(14) var<storage, read> input_e: array<Input>;
@group(0) @binding(15) var<storage, read> input_f: array<Input>;
@group(0) @binding(16) var<storage, read> input_g: array<Input>;
@group(0) @binding(17) var<storage, read> input_h: array<Input>;
@group(0) @binding(18) var<storage, read> input_i: array<Input>;
@group(0) @binding(19) var<storage, read> input_j: array<Input>;
@group(0) @binding(20) var<storage, read> input_k: array<Input>;
@group(0) @binding(21) var<storage, read> input_l: array<Input>;
@group(0) @binding(22) var<storage, read> input_m: array<Input>;
@group(0) @binding(23) var<storage, read> input_n: array<Input>;
@group(0) @binding(24) var<storage, read> input_o: array<Input>;
@group(0) @binding(25) var<storage, read> input_p: array<Input>;
#endif

fn read_input(input: u32, index: u32) -> Input {
    switch input {
        default: { return input_a[index]; }
        case 1u: { return input_b[index]; }
        case 2u: { return input_c[index]; }
        case 3u: { return input_d[index]; }
#ifdef MANY_INPUTS
        case 4u: { return input_e[index]; }
        case 5u: { return input_f[index]; }
        case 6u: { return input_g[index]; }
        case 7u: { return input_h[index]; }
        case 8u: { return input_i[index]; }
        case 9u: { return input_j[index]; }
        case 10u: { return input_k[index]; }
        case 11u: { return input_l[index]; }
        case 12u: { return input_m[index]; }
        case 13u: { return input_n[index]; }
        case 14u: { return input_o[index]; }
        case 15u: { return input_p[index]; }
#endif
    }
}

fn input_of(emitter: Emitter, role: u32) -> u32 {
    return (emitter.inputs >> (8u * role)) & 0xffu;
}

fn emitter_of(workgroup: u32) -> Emitter {
    var range = batch;
    while range.y - range.x > 1u {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(range.x, middle), vec2(middle, range.y), emitters[middle].first_workgroup <= workgroup);
    }
    return emitters[range.x];
}
