// The fragment stage of a lane that has only billboards.

#import bevy_gpu_sort::render::billboard_surface::unlit_surface
#import bevy_gpu_sort::render::finish::finish
#import bevy_pbr::decal::clustered::apply_decals
#import bevy_pbr::pbr_functions::visibility_range_dither

struct Fragment {
    @builtin(position) position: vec4<f32>,
    @location(0) world_position: vec4<f32>,
    @location(2) uv: vec2<f32>,
    @location(5) color: vec4<f32>,
    @location(6) @interpolate(flat) emitter: u32,
    @location(7) @interpolate(flat) dither: i32,
}

@fragment
fn fragment(fragment: Fragment) -> @location(0) vec4<f32> {
    let slopes = mat2x2(dpdx(fragment.uv), dpdy(fragment.uv));
    visibility_range_dither(fragment.position, fragment.dither);
    var surface = unlit_surface(fragment.emitter, fragment.position, fragment.world_position, fragment.color, fragment.uv, slopes);
    apply_decals(&surface);
    return finish(surface, surface.material.base_color);
}
