//! One mesh of textured leaves with soft edges, in no useful order.

use bevy::{
    mesh::{Indices, PrimitiveTopology},
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};

/// It fills a sphere of radius 1. The more leaves, the smaller they are.
pub fn spawn(world: &mut World, parent: Entity, leaves: u32) {
    let material = StandardMaterial {
        base_color_texture: Some(world.add_asset(leaf())),
        alpha_mode: AlphaMode::Blend,
        perceptual_roughness: 0.8,
        cull_mode: None,
        ..default()
    };
    let mesh = Mesh3d(world.add_asset(mesh(leaves)));
    let material = MeshMaterial3d::<StandardMaterial>(world.add_asset(material));
    world.spawn((mesh, material, ChildOf(parent)));
}

fn mesh(leaves: u32) -> Mesh {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut in_sphere = || loop {
        let point = Vec3::from_array([(); 3].map(|()| 2.0 * rng.f32() - 1.0));
        if point.length() < 1.0 {
            break point;
        }
    };
    let corners = [Vec2::ZERO, Vec2::X, Vec2::ONE, Vec2::Y];
    let size = vec2(5.0, 8.0) / (leaves as f32).sqrt();
    let (mut positions, mut normals, mut colors) = (Vec::new(), Vec::new(), Vec::new());
    for leaf in 0..leaves {
        let (center, tilt) = (in_sphere(), in_sphere());
        let outward = center.normalize();
        let turn = Quat::from_rotation_arc(Vec3::Z, (outward + tilt).normalize())
            * Quat::from_rotation_z(leaf as f32);
        positions.extend(corners.map(|uv| center + turn * ((uv - 0.5) * size).extend(0.0)));
        normals.extend([outward; 4]);
        // Shaded within, and turning red here and there at the tips.
        let light = center.length().powi(3);
        let hue = if light > 0.7 && leaf % 5 == 0 { 15.0 } else { 125.0 - 45.0 * light };
        let color = Color::hsl(hue + 15.0 * tilt.x, 0.7, 0.06 + 0.44 * light);
        colors.extend([color.to_linear().to_f32_array(); 4]);
    }
    let indices = (0..leaves).flat_map(|leaf| [0, 1, 2, 0, 2, 3].map(|corner| 4 * leaf + corner));
    Mesh::new(PrimitiveTopology::TriangleList, default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, positions)
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, normals)
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, corners.repeat(leaves as usize))
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors)
        .with_inserted_indices(Indices::U32(indices.collect()))
}

/// Grey, with a darker rib.
fn leaf() -> Image {
    const SIDE: u32 = 32;
    let texel = |index: u32| {
        let at = (uvec2(index % SIDE, index / SIDE).as_vec2() + 0.5) / SIDE as f32 * 2.0 - 1.0;
        let alpha = (6.0 * (0.95 - at.y * at.y - at.x.abs())).clamp(0.0, 0.95);
        let grey = 0.75 + at.x.abs().min(0.25);
        Srgba::new(grey, grey, grey, alpha).to_u8_array()
    };
    let size = Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 };
    let data = (0..SIDE * SIDE).flat_map(texel).collect();
    Image::new(size, TextureDimension::D2, data, TextureFormat::Rgba8UnormSrgb, default())
}
