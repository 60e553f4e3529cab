// Fog, tonemapping and blending as in Bevy's own shader, but with one blend state for blended,
// premultiplied and additive particles, so that they can share a draw.
#define_import_path bevy_gpu_sort::render::finish

#import bevy_pbr::pbr_functions::main_pass_post_lighting_processing
#import bevy_pbr::pbr_types::{PbrInput, STANDARD_MATERIAL_FLAGS_ALPHA_MODE_BLEND, STANDARD_MATERIAL_FLAGS_ALPHA_MODE_RESERVED_BITS}
#ifdef OIT_ENABLED
#import bevy_core_pipeline::oit::oit_draw
#endif

fn alpha_mode(input: PbrInput) -> u32 {
    return input.material.flags & STANDARD_MATERIAL_FLAGS_ALPHA_MODE_RESERVED_BITS;
}

fn finish(input: PbrInput, lit: vec4<f32>) -> vec4<f32> {
    let color = main_pass_post_lighting_processing(input, lit);
#ifdef BLEND_PREMULTIPLIED_ALPHA
    if alpha_mode(input) == STANDARD_MATERIAL_FLAGS_ALPHA_MODE_BLEND {
#ifdef OIT_ENABLED
        oit_draw(input.frag_coord, color);
        return vec4(0.0);
#else ifdef TONEMAP_IN_SHADER
        // The target has 8 bits, so blending would have clamped the colour first.
        return saturate(vec4(color.rgb, 1.0)) * saturate(color.a);
#else
        return vec4(color.rgb * color.a, color.a);
#endif
    }
#endif
    return color;
}
