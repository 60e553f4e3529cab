// Puffs travel in clumps that roll and swell, which is what makes smoke billow.

#import bevy_render::globals::Globals

const PLUMES: u32 = 3u;
const PUFFS_PER_PLUME: u32 = 32768u;
const PUFFS_PER_CLUMP: u32 = 256u;
const LIFETIME: f32 = 9.0;
const TURN: f32 = 6.2831853;
const LIGHT: vec3<f32> = vec3(-0.5, 0.75, 0.43);
const TINTS = array(vec3(1.0, 0.22, 0.1), vec3(0.08, 0.55, 1.0), vec3(1.0, 0.85, 0.62));

struct Particle {
    position: vec3<f32>,
    size: f32,
    color: vec4<f32>,
    age: f32,
    rotation: f32,
    unsorted: f32,
}

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<uniform> globals: Globals;

fn random(seed: u32) -> vec3<f32> {
    var bits = (vec3(0u, 1u, 2u) + 3u * seed + 1u) * 0x9e3779b1u;
    bits = (bits ^ (bits >> vec3(15u))) * 0x85ebca6bu;
    bits = (bits ^ (bits >> vec3(13u))) * 0xc2b2ae35u;
    return vec3<f32>(bits >> vec3(8u)) / 16777216.0;
}

fn random_direction(seed: u32) -> vec3<f32> {
    let dice = random(seed);
    let height = 2.0 * dice.x - 1.0;
    return vec3(vec2(cos(TURN * dice.y), sin(TURN * dice.y)) * sqrt(1.0 - height * height), height);
}

// The plumes wind around each other from left to right. `life` runs from 0 to 1.
fn path(plume: u32, life: f32) -> vec3<f32> {
    let angle = TURN * (f32(plume) / f32(PLUMES) + 1.15 * life);
    let radius = 0.75 - 0.3 * sin(3.14 * life) + 0.25 * life;
    return vec3(7.6 * life - 4.0, 1.3 * life * life - 0.7 + radius * cos(angle), radius * sin(angle));
}

fn puff(index: u32, life: f32) -> Particle {
    let plume = index / PUFFS_PER_PLUME;
    let clump = index / PUFFS_PER_CLUMP;
    let swell = 0.05 + 0.62 * life;
    let clump_direction = random_direction(clump + 500000u);
    let center = path(plume, life) + clump_direction * swell * 0.75;

    let roll = 4.0 * life;
    let outwards = random_direction(index);
    let rolled = vec3(mat2x2(cos(roll), -sin(roll), sin(roll), cos(roll)) * outwards.xy, outwards.z);
    let dice = random(index + 1000000u);
    let radius = swell * (0.3 + 0.4 * random(clump).x) * (0.6 + 0.4 * dice.x + life * life * dice.z * dice.z);

    let lit = smoothstep(-0.7, 1.0, dot(normalize(rolled + 0.6 * clump_direction), LIGHT));
    let color = TINTS[plume] * (0.03 + 1.25 * lit * lit) + vec3(0.01, 0.012, 0.025);
    let alpha = 0.6 * smoothstep(0.0, 0.03, life) * pow(1.0 - smoothstep(0.45, 1.0, life), 2.0);
    return Particle(center + rolled * radius, 0.03 + 0.26 * swell, vec4(color, alpha), life, TURN * dice.y + roll, 0.0);
}

fn ember(index: u32, life: f32) -> Particle {
    let position = path(0u, life) + random_direction(index) * (0.1 + 1.7 * life) * random(index + 1000000u).x;
    return Particle(position, 0.045, vec4(14.0, 5.0, 1.0, 1.0 - life), life, 0.0, 0.0);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let index = id.x;
    let is_ember = index >= PLUMES * PUFFS_PER_PLUME;
    var life = particles[index].age;
    // The buffer starts as zeros. Beginning mid-life fills the plumes at once.
    if particles[index].size == 0.0 {
        life = fract(f32(select(index / PUFFS_PER_CLUMP, index, is_ember)) * 0.618034);
    }
    life = fract(life + min(globals.delta_time, 0.05) / LIFETIME);
    if is_ember {
        particles[index] = ember(index, life);
    } else {
        particles[index] = puff(index, life);
    }
}
