//! What is sorted by is what Bevy sorts by, as precisely as the inputs allow.

use bevy::{
    camera::{
        primitives::Aabb,
        visibility::{NoAutoAabb, NoFrustumCulling},
    },
    core_pipeline::prepass::DepthPrepass,
    math::DVec3,
    mesh::{
        VertexAttributeValues,
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    prelude::*,
    render::occlusion_culling::OcclusionCulling,
};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{
    gameplay::{await_order, engines},
    scene::{BLUE, GREEN, Puff, RED, Scene, WHITE, at, glass, other_glass, puff},
};

const FAR_AWAY: Vec3 = Vec3::new(636_000.0, 849_000.0, 500.0);

fn far_camera() -> Transform {
    Transform::from_translation(FAR_AWAY).looking_to(Vec3::new(0.1, 0.1, -1.0), Vec3::Y)
}

/// A quad whose vertices are this far behind its origin.
fn quad_behind(scene: &mut Scene, depth: f32) -> Mesh3d {
    Mesh3d(scene.asset(Mesh::from(Rectangle::new(1.0, 1.0)).translated_by(Vec3::NEG_Z * depth)))
}

#[test]
fn close_layers_far_from_the_origin_are_in_order_on_every_path() {
    let mut scene = Scene::new();
    scene.set_camera(far_camera());
    let place = |layer: usize| FAR_AWAY + Vec3::new(0.375, 0.375, -4.0 - layer as f32 / 512.0);
    for layers in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]] {
        let colors = [RED, GREEN, BLUE, WHITE];
        let back_to_front = layers.map(|layer| colors[layer]).into_iter().rev();
        // Marked in a lane, marked on the CPU, unmarked, and a particle.
        for kinds in ["llll", "lclc", "lulu", "pppp", "pcup"] {
            let spawn = |(layer, kind): (usize, u8)| {
                let (color, position) = (colors[layers[layer]], place(layer));
                let entity = match kind {
                    b'l' => scene.marked(0.0, glass(color)),
                    b'c' => scene.marked(0.0, other_glass(color)),
                    b'u' => {
                        scene.pane(0.0, if layer == 1 { other_glass(color) } else { glass(color) })
                    }
                    _ => return scene.emitter(&[Puff { position, ..puff(0.0, color) }]),
                };
                scene.entity(entity).insert(Transform::from_translation(position)).id()
            };
            let entities = Vec::from_iter(kinds.bytes().enumerate().rev().map(spawn));
            scene.settle().assert_layers(back_to_front.clone());
            entities.into_iter().for_each(|entity| scene.entity(entity).despawn());
        }
    }
}

/// Whether `depths` descend, but for the rounding of depths of their size.
#[track_caller]
fn assert_back_to_front(depths: impl Iterator<Item = f64>, count: usize) {
    let depths = Vec::from_iter(depths);
    assert_eq!(depths.len(), count);
    assert!(depths.iter().all(|depth| depth.abs() < 10.0));
    assert!(depths.is_sorted_by(|a, b| *a > b - 4e-6), "{depths:?}");
}

#[test]
fn particles_and_meshes_near_a_far_camera_are_ordered_as_f64_would() {
    let mut scene = Scene::new();
    let camera = GlobalTransform::from(far_camera());
    scene.set_camera(far_camera());
    let depth = |point: DVec3| -camera.affine().as_daffine3().inverse().transform_point3(point).z;
    let mut rng = Rng::with_seed(1);
    let mut near = || Vec3::from_array([(); 3].map(|()| rng.f32() - 0.5));
    let turned =
        Transform::from_rotation(Quat::from_rotation_z(0.7)).with_scale(Vec3::new(1.0, 2.0, 0.5));
    // Small coordinates in a far-away space, and large ones in a space at the origin.
    for space in [turned.with_translation(FAR_AWAY), turned] {
        let exact = space.compute_affine().as_daffine3();
        let ahead =
            exact.inverse().transform_point3((FAR_AWAY + 5.0 * Vec3::NEG_Z).as_dvec3()).as_vec3();
        let points = Vec::from_iter((0..300).map(|_| ahead + near()));
        let depth_of = |index: usize| depth(exact.transform_point3(points[index].as_dvec3()));

        let source = ParticleSource::new::<Vec3>(scene.buffer(&points));
        let mut entities = vec![scene.spawn((source, space))];
        for &point in &points {
            let dot = Mesh::new(wgpu::PrimitiveTopology::TriangleList, default())
                .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, vec![point; 3]);
            let mesh = Mesh3d(scene.asset(dot));
            entities.push(scene.spawn((mesh, space, DepthSorted, NoFrustumCulling)));
        }
        let (view, ids) = (scene.settle(), scene.ids(&entities[1..]));
        assert_back_to_front(
            view.particles.unwrap().into_iter().map(|id| depth_of(id as usize)),
            300,
        );
        let index_of = |id| ids.iter().position(|&known| known == id).unwrap();
        assert_back_to_front(view.entities.unwrap().into_iter().map(index_of).map(depth_of), 300);
        entities.into_iter().for_each(|entity| scene.entity(entity).despawn());
    }
}

#[test]
fn an_origin_far_from_the_world_s_keeps_close_layers_apart() {
    let mut scene = Scene::new();
    let layers = [2.0, 0.0, 3.0, 1.0].map(|layer| {
        scene.spawn((
            DepthSorted,
            Transform::from_translation(FAR_AWAY - Vec3::Z * (4.0 + layer / 512.0)),
        ))
    });
    for engine in engines() {
        let origin = scene.spawn((engine.by(Metric::Depth), far_camera()));
        let order = await_order(&mut scene, origin).into_iter().map(|(entity, _)| entity);
        assert!(order.eq([1, 3, 0, 2].map(|index| layers[index])));
    }
}

#[test]
fn a_sheared_camera_sorts_by_the_depth_in_its_view() {
    let mut scene = Scene::new();
    let (camera, parent) = (
        scene.camera,
        scene.spawn((Transform::from_scale(Vec3::new(3.0, 1.0, 1.0)), Visibility::Visible)),
    );
    scene.set_camera((
        ChildOf(parent),
        Transform::from_rotation(Quat::from_rotation_y(std::f32::consts::FRAC_PI_4)),
    ));
    for side in [0.1, -0.1] {
        let quads = [(-side, 3.0, RED), (side, 3.05, GREEN)].map(|(x, depth, color)| {
            let quad = scene.marked(0.0, glass(color));
            scene.entity(quad).insert((ChildOf(camera), Transform::from_xyz(x, 0.0, -depth))).id()
        });
        scene.settle().assert_layers([GREEN, RED]);
        quads.into_iter().for_each(|quad| scene.entity(quad).despawn());
    }
}

#[test]
fn a_mesh_is_sorted_by_its_own_centre_whatever_its_bounds() {
    for look in [glass, other_glass] {
        let mut scene = Scene::new();
        scene.marked(3.0, glass(GREEN));
        scene.marked(4.0, glass(BLUE));
        let red = scene.marked(2.0, look(RED));
        scene.settle();
        for reach in [6.0, 1e9] {
            scene.entity(red).insert(Aabb::from_min_max(
                Vec3::new(-0.5, -0.5, -reach),
                Vec3::new(0.5, 0.5, 0.0),
            ));
            scene.view().assert_layers([BLUE, GREEN, RED]);
        }

        let displaced = quad_behind(&mut scene, 5.0);
        scene.entity(red).remove::<Aabb>().insert((NoAutoAabb, displaced, at(0.0)));
        scene.view().assert_layers([RED, BLUE, GREEN]);
        assert!(!scene.entity(red).contains::<Aabb>());
    }
}

#[test]
fn a_mesh_that_loads_late_is_sorted_by_its_centre() {
    let mut scene = Scene::new();
    scene.marked(3.0, glass(GREEN));
    let (red, mesh) =
        (scene.marked(0.0, glass(RED)), scene.world().resource::<Assets<Mesh>>().reserve_handle());
    scene.entity(red).insert((Mesh3d(mesh.clone()), NoFrustumCulling));
    scene.settle().assert_layers([GREEN]);
    let quad = Mesh::from(Rectangle::new(1.0, 1.0)).translated_by(Vec3::NEG_Z * 5.0);
    scene.world_mut().resource_mut::<Assets<Mesh>>().insert(&mesh, quad).unwrap();
    scene.settle().assert_layers([RED, GREEN]);
}

#[test]
fn a_posed_mesh_keeps_its_bounds_or_the_lack_of_them_and_is_not_occluded() {
    let mut scene = Scene::with(false, GpuSortPlugin { all_blended_meshes: true }, |_| ());
    scene.set_camera((DepthPrepass, OcclusionCulling));
    let solid =
        |color: LinearRgba| StandardMaterial { alpha_mode: AlphaMode::Opaque, ..glass(color) };
    let wall = scene.pane(0.0, solid(LinearRgba::BLUE));
    scene.entity(wall).insert(at(4.0).with_scale(Vec3::splat(20.0)));

    let skinned = Mesh::from(Rectangle::new(1.0, 1.0))
        .with_inserted_attribute(
            Mesh::ATTRIBUTE_JOINT_INDEX,
            VertexAttributeValues::Uint16x4(vec![[0; 4]; 4]),
        )
        .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![Vec4::X; 4]);
    let inverse_bindposes = scene.asset(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY]));
    let skin = SkinnedMesh { inverse_bindposes, joints: vec![scene.spawn(at(2.0))] };
    let (posed, mesh) = (scene.pane(9.0, solid(LinearRgba::RED)), Mesh3d(scene.asset(skinned)));
    scene.entity(posed).insert((mesh, skin, NoFrustumCulling));
    let (bounded, own) =
        (scene.pane(9.0, glass(RED)), Aabb::from_min_max(Vec3::ZERO, Vec3::splat(7.0)));
    scene.entity(bounded).insert((NoFrustumCulling, own));

    scene.settle().assert_layers([LinearRgba::RED]);
    assert_eq!(scene.entity(posed).get::<Aabb>(), None);
    assert_eq!(scene.entity(bounded).get::<Aabb>(), Some(&own));
}

#[test]
fn a_camera_s_metric_holds_for_unmarked_glass_with_or_without_a_marked_mesh() {
    let mut scene = Scene::new();
    scene.set_camera(SortCamera { metric: Metric::Distance, ..default() });
    // Less deep, but farther away.
    let wide = scene.pane(0.0, glass(RED));
    scene.entity(wide).insert(Transform::from_xyz(3.0, 0.0, -4.0).with_scale(Vec3::splat(8.0)));
    scene.pane(4.5, other_glass(GREEN));
    let marked = scene.marked(2.0, glass(BLUE));
    scene.settle().assert_layers([RED, GREEN, BLUE]);
    scene.entity(marked).insert(at(-2.0));
    (0..3).for_each(|_| scene.view().assert_layers([RED, GREEN]));
    scene.entity(marked).despawn();
    (0..6).for_each(|_| scene.view().assert_layers([RED, GREEN]));
}

#[test]
fn an_origin_of_scale_zero_measures_as_one_that_is_not_turned() {
    let mut scene = Scene::new();
    let [far, near] = [5.0, 2.0].map(|depth| scene.spawn((DepthSorted, at(depth))));
    for metric in [Metric::Distance, Metric::Depth] {
        for engine in engines() {
            let origin = scene.spawn((engine.by(metric), Transform::from_scale(Vec3::ZERO)));
            assert_eq!(await_order(&mut scene, origin), [(near, 2.0), (far, 5.0)]);
        }
    }
}
