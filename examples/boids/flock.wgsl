// Steers each boid by its neighbours. Threads walk the boids in cell order and read the grid's copy
// of them, so neighbours are near in memory and no thread sees another's update.

#import bevy_gpu_sort::api::grid::{grid_count, grid_index, neighbours_begin, neighbours_next}

struct Boid {
    position: vec3<f32>,
    velocity: vec3<f32>,
    color: vec4<f32>,
}

@group(0) @binding(0) var<storage, read_write> boids: array<Boid>;
@group(0) @binding(1) var<storage, read> gathered: array<Boid>;

const STEP: f32 = 1.0 / 60.0;
// As in `main.rs`.
const SIGHT: f32 = 1.0;
const RANGE: f32 = 20.0;
const MOST_NEIGHBOURS: f32 = 64.0;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= grid_count() {
        return;
    }
    let boid = gathered[id.x];
    var steering = vec3(0.0);
    var seen = 0.0;
    var query = neighbours_begin(boid.position, SIGHT);
    while seen < MOST_NEIGHBOURS && neighbours_next(&query) {
        let towards = query.position - boid.position;
        let alignment = gathered[query.place].velocity - boid.velocity;
        let separation = -towards / (query.distance_squared + 0.01);
        steering += 6.0 * alignment + 2.0 * towards + 2.0 * separation;
        seen += 1.0;
    }
    let homing = -boid.position * max(length(boid.position) / RANGE - 0.8, 0.0);
    let heading = normalize(boid.velocity + STEP * (steering / max(seen, 1.0) + homing));
    let velocity = 5.0 * heading;
    boids[grid_index(id.x)] = Boid(boid.position + STEP * velocity, velocity, vec4(pow(0.55 + 0.44 * heading, vec3(2.0)), 0.6));
}
