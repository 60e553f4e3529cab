// The corners of a particle's quad and its flipbook's frames, in 3D and 2D.
#define_import_path bevy_gpu_sort::render::quads

#import bevy_gpu_sort::common::particle::{Detail, HALF_DIAGONAL, NO_DETAIL, TURN, steps_per_frame, unpack_detail}
#import bevy_gpu_sort::render::bindings::{AXIS, PLANE, VELOCITY, looks, spheres, styles}

struct Corner {
    position: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec4<f32>,
    uv: vec2<f32>,
    uv_b: vec2<f32>,
    color: vec4<f32>,
}

// A particle, and the camera that it faces.
struct Quad {
    id: u32,
    emitter: u32,
    center: vec3<f32>,
    world_from_local: mat4x4<f32>,
    world_from_view: mat4x4<f32>,
    is_orthographic: bool,
}

fn detail_of(id: u32, emitter: u32) -> Detail {
    let first = styles[emitter].first_detail;
    if first == NO_DETAIL {
        return Detail(vec3(spheres[id].w / HALF_DIAGONAL), vec4(0.0));
    }
    return unpack_detail(looks[arrayLength(&looks) - 1u - first - (id - styles[emitter].first_id)]);
}

fn rotate(rotation: vec4<f32>, vector: vec3<f32>) -> vec3<f32> {
    return vector + 2.0 * cross(rotation.xyz, cross(rotation.xyz, vector) + rotation.w * vector);
}

fn place_in_frame(uv: vec2<f32>, frame: u32, grid: vec2<u32>) -> vec2<f32> {
    return (vec2<f32>(vec2(frame, frame / grid.x) % grid) + uv) / vec2<f32>(grid);
}

// A point of a quad in the flipbook's frame and in the next, and how much of that to blend in.
struct Flipbook {
    uv: vec2<f32>,
    next_uv: vec2<f32>,
    next_weight: f32,
}

fn flipbook_of(id: u32, emitter: u32, uv: vec2<f32>) -> Flipbook {
    let grid = styles[emitter].grid;
    let steps = steps_per_frame(grid.x * grid.y);
    let frame = looks[id].frame_and_angle & 0xffffu;
    return Flipbook(place_in_frame(uv, frame / steps, grid), place_in_frame(uv, frame / steps + 1u, grid), f32(frame % steps) / f32(steps));
}

// A quad's directions to the right and up, and its size.
struct Frame {
    right: vec3<f32>,
    up: vec3<f32>,
    size: vec2<f32>,
}

fn frame_of(quad: Quad) -> Frame {
    let detail = detail_of(quad.id, quad.emitter);
    var frame = Frame(normalize(quad.world_from_view[0].xyz), normalize(quad.world_from_view[1].xyz), detail.size.xy);
#ifndef BILLBOARD
    let facing = styles[quad.emitter].facing;
    if facing != PLANE {
        let to_eye = normalize(select(quad.world_from_view[3].xyz - quad.center, quad.world_from_view[2].xyz, quad.is_orthographic));
        let along = select(styles[quad.emitter].axis, detail.vector.xyz, facing == VELOCITY);
        let in_world = (quad.world_from_local * vec4(along, 0.0)).xyz;
        // How long a way looks from the camera.
        let seen = length(cross(in_world, to_eye));
        let follows = (facing == AXIS || facing == VELOCITY) && seen > 0.0;
        frame.right = normalize(cross(select(frame.up, in_world, follows), to_eye));
        frame.up = select(cross(to_eye, frame.right), normalize(in_world), facing == AXIS);
        if facing == VELOCITY {
            frame.size.y += seen;
            return frame;
        }
    }
#endif
    let angle = f32(looks[quad.id].frame_and_angle >> 16u) * (TURN / 65536.0);
    return Frame(frame.right * cos(angle) + frame.up * sin(angle), frame.up * cos(angle) - frame.right * sin(angle), frame.size);
}

// `corner` counts the vertices of its two triangles.
fn corner_of(quad: Quad, corner: u32) -> Corner {
    let frame = frame_of(quad);
    // Each mask has a bit for each corner of the two triangles, which go round anticlockwise.
    let uv = vec2<f32>((vec2(0x2cu, 0x32u) >> vec2(corner)) & vec2(1u));
    let way = vec2(uv.x - 0.5, 0.5 - uv.y) * frame.size;
    let position = quad.center + frame.right * way.x + frame.up * way.y;
    return Corner(position, normalize(cross(frame.right, frame.up)), vec4(frame.right, 1.0), uv, uv, vec4(1.0));
}
