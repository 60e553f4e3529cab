// The "material" of `Billboards` in 3D: an unlit texture from the atlas.
#define_import_path bevy_gpu_sort::render::billboard_surface

#import bevy_gpu_sort::render::atlas::sample_image
#import bevy_gpu_sort::render::bindings::styles
#import bevy_pbr::mesh_view_bindings::view
#import bevy_pbr::pbr_types::{PbrInput, STANDARD_MATERIAL_FLAGS_ALPHA_MODE_ADD, STANDARD_MATERIAL_FLAGS_ALPHA_MODE_BLEND, STANDARD_MATERIAL_FLAGS_FOG_ENABLED_BIT, STANDARD_MATERIAL_FLAGS_UNLIT_BIT, pbr_input_new}

fn unlit_surface(emitter: u32, position: vec4<f32>, world_position: vec4<f32>, color: vec4<f32>, uv: vec2<f32>, slopes: mat2x2<f32>) -> PbrInput {
    var surface = pbr_input_new();
    surface.frag_coord = position;
    surface.world_position = world_position;
    surface.material.base_color = color * sample_image(styles[emitter].image, uv, slopes, view.mip_bias);
    surface.material.flags = STANDARD_MATERIAL_FLAGS_UNLIT_BIT | STANDARD_MATERIAL_FLAGS_FOG_ENABLED_BIT
        | select(STANDARD_MATERIAL_FLAGS_ALPHA_MODE_BLEND, STANDARD_MATERIAL_FLAGS_ALPHA_MODE_ADD, styles[emitter].is_additive != 0u);
    return surface;
}
