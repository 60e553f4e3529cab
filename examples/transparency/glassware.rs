//! Meshes within meshes, for which no order of whole objects is right.

use std::f32::consts::TAU;

use bevy::{
    mesh::{Indices, PrimitiveTopology},
    prelude::*,
};

/// Radii and heights, from the bottom up.
type Outline = &'static [(f32, f32)];

const BOTTLE: Outline =
    &[(0.0, 0.0), (0.4, 0.0), (0.42, 0.1), (0.42, 1.2), (0.36, 1.4), (0.15, 1.65), (0.13, 2.1)];
const JUICE: Outline =
    &[(0.0, 0.08), (0.33, 0.08), (0.35, 0.15), (0.35, 0.9), (0.35, 0.95), (0.0, 0.95)];
const TUMBLER: Outline = &[(0.0, 0.0), (0.3, 0.0), (0.32, 0.06), (0.42, 1.0)];
const WINE: Outline =
    &[(0.0, 0.08), (0.25, 0.08), (0.27, 0.14), (0.32, 0.6), (0.32, 0.65), (0.0, 0.65)];
const STRAW: Outline = &[(0.045, 0.15), (0.045, 1.45)];

pub fn spawn(world: &mut World, parent: Entity) {
    let (bottle, tumbler) = (Transform::IDENTITY, Transform::from_xyz(0.72, 0.0, 0.5));
    let straw = tumbler.with_rotation(Quat::from_rotation_z(-0.2));
    for (outline, color, transform) in [
        (BOTTLE, Color::srgba(0.1, 0.6, 0.75, 0.3), bottle),
        (JUICE, Color::srgba(1.0, 0.45, 0.0, 0.9), bottle),
        (TUMBLER, Color::srgba(0.7, 0.8, 1.0, 0.14), tumbler),
        (WINE, Color::srgba(0.7, 0.02, 0.12, 0.8), tumbler),
        (STRAW, Color::srgba(1.0, 0.95, 0.5, 0.9), straw),
    ] {
        let material = StandardMaterial {
            perceptual_roughness: 0.25,
            double_sided: true,
            cull_mode: None,
            ..color.into()
        };
        let mesh = Mesh3d(world.add_asset(turned(outline)));
        let material = MeshMaterial3d::<StandardMaterial>(world.add_asset(material));
        world.spawn((mesh, material, transform, ChildOf(parent)));
    }
}

/// The outline, turned about the y axis. Triangles are placed by their centres, so they are kept short.
fn turned(outline: Outline) -> Mesh {
    const AROUND: u32 = 64;
    let rings = outline.windows(2).flat_map(|ends| {
        let [from, to] = [ends[0], ends[1]].map(Vec2::from);
        let steps = (from.distance(to) / 0.03).ceil();
        (0..=steps as u32).map(move |step| (from.lerp(to, step as f32 / steps), (from - to).perp()))
    });
    let (positions, normals): (Vec<_>, Vec<_>) = rings
        .flat_map(|(point, normal)| {
            (0..AROUND).map(move |step| {
                let turn = Quat::from_rotation_y(TAU * step as f32 / AROUND as f32);
                (turn * point.extend(0.0), turn * normal.normalize().extend(0.0))
            })
        })
        .unzip();
    let indices = (0..positions.len() as u32 - AROUND).flat_map(|this| {
        let next = this - this % AROUND + (this + 1) % AROUND;
        [this, next, next + AROUND, this, next + AROUND, this + AROUND]
    });
    Mesh::new(PrimitiveTopology::TriangleList, default())
        .with_inserted_indices(Indices::U32(indices.collect()))
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, positions)
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, normals)
}
