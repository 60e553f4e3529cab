//! Changes on any frame leave no ghost and lose no mesh.

use bevy::{
    camera::visibility::{NoCpuCulling, RenderLayers, VisibilityRange},
    core_pipeline::oit::OrderIndependentTransparencySettings,
    prelude::*,
};
use bevy_gpu_sort::{GpuSortDiagnostics as Counts, prelude::*};

use crate::scene::{BLUE, GREEN, RED, Scene, WHITE, at, glass, other_glass, puff};

#[test]
fn every_change_shows_in_its_own_frame() {
    for gpu_culled in [false, true] {
        Scene::both_ways(|mut scene| {
            let spawn = |scene: &mut Scene, depth, color| {
                let quad = scene.marked(depth, glass(color));
                scene.insert_if(gpu_culled, quad, NoCpuCulling);
                quad
            };
            let [red, green] =
                [(2.0, RED), (4.0, GREEN)].map(|(depth, color)| spawn(&mut scene, depth, color));
            let white = scene.asset::<StandardMaterial>(glass(WHITE));
            scene.settle().assert_layers([GREEN, RED]);

            let blue = spawn(&mut scene, 3.0, BLUE);
            scene.view().assert_layers([GREEN, BLUE, RED]);
            scene.entity(blue).insert(Visibility::Hidden);
            scene.view().assert_layers([GREEN, RED]);
            scene.entity(blue).insert(Visibility::Inherited);
            scene.view().assert_layers([GREEN, BLUE, RED]);
            scene.entity(blue).insert(MeshMaterial3d(white.clone()));
            scene.view().assert_layers([GREEN, WHITE, RED]);

            // The newcomer takes over the id.
            scene.entity(green).despawn();
            let last = spawn(&mut scene, 1.0, BLUE);
            scene.view().assert_layers([WHITE, RED, BLUE]);
            scene.entity(red).remove::<DepthSorted>();
            scene.view().assert_layers([WHITE, RED, BLUE]);
            scene.entity(red).insert((DepthSorted, at(6.0)));
            scene.view().assert_layers([RED, WHITE, BLUE]);
            scene.entity(red).remove::<DepthSorted>().insert(DepthSorted);
            scene.entity(last).insert(Transform::from_xyz(100.0, 0.0, -1.0));
            scene.view().assert_layers([RED, WHITE]);
            scene.entity(last).insert(at(7.0));
            scene.view().assert_layers([BLUE, RED, WHITE]);
            scene.entity(last).remove::<Mesh3d>();
            scene.view().assert_layers([RED, WHITE]);
        });
    }
}

#[test]
fn meshes_and_materials_can_change_and_be_unloaded() {
    let mut scene = Scene::new();
    let [red, _] =
        [(2.0, RED), (3.0, GREEN)].map(|(depth, color)| scene.marked(depth, glass(color)));
    let (mesh, material) =
        (scene.asset::<Mesh>(Circle::new(1.0)), scene.asset::<StandardMaterial>(glass(RED)));
    scene.entity(red).insert((Mesh3d(mesh.clone()), MeshMaterial3d(material.clone())));
    scene.settle().assert_layers([GREEN, RED]);
    let set_mesh = |scene: &mut Scene, new: Mesh| {
        scene.world_mut().resource_mut::<Assets<Mesh>>().insert(&mesh, new).unwrap()
    };
    let set_material = |scene: &mut Scene, new| {
        scene.world_mut().resource_mut::<Assets<StandardMaterial>>().insert(&material, new).unwrap()
    };

    set_mesh(&mut scene, Mesh::from(Rectangle::new(1.0, 1.0)).translated_by(Vec3::NEG_Z * 3.0));
    scene.view().assert_layers([RED, GREEN]);
    set_material(&mut scene, glass(BLUE));
    scene.view().assert_layers([BLUE, GREEN]);
    set_material(
        &mut scene,
        StandardMaterial { alpha_mode: AlphaMode::Opaque, ..glass(LinearRgba::BLUE) },
    );
    scene.settle().assert_layers([LinearRgba::BLUE, GREEN]);
    set_material(&mut scene, glass(RED));
    scene.view().assert_layers([RED, GREEN]);

    scene.world_mut().resource_mut::<Assets<StandardMaterial>>().remove(&material);
    scene.world_mut().write_message(AssetEvent::Unused { id: material.id() });
    scene.view().assert_layers([GREEN]);
    set_material(&mut scene, glass(RED));
    scene.view().assert_layers([RED, GREEN]);
    scene.world_mut().resource_mut::<Assets<Mesh>>().remove(&mesh);
    scene.world_mut().write_message(AssetEvent::Unused { id: mesh.id() });
    scene.view().assert_layers([GREEN]);
    set_mesh(&mut scene, Circle::new(1.0).into());
    scene.view().assert_layers([GREEN, RED]);
}

#[test]
fn while_shaders_compile_no_frame_has_a_wrong_order_or_loses_a_mesh() {
    let mut scene = Scene::with(true, default(), |_| ());
    let quads = [(2.0, RED), (3.0, GREEN)].map(|(depth, color)| scene.marked(depth, glass(color)));
    let (mut frame, mut has_appeared, mut calm_frames) = (0, false, 0);
    while calm_frames < 10 {
        frame += 1;
        scene.entity(quads[0]).insert(at(if frame % 2 == 0 { 2.0 } else { 4.0 }));
        // Enough to outgrow the kernels that have compiled.
        if has_appeared && scene.count(Counts::ENTITIES) < 8_000 {
            scene.world_mut().spawn_batch(vec![DepthSorted; 500]);
        }
        let view = scene.view();
        has_appeared |=
            view.lit_pixels() > 0 && !view.pixels.iter().all(|pixel| *pixel == view.pixels[0]);
        if has_appeared {
            view.assert_layers(if frame % 2 == 0 { [GREEN, RED] } else { [RED, GREEN] });
        }
        let is_calm = has_appeared
            && scene.count(Counts::ENTITIES) > 8_000
            && scene.count(Counts::KERNELS_COMPILING) == 0;
        calm_frames = if is_calm { calm_frames + 1 } else { 0 };
        assert!(frame < 20_000);
    }
}

#[test]
fn render_layers_and_several_cameras_each_get_their_own() {
    let mut scene = Scene::new();
    let [_, green, _] = [(2.0, glass(RED)), (3.0, glass(GREEN)), (4.0, other_glass(BLUE))]
        .map(|(depth, look)| scene.marked(depth, look));
    scene.entity(green).insert(RenderLayers::layer(1));
    let behind = scene.add_camera(at(6.0).looking_to(Vec3::Z, Vec3::Y));
    scene.entity(behind).insert((
        RenderLayers::from_layers(&[0, 1]),
        Projection::from(OrthographicProjection {
            scale: 0.05,
            ..OrthographicProjection::default_3d()
        }),
    ));
    let frame = scene.settle_frame();
    frame.views[&scene.camera].assert_layers([BLUE, RED]);
    // The blue one shows it its culled back.
    frame.views[&behind].assert_layers([RED, GREEN]);

    for is_active in [false, true] {
        scene.entity(behind).get_mut::<Camera>().unwrap().is_active = is_active;
        scene.entity(green).insert(at(if is_active { 1.0 } else { 3.0 }));
        scene.frame();
    }
    scene.frame().views[&behind].assert_layers([GREEN, RED]);
}

#[test]
fn a_camera_that_comes_later_sees_meshes_that_the_gpu_culls() {
    let mut scene = Scene::new();
    for (depth, color) in [(2.0, RED), (3.0, GREEN)] {
        let quad = scene.marked(depth, glass(color));
        scene.entity(quad).insert(NoCpuCulling);
    }
    scene.settle();
    let late = scene.add_camera(Transform::IDENTITY);
    scene.frame().views[&late].assert_layers([GREEN, RED]);
}

#[test]
fn visibility_ranges_apply_on_every_path() {
    let mut scene = Scene::new();
    for (depth, look, gpu_culled) in
        [(2.0, glass(RED), false), (3.0, glass(GREEN), true), (4.0, other_glass(BLUE), true)]
    {
        let quad = scene.marked(depth, look);
        scene.entity(quad).insert(VisibilityRange::abrupt(2.5, 4.5));
        scene.insert_if(gpu_culled, quad, NoCpuCulling);
    }
    scene.settle().assert_layers([BLUE, GREEN]);
    scene.set_camera(at(-1.0));
    scene.settle().assert_layers([GREEN, RED]);
    scene.set_camera(at(-2.0));
    scene.view().assert_layers([RED]);
}

#[test]
fn transmissive_materials_and_cameras_with_oit_are_left_to_bevy() {
    let mut scene = Scene::new();
    scene.marked(2.0, glass(RED));
    scene.marked(3.0, glass(GREEN));
    let transmissive =
        scene.marked(9.0, StandardMaterial { specular_transmission: 0.5, ..default() });
    scene.settle();
    assert_eq!(scene.taken(), 2);
    scene.entity(transmissive).despawn();

    // Its buffers need more than the default limits.
    if scene.has_feature(wgpu::Features::INDIRECT_FIRST_INSTANCE) {
        scene.set_camera(OrderIndependentTransparencySettings::default());
        let view = scene.settle();
        assert_eq!(scene.taken(), 0);
        view.assert_layers([GREEN, RED]);
    }
}

#[test]
fn meshes_that_go_while_the_cpu_orders_them_leave_no_ghost() {
    let mut scene = Scene::new();
    let first = scene.marked(2.0, glass(RED));
    let clones = |scene: &mut Scene, count| {
        Vec::from_iter((0..count).map(|_| scene.entity(first).clone_and_spawn()))
    };
    scene.world_mut().spawn_batch(vec![DepthSorted; 2_000]);
    let mut doomed = clones(&mut scene, 2_000);
    scene.settle();
    let emitter = scene.emitter(&[puff(1.0, GREEN)]);
    scene.settle();
    doomed.extend(clones(&mut scene, 8_000));
    scene.frame();
    doomed.into_iter().for_each(|entity| scene.entity(entity).despawn());
    scene.frame();

    scene.world_mut().spawn_batch(vec![(DepthSorted, at(3.0)); 2_000]);
    scene.entity(emitter).despawn();
    scene.view().assert_layers([RED]);
}
