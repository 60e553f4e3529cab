//! The pixels of drawn particles.

use bevy::{camera::Hdr, core_pipeline::tonemapping::Tonemapping, prelude::*};
use bevy_gpu_sort::prelude::*;

use crate::{
    frame::{SIDE, blend},
    scene::{BLUE, GREEN, Puff, RED, Scene, WHITE, billboards, glass, puff, striped},
};

#[test]
fn two_emitters_interleave_with_msaa_and_hdr() {
    Scene::both_ways(|mut scene| {
        scene.emitter(&[puff(1.0, RED), puff(3.0, GREEN)]);
        scene.emitter(&[puff(2.0, BLUE), puff(4.0, WHITE)]);
        scene.settle().assert_layers([WHITE, GREEN, BLUE, RED]);
        scene.set_camera(Msaa::Sample4);
        scene.settle().assert_layers([WHITE, GREEN, BLUE, RED]);
        scene.set_camera(Hdr);
        scene.settle().assert_layers([WHITE, GREEN, BLUE, RED]);
    });
}

#[test]
fn additive_and_blended_particles_with_different_textures_share_one_order() {
    let mut scene = Scene::new();
    let [blended, additive] = [[2.0, 4.0], [3.0, 5.0]]
        .map(|depths| scene.emitter(&depths.map(|depth| puff(depth, WHITE))));
    let (red, blue) = (
        scene.asset(striped(&[[255, 0, 0, 255]; 3])),
        scene.asset(striped(&[[0, 0, 255, 255]; 40])),
    );
    scene.entity(blended).insert(Billboards { texture: red.clone(), ..billboards() });
    scene.entity(additive).insert(Billboards {
        texture: blue,
        blend: BillboardBlend::Add,
        ..billboards()
    });
    scene.settle().assert_color(SIDE / 2, SIDE / 2, LinearRgba::rgb(0.75, 0.0, 0.375));
    assert_eq!(scene.count(bevy_gpu_sort::GpuSortDiagnostics::DRAWS), 1);

    scene
        .world_mut()
        .resource_mut::<Assets<Image>>()
        .insert(&red, striped(&[[0, 255, 0, 255]; 3]))
        .unwrap();
    scene.view().assert_color(SIDE / 2, SIDE / 2, LinearRgba::rgb(0.0, 0.75, 0.375));
}

#[test]
fn a_billboard_has_its_size_and_rotation_and_faces_the_camera() {
    let mut scene = Scene::new();
    // Four units across the view, so 16 pixels a unit.
    let scaling_mode = bevy::camera::ScalingMode::FixedVertical { viewport_height: 4.0 };
    let projection = Projection::from(OrthographicProjection {
        scaling_mode,
        ..OrthographicProjection::default_3d()
    });
    scene.set_camera((
        projection,
        Transform::from_xyz(5.0, 3.0, 0.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    let red_on_top = scene.asset(striped(&[[[255, 0, 0, 255]; 8], [[0, 0, 255, 255]; 8]].concat()));
    let buffer = scene.buffer(&[Puff { size: 0.5, ..puff(0.0, WHITE) }]);
    let look = Billboards { texture: red_on_top, size: 2.0, ..billboards() };
    scene.spawn((
        crate::scene::source(buffer.clone()),
        look,
        Transform::from_scale(Vec3::splat(2.0)),
    ));
    let view = scene.settle();
    assert_eq!(view.lit_pixels(), 32 * 32);
    view.assert_color(32, 20, blend([RED]));
    view.assert_color(32, 44, blend([BLUE]));

    scene.write(
        &buffer,
        &[Puff { size: 0.5, rotation: std::f32::consts::FRAC_PI_2, ..puff(0.0, WHITE) }],
    );
    let view = scene.view();
    view.assert_color(20, 32, blend([RED]));
    view.assert_color(44, 32, blend([BLUE]));
}

#[test]
fn particles_are_drawn_when_their_emitter_is_off_screen() {
    let mut scene = Scene::new();
    let emitter =
        scene.emitter(&[Puff { position: Vec3::new(-100.0, 0.0, -53.0), ..puff(0.0, RED) }]);
    scene.entity(emitter).insert(Transform::from_xyz(100.0, 0.0, 50.0));
    scene.settle().assert_layers([RED]);
}

#[test]
fn particles_without_billboards_and_those_behind_a_wall_are_not_drawn() {
    let mut scene = Scene::new();
    scene.emitter(&[puff(2.0, RED), puff(5.0, GREEN)]);
    let undrawn = scene.emitter(&[puff(3.0, GREEN)]);
    scene.entity(undrawn).remove::<Billboards>();
    scene.pane(4.0, StandardMaterial { alpha_mode: AlphaMode::Opaque, ..glass(LinearRgba::BLUE) });
    scene.settle().assert_layers([LinearRgba::BLUE, RED]);
}

#[test]
fn billboards_are_tonemapped_like_meshes() {
    let mut scene = Scene::new();
    scene.set_camera(Tonemapping::Reinhard);
    let pane = scene.pane(2.0, glass(RED));
    let mesh = scene.settle();
    scene.entity(pane).despawn();
    scene.emitter(&[puff(2.0, RED)]);
    let billboard = scene.settle();
    assert!(!billboard.has_color(SIDE / 2, SIDE / 2, blend([RED])));
    assert_eq!(billboard.differences(&mesh, 1), 0);
}

#[test]
fn a_glass_pane_is_drawn_between_particles_wherever_it_moves() {
    Scene::both_ways(|mut scene| {
        scene.emitter(&[puff(2.0, RED), puff(4.0, GREEN)]);
        let pane = scene.pane(3.0, glass(BLUE));
        scene.settle().assert_layers([GREEN, BLUE, RED]);
        scene.entity(pane).insert(crate::scene::at(5.0));
        scene.view().assert_layers([BLUE, GREEN, RED]);
        scene.entity(pane).insert(crate::scene::at(1.0));
        scene.view().assert_layers([GREEN, RED, BLUE]);
    });
}
