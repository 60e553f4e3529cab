//! The order that each camera gets.

use bevy::{
    camera::{
        primitives::Aabb,
        visibility::{NoFrustumCulling, RenderLayers},
    },
    diagnostic::{DiagnosticPath, DiagnosticsStore},
    prelude::*,
    render::diagnostic::RenderDiagnosticsPlugin,
};
use bevy_gpu_sort::{GpuSortDiagnostics, NoOrder, prelude::*};

use crate::scene::{RED, Scene, at, puff};

fn ball(position: Vec3) -> impl Bundle {
    (
        DepthSorted,
        Transform::from_translation(position),
        Visibility::Visible,
        Aabb::from_min_max(Vec3::splat(-0.1), Vec3::splat(0.1)),
    )
}

fn turned_around(z: f32) -> Transform {
    Transform::from_xyz(0.0, 0.0, z).looking_to(Vec3::Z, Vec3::Y)
}

#[test]
fn with_culling_off_any_depth_is_in_order() {
    let mut scene = Scene::new();
    let [zero, far, behind, near] = [0.0, 2000.0, -5.0, 5.0]
        .map(|depth| scene.spawn((ball(Vec3::NEG_Z * depth), NoFrustumCulling)));
    assert_eq!(scene.view().entities, Ok(scene.ids(&[far, near, zero, behind])));

    scene.entity(behind).remove::<NoFrustumCulling>();
    assert_eq!(scene.view().entities, Ok(scene.ids(&[far, near, zero])));
}

#[test]
fn centimetres_stay_apart_beside_an_outlier_at_ten_kilometres() {
    let mut scene = Scene::new();
    let mut balls: Vec<_> = (0..3000)
        .map(|index| index * 7 % 3000)
        .map(|step| (step, scene.spawn(ball(Vec3::NEG_Z * (1.0 + 0.01 * step as f32)))))
        .collect();
    balls.push((i32::MAX, scene.spawn(ball(Vec3::NEG_Z * 10_000.0))));
    balls.sort_by_key(|&(step, _)| -step);
    let expected: Vec<_> = balls.into_iter().map(|(_, ball)| ball).collect();
    assert_eq!(scene.view().entities, Ok(scene.ids(&expected)));
}

#[test]
fn radial_order_ignores_turning_and_orthographic_order_is_planar() {
    let mut scene = Scene::new();
    // Farther away, but less deep until the camera turns its way.
    let [aside, ahead] = [Vec3::new(3.0, 0.0, -4.9), Vec3::new(0.0, 0.0, -5.0)]
        .map(|position| scene.spawn((ball(position), NoFrustumCulling)));
    let turned = |angle| Transform::from_rotation(Quat::from_rotation_y(angle));
    assert_eq!(scene.view().entities, Ok(scene.ids(&[ahead, aside])));
    scene.set_camera(turned(-0.5));
    assert_eq!(scene.view().entities, Ok(scene.ids(&[aside, ahead])));

    for angle in [-0.5, 0.0, 0.5, 3.0] {
        scene.set_camera((turned(angle), SortCamera { metric: Metric::Distance, ..default() }));
        assert_eq!(scene.view().entities, Ok(scene.ids(&[aside, ahead])));
    }
    scene.set_camera((turned(0.0), Projection::from(OrthographicProjection::default_3d())));
    assert_eq!(scene.view().entities, Ok(scene.ids(&[ahead, aside])));
    scene.set_camera(SortCamera { metric: Metric::Axis(Dir3::X), ..default() });
    assert_eq!(scene.view().entities, Ok(scene.ids(&[aside, ahead])));
}

#[test]
fn a_camera_cut_is_right_in_the_same_frame() {
    Scene::both_ways(|mut scene| {
        let puffs: Vec<_> =
            (0..20_000).map(|index| puff(2.0 + index as f32 / 4096.0, RED)).collect();
        let source = crate::scene::source(scene.buffer(&puffs));
        scene.spawn(source);
        assert_eq!(scene.settle().particles, Ok((0..20_000).rev().collect()));
        scene.set_camera(turned_around(-10.0));
        assert_eq!(scene.view().particles, Ok((0..20_000).collect()));
    });
}

#[test]
fn cameras_come_and_go_and_each_has_its_own_order() {
    let mut scene = Scene::new();
    let [a, b, c] =
        [Vec3::new(0.2, 0.0, -4.0), Vec3::new(-0.2, 0.0, -5.0), Vec3::new(0.0, 0.0, -6.0)]
            .map(|position| scene.spawn(ball(position)));
    let (first, opposed) = (scene.camera, scene.add_camera(turned_around(-10.0)));
    let frame = scene.frame();
    assert_eq!(frame.views[&first].entities, Ok(scene.ids(&[c, b, a])));
    assert_eq!(frame.views[&opposed].entities, Ok(scene.ids(&[a, b, c])));

    let third =
        scene.add_camera(Transform::from_xyz(10.0, 0.0, -5.0).looking_to(Vec3::NEG_X, Vec3::Y));
    scene.entity(first).despawn();
    let frame = scene.frame();
    assert_eq!(frame.views.len(), 2);
    assert_eq!(frame.views[&opposed].entities, Ok(scene.ids(&[a, b, c])));
    assert_eq!(frame.views[&third].entities, Ok(scene.ids(&[b, c, a])));
}

#[test]
fn only_what_a_camera_sees_is_in_its_order() {
    let mut scene = Scene::new();
    assert_eq!(scene.view().entities, Err(NoOrder::Empty));
    let [seen, hidden, elsewhere, gone, unmarked, disabled] =
        [6.0, 5.0, 4.0, 3.0, 2.0, 1.5].map(|depth| scene.spawn(ball(Vec3::NEG_Z * depth)));
    scene.spawn(ball(Vec3::new(50.0, 0.0, -1.0)));
    scene.spawn(ball(Vec3::NAN));
    assert_eq!(
        scene.view().entities,
        Ok(scene.ids(&[seen, hidden, elsewhere, gone, unmarked, disabled]))
    );

    scene.entity(hidden).insert(Visibility::Hidden);
    scene.entity(elsewhere).insert(RenderLayers::none().with(70));
    scene.entity(gone).despawn();
    scene.entity(unmarked).remove::<DepthSorted>();
    scene.entity(disabled).insert(bevy::ecs::entity_disabling::Disabled);
    assert_eq!(scene.view().entities, Ok(scene.ids(&[seen])));

    scene.set_camera(RenderLayers::none().with(70));
    assert_eq!(scene.view().entities, Ok(scene.ids(&[elsewhere])));
    scene.entity(elsewhere).remove::<RenderLayers>();
    assert_eq!(scene.view().entities, Ok(vec![]));
    scene.set_camera(RenderLayers::layer(0));
    scene.entity(disabled).remove::<bevy::ecs::entity_disabling::Disabled>();
    assert_eq!(scene.view().entities, Ok(scene.ids(&[seen, elsewhere, disabled])));
}

#[test]
fn counts_and_gpu_time_reach_the_diagnostics() {
    let mut scene = Scene::with(false, default(), |app| {
        app.add_plugins(RenderDiagnosticsPlugin);
    });
    scene.spawn((DepthSorted, at(1.0)));
    scene.emitter(&[puff(1.0, RED), puff(-5.0, RED), puff(2.0, RED)]);
    scene.settle();
    scene.settle();
    assert_eq!(scene.count(GpuSortDiagnostics::ENTITIES), 1);
    assert_eq!(scene.count(GpuSortDiagnostics::PARTICLES), 3);
    assert_eq!(scene.count(GpuSortDiagnostics::DRAWS), 1);
    let is_timed = scene.has_feature(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
    let store = scene.world().resource::<DiagnosticsStore>();
    let visible = store
        .get_measurement(&DiagnosticPath::const_new("render/gpu_sort/camera_0/visible_particles"));
    assert_eq!(visible.map(|count| count.value), is_timed.then_some(2.0));
    assert_eq!(store.get_measurement(&GpuSortDiagnostics::GPU_TIME).is_some(), is_timed);
}

#[test]
fn marked_meshes_outlast_a_frame_in_which_their_camera_has_no_size() {
    let mut scene = Scene::new();
    scene.marked(2.0, crate::scene::glass(RED));
    scene.settle().assert_layers([RED]);
    let replace = |mut commands: Commands, camera: Single<(Entity, &Camera)>| {
        let fresh = Camera { computed: default(), ..camera.1.clone() };
        commands.entity(camera.0).insert((fresh, Projection::default()));
    };
    scene.add_systems(Last, replace.run_if(run_once));
    scene.settle().assert_layers([RED]);
}
