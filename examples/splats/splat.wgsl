// Projects each splat's ellipsoid to an ellipse, and covers that with two triangles.

#import bevy_gpu_sort::api::particle::particle_of
#import bevy_pbr::{mesh_functions::get_world_from_local, mesh_view_bindings::view}

struct Splat {
    position: vec4<f32>,
    color: vec4<f32>,
    axes: mat3x4<f32>,
}

@group(#{MATERIAL_BIND_GROUP}) @binding(0) var<storage, read> splats: array<Splat>;

// How many standard deviations are drawn.
const REACH: f32 = 3.0;
// In square pixels. It keeps the thinnest splats from falling between them.
const BLUR: f32 = 0.3;

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) deviations: vec2<f32>,
    @location(1) color: vec4<f32>,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let particle = particle_of(index);
    let splat = splats[particle.index];
    let center = view.clip_from_world * vec4(particle.world_position, 1.0);
    let axes = view.clip_from_world * get_world_from_local(particle.instance_index) * splat.axes;
    let pixels_from_clip = 0.5 * view.viewport.zw / center.w;

    // As xx, xy and yy.
    var covariance = vec3(BLUR, 0.0, BLUR);
    for (var axis = 0; axis < 3; axis++) {
        let way = (axes[axis].xy - center.xy * axes[axis].w / center.w) * pixels_from_clip;
        covariance += way.xxy * way.xyy;
    }
    // Its Cholesky factor takes a circle to the ellipse.
    let first = covariance.xy / sqrt(covariance.x);
    let factor = mat2x2(first, vec2(0.0, sqrt(max(covariance.z - first.y * first.y, 0.0))));

    var corners = array(vec2(-1.0, -1.0), vec2(1.0, -1.0), vec2(1.0, 1.0), vec2(1.0, 1.0), vec2(-1.0, 1.0), vec2(-1.0, -1.0));
    let deviations = REACH * corners[particle.corner];
    return Corner(center + vec4(factor * deviations / pixels_from_clip, 0.0, 0.0), deviations, splat.color);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    return vec4(corner.color.rgb, corner.color.a * exp(-0.5 * dot(corner.deviations, corner.deviations)));
}
