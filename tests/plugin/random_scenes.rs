//! Random still scenes look as they do in a Bevy without the plugin.

use bevy::{
    camera::{
        primitives::Aabb,
        visibility::{NoAutoAabb, NoFrustumCulling, RenderLayers, VisibilityRange},
    },
    core_pipeline::tonemapping::Tonemapping,
    prelude::*,
    render::view::NoIndirectDrawing,
};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{
    frame::{ROUNDING, View},
    headless,
    scene::{self, Scene, at, glass, other_glass},
};

fn vector(rng: &mut Rng, reach: f32) -> Vec3 {
    Vec3::from_array([(); 3].map(|()| (2.0 * rng.f32() - 1.0) * reach))
}

/// Turned, and scaled unevenly, so that a child's is sheared.
fn transform(rng: &mut Rng, reach: f32) -> Transform {
    Transform {
        translation: vector(rng, reach),
        rotation: Quat::from_scaled_axis(vector(rng, 2.0)),
        scale: 1.0 + vector(rng, 0.5),
    }
}

/// Spawns the same scene for the same seed, and returns what its own camera sees.
fn picture(scene: &mut Scene, seed: u64, marks: bool) -> View {
    let rng = &mut Rng::with_seed(seed);
    let (old_camera, root) =
        (scene.camera, scene.spawn((transform(rng, 50.0), Visibility::Visible)));
    scene.camera = scene.add_camera(at(-8.0).with_scale(0.5 + rng.f32() * Vec3::ONE));
    _ = scene.world_mut().try_despawn(old_camera);
    scene.set_camera(ChildOf(root));
    // Stock Bevy is in order only without indirect drawing.
    scene.insert_if(!marks, scene.camera, NoIndirectDrawing);
    let fog = DistanceFog {
        color: Color::srgb(0.1, 0.2, 0.5),
        falloff: FogFalloff::Linear { start: 2.0, end: 30.0 },
        ..default()
    };
    scene.insert_if(rng.bool(), scene.camera, fog);
    scene.insert_if(rng.bool(), scene.camera, (bevy::camera::Hdr, Tonemapping::Reinhard));

    let mut parents = vec![root];
    let looks: [fn(_) -> _; 2] = if rng.bool() { [glass, glass] } else { [glass, other_glass] };
    for _ in 0..60 {
        let shape = Mesh::from(Cuboid::from_length(1.0)).translated_by(vector(rng, 1.0));
        let color = LinearRgba::new(rng.f32(), rng.f32(), rng.f32(), 0.7);
        let look = StandardMaterial {
            depth_bias: rng.f32() * f32::from(rng.bool()),
            ..rng.choice(looks).unwrap()(color)
        };
        let (mesh, material) = (scene.asset::<Mesh>(shape), scene.asset::<StandardMaterial>(look));
        let parent = if rng.bool() { root } else { *rng.choice(&parents).unwrap() };
        let entity = scene.spawn((
            Mesh3d(mesh),
            MeshMaterial3d(material),
            transform(rng, 1.5),
            ChildOf(parent),
        ));
        let own_bounds = Aabb { center: vector(rng, 2.0).into(), half_extents: Vec3A::splat(4.0) };
        let mut entity = scene.entity(entity);
        _ = match rng.u8(..12) {
            0 => entity.insert(NoFrustumCulling),
            1 => entity.insert(NoAutoAabb),
            2 => entity.insert((NoAutoAabb, own_bounds)),
            3 => entity.insert(RenderLayers::layer(1)),
            4 => entity.insert(VisibilityRange {
                use_aabb: rng.bool(),
                ..VisibilityRange::abrupt(0.0, 8.0)
            }),
            _ => &mut entity,
        };
        // Bevy batches unmarked neighbours in any order, so each of the few has its own mesh.
        if (rng.u8(..8) > 0) & marks {
            entity.insert(DepthSorted);
        }
        parents.push(entity.id());
    }
    let view = scene.settle();
    assert_eq!(scene.taken() > 30, marks);
    scene.entity(root).despawn();
    view
}

#[test]
fn marking_meshes_changes_no_pixel_of_a_still_scene() {
    let mut stock = Scene::of(headless::app(scene::settings(), false), false);
    let mut marked = Scene::new();
    for seed in 0..12 {
        let expected = picture(&mut stock, seed, false);
        assert!(expected.lit_pixels() > 500);
        println!("seed {seed}");
        picture(&mut marked, seed, true).assert_like(&expected, ROUNDING);
    }
}
