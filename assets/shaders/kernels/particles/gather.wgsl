// Copies the live particles of a batch of emitters out of the user's layout.
// A particle's id comes from its index in its buffer, not from its place in the alive list.

#import bevy_gpu_sort::common::particle::{Detail, Look, NO_DETAIL, TURN, pack_detail, pack_halves, steps_per_frame}
#import bevy_gpu_sort::workgroup::thread::THREADS

const ABSENT: u32 = 0xffffffffu;

// What is drawn from the gathered fields.
const UNDRAWN: u32 = 0u;
const QUADS: u32 = 1u;
const MESHES: u32 = 2u;

alias Input = u32;

@group(0) @binding(2) var<storage, read_write> owners: array<u32>;
// A centre in the emitter's space, and a radius in the world's.
@group(0) @binding(3) var<storage, read_write> spheres: array<vec4<f32>>;
@group(0) @binding(4) var<storage, read_write> looks: array<Look>;

struct Particle {
    input: u32,
    first_word: u32,
}

fn read_float(particle: Particle, offset: u32) -> f32 {
    return bitcast<f32>(read_input(particle.input, particle.first_word + offset));
}

fn read_vec3(particle: Particle, offset: u32) -> vec3<f32> {
    return vec3(read_float(particle, offset), read_float(particle, offset + 1u), read_float(particle, offset + 2u));
}

fn read_or(particle: Particle, offset: u32, otherwise: f32) -> f32 {
    if offset == ABSENT {
        return otherwise;
    }
    return read_float(particle, offset);
}

fn read_vec4_or(particle: Particle, offset: u32, otherwise: vec4<f32>) -> vec4<f32> {
    if offset == ABSENT {
        return otherwise;
    }
    return vec4(read_vec3(particle, offset), read_float(particle, offset + 3u));
}

fn look_of(emitter: Emitter, particle: Particle) -> Look {
    let color = max(emitter.tint * read_vec4_or(particle, emitter.color_offset, vec4(1.0)), vec4(0.0));
    let angle = u32(fract(read_or(particle, emitter.rotation_offset, 0.0) / TURN) * 65536.0);
    let steps = steps_per_frame(emitter.frames);
    let frames = f32(emitter.frames);
    let frame = read_or(particle, emitter.frame_offset, 0.0);
    let step = u32(round((frame - frames * floor(frame / frames)) * f32(steps))) % (emitter.frames * steps);
    let field = bitcast<u32>(read_or(particle, emitter.field_offset, 0.0));
    return Look(pack_halves(vec4(color.rgb, min(color.a, 1.0))), step | (angle << 16u), field);
}

fn size_of(emitter: Emitter, particle: Particle) -> vec3<f32> {
    var size = vec3(read_or(particle, emitter.size_offset, 1.0));
    if emitter.size_axes > 1u {
        size = vec3(size.x, read_float(particle, emitter.size_offset + 1u), read_float(particle, emitter.size_offset + emitter.size_axes - 1u));
    }
    return size * emitter.scale;
}

fn gather(emitter: Emitter, entry: u32) {
    var index = entry;
    if emitter.alive_offset != ABSENT {
        index = read_input(input_of(emitter, ALIVE), emitter.alive_offset + entry);
    }
    if index >= emitter.capacity {
        return;
    }
    let particle = Particle(input_of(emitter, PARTICLES), emitter.first_word + index * emitter.stride);
    let position = read_vec3(particle, emitter.position_offset);
    let id = emitter.first_id + index;
    owners[id] = emitter.number;
    var radius = emitter.radius;
    var detail = Detail(size_of(emitter, particle), vec4(0.0));
    if emitter.shape == QUADS {
        var velocity = vec3(0.0);
        if emitter.velocity_offset != ABSENT {
            velocity = read_vec3(particle, emitter.velocity_offset);
        }
        detail = Detail(abs(detail.size), vec4(velocity * emitter.stretch.x, 0.0));
        radius = 0.5 * length(detail.size.xy + vec2(0.0, length(velocity * emitter.stretch.y)));
    } else if emitter.shape == MESHES {
        detail.vector = read_vec4_or(particle, emitter.rotation_offset, vec4(0.0, 0.0, 0.0, 1.0));
    }
    spheres[id] = vec4(position, radius);
    if emitter.shape != UNDRAWN || emitter.field_offset != ABSENT {
        looks[id] = look_of(emitter, particle);
    }
    if emitter.first_detail != NO_DETAIL {
        looks[arrayLength(&looks) - 1u - emitter.first_detail - index] = pack_detail(detail);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let number = workgroup.y * workgroups.x + workgroup.x;
    let emitter = emitter_of(number);
    var count = emitter.max_count;
    if emitter.count_offset != ABSENT {
        count = min(count, read_input(input_of(emitter, COUNT), emitter.count_offset));
    }
    let entry = (number - emitter.first_workgroup) * THREADS + thread;
    if entry < count {
        gather(emitter, entry);
    }
}
