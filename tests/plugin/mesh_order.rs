//! Marked meshes are drawn in exact order, in every mix.

use std::num::NonZeroU16;

use bevy::{
    camera::visibility::{NoCpuCulling, NoFrustumCulling},
    mesh::{
        morph::{MeshMorphWeights, MorphAttributes},
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    prelude::*,
    render::view::NoIndirectDrawing,
};
use bevy_gpu_sort::{GpuSortDiagnostics as Counts, prelude::*};
use fastrand::Rng;
use wgpu::{Face, Features};

use crate::{
    frame::{ROUNDING, View},
    scene::{BLUE, GREEN, RED, Scene, WHITE, at, glass, other_glass, puff, unmixable_glass},
};

/// What it takes to order mixed meshes on the GPU.
const FULL_PATH: Features =
    Features::INDIRECT_FIRST_INSTANCE.union(Features::MULTI_DRAW_INDIRECT_COUNT);

type Object = (Mesh3d, MeshMaterial3d<StandardMaterial>, Transform);

/// Randomly coloured and turned objects in this many draw groups, which cannot be mixed.
fn cloud(scene: &mut Scene, count: usize, meshes: &[Mesh], groups: usize) -> Vec<Object> {
    // Only bindless materials can share a group.
    let materials = if scene.is_bindless() { 8 } else { groups };
    let look = |index, color| StandardMaterial {
        cull_mode: Some(Face::Back),
        ..unmixable_glass(index % groups, color)
    };
    cloud_of(scene, count, meshes, materials, look)
}

pub fn cloud_of(
    scene: &mut Scene,
    count: usize,
    meshes: &[Mesh],
    materials: usize,
    look: impl Fn(usize, LinearRgba) -> StandardMaterial,
) -> Vec<Object> {
    let mut rng = Rng::with_seed(1);
    let mut color = || LinearRgba::new(rng.f32(), rng.f32(), rng.f32(), 0.8);
    let painted = |mesh: &Mesh| {
        let colors: Vec<_> = (0..mesh.count_vertices()).map(|_| color().to_vec4()).collect();
        scene.asset(mesh.clone().with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors))
    };
    let meshes: Vec<_> = meshes.iter().map(painted).collect();
    let materials: Vec<_> = (0..materials).map(|index| scene.asset(look(index, color()))).collect();
    // Distinct along every axis, since stock Bevy breaks ties in its own way.
    let axes = [(); 3].map(|()| {
        let mut steps: Vec<_> =
            (0..count).map(|step| step as f32 / count as f32 * 4.0 - 2.0).collect();
        rng.shuffle(&mut steps);
        steps
    });
    let object = |index: usize| {
        let transform =
            Transform::from_translation(Vec3::from_array(axes.each_ref().map(|axis| axis[index])))
                .with_rotation(
                    Quat::from_rotation_y(rng.f32()) * Quat::from_rotation_z(6.0 * rng.f32()),
                );
        (
            Mesh3d(rng.choice(&meshes).unwrap().clone()),
            MeshMaterial3d(rng.choice(&materials).unwrap().clone()),
            transform,
        )
    };
    (0..count).map(object).collect()
}

/// Stock Bevy is right only for freshly spawned, still objects, and without indirect drawing.
fn reference(scene: &mut Scene, objects: &[Object], eyes: &[Transform]) -> Vec<View> {
    let original = scene.camera;
    scene.camera = scene.add_camera(Transform::IDENTITY);
    scene.set_camera(NoIndirectDrawing);
    let entities: Vec<_> = objects.iter().map(|object| scene.spawn(object.clone())).collect();
    let views = eyes.iter().map(|&eye| {
        scene.set_camera(eye);
        scene.settle()
    });
    let views: Vec<_> = views.collect();
    assert!(views.iter().all(|view| view.lit_pixels() > 1_000));
    entities.into_iter().chain([scene.camera]).for_each(|entity| scene.entity(entity).despawn());
    scene.camera = original;
    views
}

fn six_sides() -> Vec<Transform> {
    let from = |side: Vec3| {
        Transform::from_translation(7.0 * side)
            .looking_at(Vec3::ZERO, side.any_orthonormal_vector())
    };
    Vec3::AXES.into_iter().flat_map(|axis| [from(axis), from(-axis)]).collect()
}

/// Spawns `objects`, marking those that `is_marked` picks, and compares with the reference.
#[track_caller]
pub fn assert_like_reference(
    scene: &mut Scene,
    objects: &[Object],
    is_marked: impl Fn(usize) -> bool,
    gpu_culled: bool,
    tolerance: u8,
) {
    let eyes = six_sides();
    let expected = reference(scene, objects, &eyes);
    for (index, object) in objects.iter().enumerate() {
        let entity = scene.spawn(object.clone());
        scene.insert_if(gpu_culled, entity, NoCpuCulling);
        scene.insert_if(is_marked(index), entity, DepthSorted);
    }
    scene.set_camera(eyes[0]);
    scene.settle();
    for (eye, expected) in eyes.into_iter().zip(expected) {
        scene.set_camera(eye);
        scene.view().assert_like(&expected, tolerance);
    }
}

/// Without the full path, one group takes the mixed lane.
fn rounding(scene: &Scene) -> u8 {
    if scene.has_feature(FULL_PATH) { 0 } else { ROUNDING }
}

pub fn shapes() -> [Mesh; 3] {
    [
        Cuboid::from_length(0.5).into(),
        Sphere::new(0.3).mesh().uv(6, 4),
        Tetrahedron::default().into(),
    ]
}

#[test]
fn a_thousand_cubes_from_six_sides_are_one_draw() {
    Scene::both_ways(|mut scene| {
        let cubes = cloud(&mut scene, 1_000, &shapes()[..1], 1);
        let rounding = rounding(&scene);
        assert_like_reference(&mut scene, &cubes, |_| true, false, rounding);
        assert_eq!((scene.count(Counts::MESHES_ON_GPU), scene.count(Counts::DRAWS)), (1_000, 1));
    });
}

#[test]
fn mixed_meshes_and_materials_are_one_draw_with_or_without_indices() {
    for meshes in [shapes(), shapes().map(Mesh::with_duplicated_vertices)] {
        let mut scene = Scene::new();
        let objects = cloud(&mut scene, 600, &meshes, 1);
        let rounding = rounding(&scene);
        assert_like_reference(&mut scene, &objects, |_| true, true, rounding);
        assert_eq!((scene.count(Counts::MESHES_ON_GPU), scene.count(Counts::DRAWS)), (600, 1));
    }
}

#[test]
fn a_few_unmarked_objects_and_other_groups_cut_the_gpu_order() {
    Scene::both_ways(|mut scene| {
        let mut objects = cloud(&mut scene, 800, &shapes(), 1);
        let additive =
            scene.asset(StandardMaterial { alpha_mode: AlphaMode::Add, ..unmixable_glass(1, RED) });
        objects[..300].iter_mut().for_each(|object| object.1.0 = additive.clone());
        objects.drain(100..300);
        let rounding = rounding(&scene);
        assert_like_reference(&mut scene, &objects, |index| index < 560, false, rounding);
        let counts =
            (scene.count(Counts::MESHES_ON_GPU), scene.count(Counts::MESHES_IN_MIXED_GROUPS));
        assert_eq!(counts, (460, 100));
    });
}

#[test]
fn groups_that_cannot_be_mixed_are_in_exact_order_on_the_cpu() {
    let mut scene = Scene::new();
    let objects = cloud(&mut scene, 600, &shapes(), 4);
    assert_like_reference(&mut scene, &objects, |_| true, false, 0);
    assert_eq!(scene.count(Counts::MESHES_IN_MIXED_GROUPS), 600);
}

#[test]
fn as_many_depth_slices_as_meshes_are_exact_and_few_bound_the_draws() {
    let mut scene = Scene::new();
    let objects = cloud(&mut scene, 200, &shapes(), 4);
    let sliced = |slices| SortCamera { depth_slices: NonZeroU16::new(slices), ..default() };
    scene.set_camera(sliced(200));
    assert_like_reference(&mut scene, &objects, |_| true, false, 0);

    let exact = scene.view();
    scene.set_camera(sliced(8));
    let approximate = scene.settle();
    assert_eq!(approximate.lit_pixels(), exact.lit_pixels());
    assert_eq!(scene.count(Counts::DRAWS) == 8 * 4, scene.has_feature(FULL_PATH));
    assert_eq!(approximate.differences(&exact, 0) > 0, scene.has_feature(FULL_PATH));
}

#[test]
fn meshes_particles_and_a_pane_interleave_with_and_without_slices() {
    Scene::both_ways(|mut scene| {
        scene.emitter(&[puff(2.0, RED), puff(4.0, GREEN), puff(7.0, WHITE)]);
        scene.marked(3.0, glass(BLUE));
        scene.marked(6.0, other_glass(RED));
        scene.pane(5.0, glass(BLUE));
        let layers = [WHITE, RED, BLUE, GREEN, BLUE, RED];
        scene.settle().assert_layers(layers);
        assert_eq!(
            (scene.count(Counts::MESHES_AMONG_PARTICLES), scene.count(Counts::DRAWS)),
            (2, 6)
        );

        // A slice's particles come after its meshes, so only the farthest one is out of place.
        scene.set_camera(SortCamera { depth_slices: NonZeroU16::new(4), ..default() });
        let is_sliced = scene.has_feature(Features::INDIRECT_FIRST_INSTANCE);
        scene.settle().assert_layers(if is_sliced {
            [RED, WHITE, BLUE, BLUE, GREEN, RED]
        } else {
            layers
        });
    });
}

#[test]
fn sixty_four_layers_under_msaa() {
    let mut scene = Scene::new();
    scene.set_camera((Msaa::Sample4, NoIndirectDrawing));
    let mut rng = Rng::with_seed(3);
    let layer = |index: u32| {
        let quad = scene.pane(
            2.0 + (index * 27 % 64) as f32 / 32.0,
            glass(LinearRgba::new(rng.f32(), rng.f32(), rng.f32(), 0.2)),
        );
        scene.entity(quad).get_mut::<Transform>().unwrap().rotate_z(rng.f32());
        quad
    };
    let quads: Vec<_> = (0..64).map(layer).collect();
    let expected = scene.settle();
    scene.camera = scene.add_camera(Transform::IDENTITY);
    scene.set_camera(Msaa::Sample4);
    quads.into_iter().for_each(|quad| _ = scene.entity(quad).insert(DepthSorted));
    assert_eq!(scene.settle().differences(&expected, 0), 0);
}

#[test]
fn meshes_are_ordered_by_the_centre_of_their_bounds_and_by_bias() {
    let mut scene = Scene::new();
    let [near, far] = [(2.0, RED), (8.0, GREEN)].map(|(depth, color)| {
        let mesh =
            scene.asset(Mesh::from(Rectangle::new(1.0, 1.0)).translated_by(Vec3::NEG_Z * depth));
        let quad = scene.marked(0.0, glass(color));
        scene.entity(quad).insert((Mesh3d(mesh), NoFrustumCulling)).id()
    });
    scene.settle().assert_layers([GREEN, RED]);
    scene.entity(near).remove::<NoFrustumCulling>();
    let biased = scene.asset(StandardMaterial { depth_bias: 7.0, ..glass(GREEN) });
    scene.entity(far).insert(MeshMaterial3d::<StandardMaterial>(biased));
    scene.settle().assert_layers([RED, GREEN]);
}

#[test]
fn a_moved_quad_takes_its_place_in_that_frame() {
    Scene::both_ways(|mut scene| {
        let parent = scene.spawn((Transform::IDENTITY, Visibility::Visible));
        let [red, _, green] = [(2.0, glass(RED)), (3.0, glass(BLUE)), (4.0, other_glass(GREEN))]
            .map(|(depth, look)| scene.marked(depth, look));
        scene.entity(parent).add_child(red);
        scene.settle().assert_layers([GREEN, BLUE, RED]);
        scene.entity(parent).insert(at(3.0));
        scene.view().assert_layers([RED, GREEN, BLUE]);
        scene.entity(green).insert(at(1.0));
        scene.view().assert_layers([RED, BLUE, GREEN]);
    });
}

#[test]
fn coincident_quads_keep_their_order_while_all_else_changes() {
    #[derive(Component)]
    struct Tag;
    let mut scene = Scene::new();
    let mut rng = Rng::with_seed(4);
    let early: Vec<_> = (0..20).map(|_| scene.marked(-5.0, glass(WHITE))).collect();
    let quads = [glass(RED), other_glass(GREEN), glass(BLUE)].map(|look| scene.marked(3.3, look));
    scene.settle();
    let mut others = early;
    for _ in 0..300 {
        // Out of the middle pixel's way, and enough of them to shift between GPU and CPU order.
        for _ in 0..rng.usize(..4) {
            let quad =
                scene.marked(0.0, if rng.bool() { glass(WHITE) } else { other_glass(WHITE) });
            others.push(
                scene.entity(quad).insert(Transform::from_xyz(2.5, 0.0, -7.0 - rng.f32())).id(),
            );
        }
        for _ in 0..rng.usize(..4).min(others.len()) {
            scene.entity(others.swap_remove(rng.usize(..others.len()))).despawn();
        }
        let mut quad = scene.entity(rng.choice(quads).unwrap());
        _ = if quad.contains::<Tag>() { quad.remove::<Tag>() } else { quad.insert(Tag) };
        scene.set_camera(
            Transform::from_xyz(rng.f32() - 0.5, rng.f32() - 0.5, rng.f32())
                .looking_at(at(3.3).translation, Vec3::Y),
        );
        scene.view().assert_layers([RED, GREEN, BLUE]);
    }
}

#[test]
fn twenty_thousand_still_overlapping_quads_give_identical_frames() {
    let mut scene = Scene::new();
    let quads = cloud(&mut scene, 20_000, &[Rectangle::new(0.3, 0.3).into()], 1);
    scene.world_mut().spawn_batch(quads.into_iter().map(|quad| (quad, DepthSorted)));
    scene.set_camera(at(-7.0));
    let first = scene.settle();
    assert!(first.lit_pixels() > 1_000);
    for _ in 0..10 {
        assert_eq!(scene.view().differences(&first, 0), 0);
    }
}

#[test]
fn skinned_and_morphed_meshes_stay_with_bevy_but_take_their_place() {
    let mut scene = Scene::new();
    let quad = Mesh::from(Rectangle::new(1.0, 1.0));
    let [skinned, morphed, twin] = [(2.0, RED), (4.0, BLUE), (4.0, WHITE)]
        .map(|(depth, color)| scene.marked(depth, glass(color)));
    scene.marked(3.0, glass(GREEN));

    let joints = bevy::mesh::VertexAttributeValues::Uint16x4(vec![[0; 4]; 4]);
    let with_joints = quad.clone().with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_INDEX, joints);
    let with_joints = scene
        .asset(with_joints.with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![Vec4::X; 4]));
    let inverse_bindposes = scene.asset(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY]));
    scene
        .entity(skinned)
        .insert((Mesh3d(with_joints), SkinnedMesh { inverse_bindposes, joints: vec![skinned] }));
    let with_targets = scene.asset(quad.with_morph_targets(vec![MorphAttributes::default(); 4]));
    for entity in [morphed, twin] {
        scene
            .entity(entity)
            .insert((Mesh3d(with_targets.clone()), MeshMorphWeights::Value { weights: vec![0.0] }));
    }
    scene.settle().assert_layers([BLUE, WHITE, GREEN, RED]);
    assert_eq!(scene.count(Counts::MESHES_DEFORMED_OR_LIGHTMAPPED), 3);

    scene.entity(skinned).insert(at(5.0));
    scene.view().assert_layers([RED, BLUE, WHITE, GREEN]);
}

#[test]
fn one_setting_takes_every_blended_mesh_but_leaves_gameplay_alone() {
    let mut scene = Scene::with(false, GpuSortPlugin { all_blended_meshes: true }, |_| ());
    let [red, blue] =
        [(2.0, RED), (3.0, BLUE)].map(|(depth, color)| scene.pane(depth, glass(color)));
    scene.entity(blue).insert(DepthSorted);
    let origin = scene.spawn(SortOrigin::nearest_first());
    scene.settle().assert_layers([BLUE, RED]);
    assert_eq!(scene.world().resource::<SortedEntities>().get(origin).unwrap().iter().count(), 1);
    scene.entity(blue).remove::<DepthSorted>();
    scene.entity(red).insert(at(4.0));
    scene.view().assert_layers([RED, BLUE]);
    scene.entity(blue).insert(at(5.0));
    scene.view().assert_layers([BLUE, RED]);
}

#[test]
#[ignore = "needs a driver with bindless materials, as in .ci/run"]
fn with_bindless_materials_many_share_one_draw() {
    let mut scene = Scene::new();
    for (depth, color) in [(2.0, RED), (4.0, BLUE), (3.0, GREEN)] {
        scene.marked(depth, glass(color));
    }
    scene.settle().assert_layers([BLUE, GREEN, RED]);
    assert_eq!((scene.count(Counts::MESHES_ON_GPU), scene.count(Counts::DRAWS)), (3, 1));
}
