//! Many small objects, which are cheap to order as wholes.

use std::f32::consts::TAU;

use bevy::prelude::*;

pub fn spawn(world: &mut World, parent: Entity, count: u32) {
    let shapes = [
        Cuboid::from_length(0.6).into(),
        Tetrahedron::default().into(),
        Mesh::from(Cuboid::new(1.0, 0.7, 0.1)),
    ];
    let shapes = shapes.map(|shape| world.add_asset::<Mesh>(shape));
    let glass = |hue: usize| StandardMaterial {
        perceptual_roughness: 0.3,
        ..Color::hsla(hue as f32 * 22.5, 0.9, 0.55, 0.3).into()
    };
    let colors: Vec<_> =
        (0..16).map(|hue| world.add_asset::<StandardMaterial>(glass(hue))).collect();

    // Along a trefoil knot, which passes in front of and behind itself.
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..count {
        let along = rng.f32();
        let mut scatter = || Vec3::from_array([(); 3].map(|()| rng.f32() + rng.f32() - 1.0));
        let angle = along * TAU;
        let knot = vec3(
            angle.sin() + 2.0 * (2.0 * angle).sin(),
            0.62 * (angle.cos() - 2.0 * (2.0 * angle).cos()),
            -(3.0 * angle).sin(),
        );
        let transform = Transform::from_translation(knot + 0.5 * scatter())
            .with_rotation(Quat::from_scaled_axis(6.0 * scatter()))
            .with_scale(Vec3::splat(2.8 / (count as f32).cbrt()));
        let (shape, color) =
            (shapes[rng.usize(..3)].clone(), colors[(along * 16.0) as usize].clone());
        world.spawn((Mesh3d(shape), MeshMaterial3d(color), transform, ChildOf(parent)));
    }
}
