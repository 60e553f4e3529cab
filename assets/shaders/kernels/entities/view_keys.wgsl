// Culls a view's entities and makes their keys.

#import bevy_gpu_sort::common::view::{Bounds, Viewpoint, depth_key, sees}
#import bevy_gpu_sort::kernels::order::candidates::{CULLED, submit}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped}

struct ShownRange {
    start: f32,
    end: f32,
    from_center: u32,
}

@group(0) @binding(0) var<uniform> view: Viewpoint;
@group(0) @binding(1) var<storage, read> bounds: array<Bounds>;
@group(0) @binding(2) var<storage, read> biases: array<f32>;
// By audience, the distances from this view at which it shows. Audience 0 never does.
@group(0) @binding(3) var<storage, read> ranges: array<ShownRange>;

fn key_of(id: u32) -> u32 {
    let entity = bounds[id];
    let range = ranges[entity.audience];
    let away = distance(select(entity.translation, entity.center, range.from_center != 0u), view.ruler.origin);
    let shows = away >= range.start && away < range.end && sees(view, entity.center, entity.radius);
    return select(CULLED, depth_key(view.ruler, entity.center, biases[id]), shows);
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    var keys: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // unrolled
        keys[item] = key_of(workgroup.x * TILE + striped(item));
    }
    submit(workgroup.x, keys);
}
