// Culls a view's entities and makes their keys.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::common::view::{Viewpoint, depth_key, sees}
#import bevy_gpu_sort::kernels::entities::bounds::{Bounds, HAS_SORT_POINT, ExactPoint, offset_of}

struct ShownRange {
    start: f32,
    end: f32,
    from_center: u32,
}

@group(0) @binding(0) var<uniform> view: Viewpoint;
@group(0) @binding(1) var<storage, read> bounds: array<Bounds>;
@group(0) @binding(2) var<storage, read> sort_points: array<ExactPoint>;
@group(0) @binding(3) var<storage, read> biases: array<f32>;
// By audience, the distances from this view at which it shows. Audience 0 never does.
@group(0) @binding(4) var<storage, read> ranges: array<ShownRange>;

fn key_of(id: u32) -> u32 {
    let entity = bounds[id];
    let translation = entity.translation - view.eye;
    let center = translation + entity.to_center;
    let range = ranges[entity.audience & ~HAS_SORT_POINT];
    let away = length(select(translation, center, range.from_center != 0u));
    let shows = away >= range.start && away < range.end && sees(view, center, entity.radius);

    // A branch would keep a thread from waiting for all its entities' loads at once.
    let has_point = (entity.audience & HAS_SORT_POINT) != 0u;
    let offset = select(center, offset_of(sort_points[select(0u, id, has_point)], view.eye), has_point);
    return select(CULLED, depth_key(view.ruler, offset, biases[id]), shows);
}
