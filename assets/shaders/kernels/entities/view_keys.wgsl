// Culls a view's entities and makes their keys.
#define_import_path bevy_gpu_sort::kernels::entities::view_keys

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::common::view::{Bounds, Viewpoint, depth_key, sees}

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
