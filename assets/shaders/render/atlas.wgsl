// A texture in the atlas, filtered as its own sampler would.
#define_import_path bevy_gpu_sort::render::atlas

#import bevy_gpu_sort::render::bindings::Image

@group(2) @binding(100) var atlas: texture_2d<f32>;
@group(2) @binding(101) var linear_sampler: sampler;

const BORDERS: f32 = 2.0;

// `packing.rs` lays the levels out.
fn sample_level(image: Image, level: u32, uv: vec2<f32>, is_nearest: bool) -> vec4<f32> {
    var corner = image.corner;
    var size = image.size;
    for (var finer = 0u; finer < level; finer++) {
        corner += select(vec2(0.0, 1.0), vec2(1.0, 0.0), finer == 0u) * (size + BORDERS);
        size = max(floor(size / 2.0), vec2(1.0));
    }
    // With MSAA, a pixel's centre may lie outside its quad.
    let texel = clamp(select(uv * size, floor(uv * size) + 0.5, is_nearest), vec2(-0.5), size + 0.5);
    return textureSampleLevel(atlas, linear_sampler, (corner + texel) / vec2<f32>(textureDimensions(atlas)), 0.0);
}

// `slopes` are the derivatives of `uv`, which a browser refuses to take in a branch.
fn sample_image(image: Image, uv: vec2<f32>, slopes: mat2x2<f32>, mip_bias: f32) -> vec4<f32> {
    let texels_per_pixel = max(length(slopes[0] * image.size), length(slopes[1] * image.size));
    let lod = clamp(log2(texels_per_pixel) + mip_bias, image.lod_clamp.x, image.lod_clamp.y);
    let is_nearest = (image.modes & select(1u, 2u, lod > 0.0)) != 0u;
    let level = clamp(select(lod, ceil(lod - 0.5), (image.modes & 4u) != 0u), 0.0, f32(image.levels - 1u));
    let finer = sample_level(image, u32(level), uv, is_nearest);
    if fract(level) == 0.0 {
        return finer;
    }
    return mix(finer, sample_level(image, u32(level) + 1u, uv, is_nearest), fract(level));
}

// Brings a point that may lie outside the image into it. Quads stay within its border.
fn wrap(image: Image, uv: vec2<f32>) -> vec2<f32> {
    let modes = (vec2(image.modes) >> vec2(3u, 5u)) & vec2(3u);
    return select(select(uv, fract(uv), modes == vec2(1u)), 1.0 - abs(1.0 - 2.0 * fract(uv / 2.0)), modes == vec2(2u));
}
