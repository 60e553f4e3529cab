// Places the corners of particles, for any material's fragment shader.
#define_import_path bevy_gpu_sort::render::corners

#import bevy_gpu_sort::api::particle::Particle
#import bevy_gpu_sort::common::particle::{Detail, HALF_DIAGONAL, NO_DETAIL, TURN, steps_per_frame, unpack_detail, unpack_halves}
#import bevy_gpu_sort::render::bindings::{AXIS, PLANE, VELOCITY, looks, spheres, styles}
#import bevy_pbr::mesh_bindings::mesh
#import bevy_pbr::mesh_functions::{get_visibility_range_dither_level, get_world_from_local, mesh_normal_local_to_world, mesh_tangent_local_to_world}
#import bevy_pbr::mesh_view_bindings::view
#import bevy_pbr::view_transformations::{position_world_to_clip, position_world_to_view}

// Bevy's `VertexOutput` and `ParticleExtras`. Billboards take only what they read.
struct Output {
    @builtin(position) position: vec4<f32>,
    @location(0) world_position: vec4<f32>,
#ifndef BILLBOARD
    @location(1) world_normal: vec3<f32>,
#endif
    @location(2) uv: vec2<f32>,
#ifndef BILLBOARD
    @location(3) uv_b: vec2<f32>,
    @location(4) world_tangent: vec4<f32>,
#endif
    @location(5) color: vec4<f32>,
    @location(6) @interpolate(flat) instance_index: u32,
    @location(7) @interpolate(flat) visibility_range_dither: i32,
#ifndef BILLBOARD
    @location(8) next_uv: vec2<f32>,
    @location(9) @interpolate(flat) next_weight: f32,
    @location(10) @interpolate(flat) fade: f32,
#endif
#ifdef MIXED
    @location(11) @interpolate(flat) traits: u32,
#endif
}

struct Corner {
    position: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec4<f32>,
    uv: vec2<f32>,
    uv_b: vec2<f32>,
    color: vec4<f32>,
}

fn detail_of(particle: Particle) -> Detail {
    let first = styles[particle.instance_index].first_detail;
    if first == NO_DETAIL {
        return Detail(vec3(spheres[particle.id].w / HALF_DIAGONAL), vec4(0.0));
    }
    return unpack_detail(looks[arrayLength(&looks) - 1u - first - (particle.id - styles[particle.instance_index].first_id)]);
}

fn place_in_frame(uv: vec2<f32>, frame: u32, grid: vec2<u32>) -> vec2<f32> {
    return (vec2<f32>(vec2(frame, frame / grid.x) % grid) + uv) / vec2<f32>(grid);
}

// `corner` is in world space.
fn plain_output(corner: Corner, record: u32) -> Output {
    var output: Output;
    output.position = position_world_to_clip(corner.position);
    output.world_position = vec4(corner.position, 1.0);
    output.uv = corner.uv;
    output.color = corner.color;
    output.instance_index = record;
#ifndef BILLBOARD
    output.world_normal = corner.normal;
    output.world_tangent = corner.tangent;
    output.uv_b = corner.uv_b;
#endif
    return output;
}

fn particle_output(particle: Particle, corner: Corner) -> Output {
    let emitter = particle.instance_index;
    let look = looks[particle.id];
    var output = plain_output(corner, emitter);
    output.color *= unpack_halves(look.color);
#ifdef VISIBILITY_RANGE_DITHER
    // Those bits are all set on an emitter without a `VisibilityRange`.
    if (mesh[emitter].flags & 0xffffu) != 0xffffu {
        output.visibility_range_dither = get_visibility_range_dither_level(emitter, vec4(styles[emitter].translation, 1.0));
    }
#endif
#ifndef BILLBOARD
    let grid = styles[emitter].grid;
    let steps = steps_per_frame(grid.x * grid.y);
    let frame = look.frame_and_angle & 0xffffu;
    output.uv = place_in_frame(corner.uv, frame / steps, grid);
    output.next_uv = place_in_frame(corner.uv, frame / steps + 1u, grid);
    output.next_weight = f32(frame % steps) / f32(steps);

    let fade = styles[emitter].fade;
    let depth = -position_world_to_view(particle.world_position).z;
    output.fade = select(1.0, saturate((depth - fade.x) / max(fade.y - fade.x, 1e-6)), fade.y > 0.0);
    output.color.a *= output.fade;
#endif
    return output;
}

fn rotate(rotation: vec4<f32>, vector: vec3<f32>) -> vec3<f32> {
    return vector + 2.0 * cross(rotation.xyz, cross(rotation.xyz, vector) + rotation.w * vector);
}

// `local` is a vertex of the particle's mesh.
fn mesh_corner(particle: Particle, local: Corner) -> Corner {
    let detail = detail_of(particle);
    let rotation = normalize(detail.vector);
    let world_from_local = get_world_from_local(particle.instance_index);
    let tangent = vec4(rotate(rotation, local.tangent.xyz * detail.size), local.tangent.w);
    var corner = local;
    corner.position = particle.world_position + (world_from_local * vec4(rotate(rotation, local.position * detail.size), 0.0)).xyz;
    corner.normal = mesh_normal_local_to_world(rotate(rotation, local.normal / detail.size), particle.instance_index);
    corner.tangent = mesh_tangent_local_to_world(world_from_local, tangent, particle.instance_index);
    return corner;
}

// A quad's directions to the right and up, and its size.
struct Frame {
    right: vec3<f32>,
    up: vec3<f32>,
    size: vec2<f32>,
}

fn frame_of(particle: Particle) -> Frame {
    let detail = detail_of(particle);
    var frame = Frame(normalize(view.world_from_view[0].xyz), normalize(view.world_from_view[1].xyz), detail.size.xy);
#ifndef BILLBOARD
    let facing = styles[particle.instance_index].facing;
    if facing != PLANE {
        let is_orthographic = view.clip_from_view[3].w == 1.0;
        let to_eye = normalize(select(view.world_position - particle.world_position, view.world_from_view[2].xyz, is_orthographic));
        let along = select(styles[particle.instance_index].axis, detail.vector.xyz, facing == VELOCITY);
        let in_world = (get_world_from_local(particle.instance_index) * vec4(along, 0.0)).xyz;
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
    let angle = f32(looks[particle.id].frame_and_angle >> 16u) * (TURN / 65536.0);
    return Frame(frame.right * cos(angle) + frame.up * sin(angle), frame.up * cos(angle) - frame.right * sin(angle), frame.size);
}

fn quad_corner(particle: Particle) -> Corner {
    let frame = frame_of(particle);
    // Each mask has a bit for each corner of the two triangles, which go round anticlockwise.
    let uv = vec2<f32>((vec2(0x2cu, 0x32u) >> vec2(particle.corner)) & vec2(1u));
    let way = vec2(uv.x - 0.5, 0.5 - uv.y) * frame.size;
    let position = particle.world_position + frame.right * way.x + frame.up * way.y;
    return Corner(position, normalize(cross(frame.right, frame.up)), vec4(frame.right, 1.0), uv, uv, vec4(1.0));
}
