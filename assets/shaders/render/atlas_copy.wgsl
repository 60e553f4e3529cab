// Copies mip levels into the billboards' atlas. The image's own sampler fills the border around each.

#import bevy_gpu_sort::common::particle::GREATEST_HALF

@group(0) @binding(100) var image: texture_2d<f32>;
@group(0) @binding(101) var image_sampler: sampler;

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) @interpolate(flat) corner_and_size: vec4<f32>,
    @location(1) @interpolate(flat) level: f32,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32, @location(0) corner_and_size: vec4<f32>, @location(1) atlas_and_level: vec3<f32>) -> Corner {
    let texel = corner_and_size.xy - 1.0 + vec2<f32>(vec2(index % 2u, index / 2u)) * (corner_and_size.zw + 2.0);
    return Corner(vec4((2.0 * texel / atlas_and_level.xy - 1.0) * vec2(1.0, -1.0), 0.0, 1.0), corner_and_size, atlas_and_level.z);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    let uv = (corner.position.xy - corner.corner_and_size.xy) / corner.corner_and_size.zw;
    return min(textureSampleLevel(image, image_sampler, uv, corner.level), vec4(GREATEST_HALF));
}
