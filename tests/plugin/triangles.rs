//! `SortTriangles` draws what a mesh draws whose triangles were sorted on the CPU.

use bevy::{
    camera::visibility::{NoCpuCulling, NoFrustumCulling, RenderLayers},
    mesh::{
        Indices, PrimitiveTopology, VertexAttributeValues,
        morph::{MeshMorphWeights, MorphAttributes},
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    prelude::*,
};
use bevy_gpu_sort::{GpuSortDiagnostics as Counts, prelude::*};
use fastrand::Rng;
use wgpu::Face;

use crate::{
    frame::{ROUNDING, View},
    scene::{
        self, BLUE, Extended, GREEN, RED, Scene, WHITE, at, glass, logged, puff, quads,
        unmixable_glass,
    },
};

type Triangle = ([Vec3; 3], LinearRgba);

/// Overlapping triangles around the origin.
fn soup(seed: u64, count: usize) -> Vec<Triangle> {
    let rng = &mut Rng::with_seed(seed);
    let vector = |rng: &mut Rng| Vec3::from_array([(); 3].map(|()| 2.0 * rng.f32() - 1.0));
    let triangle = |_| {
        let center = vector(rng);
        (
            [(); 3].map(|()| center + 0.7 * vector(rng)),
            LinearRgba::new(rng.f32(), rng.f32(), rng.f32(), 0.7),
        )
    };
    (0..count).map(triangle).collect()
}

/// Triangles that face a camera at the origin and cover its middle pixel.
fn layers(layers: &[(f32, LinearRgba)]) -> Vec<Triangle> {
    let corners = [vec2(-1.0, -1.0), vec2(1.0, -1.0), vec2(0.0, 2.0)];
    layers
        .iter()
        .map(|&(depth, color)| (corners.map(|corner| corner.extend(-depth)), color))
        .collect()
}

fn mesh(triangles: &[Triangle]) -> Mesh {
    let positions = Vec::from_iter(triangles.iter().flat_map(|&(corners, _)| corners));
    let colors = Vec::from_iter(triangles.iter().flat_map(|(_, color)| [color.to_vec4(); 3]));
    Mesh::new(PrimitiveTopology::TriangleList, default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, positions)
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors)
}

/// Its triangles are the other way round in its vertices.
fn indexed(triangles: &[Triangle], indices: fn(Vec<u16>) -> Indices) -> Mesh {
    let corners = (0..triangles.len() as u16)
        .rev()
        .flat_map(|triangle| [0, 1, 2].map(|corner| 3 * triangle + corner));
    mesh(&Vec::from_iter(triangles.iter().rev().copied()))
        .with_inserted_indices(indices(corners.collect()))
}

fn moved(triangles: &[Triangle], transform: Transform) -> Vec<Triangle> {
    triangles
        .iter()
        .map(|&(corners, color)| (corners.map(|corner| transform * corner), color))
        .collect()
}

fn clear_glass() -> StandardMaterial {
    glass(LinearRgba::WHITE)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    Standard,
    Other,
}

fn spawn(scene: &mut Scene, mesh: Mesh, look: Look, base: StandardMaterial) -> Entity {
    let mesh = Mesh3d(scene.asset(mesh));
    let entity = scene.spawn((mesh, SortTriangles));
    match look {
        Look::Standard => {
            let material = MeshMaterial3d(scene.asset::<StandardMaterial>(base));
            scene.entity(entity).insert(material).id()
        }
        Look::Other => {
            let material =
                MeshMaterial3d(scene.asset::<Extended>(Extended { base, extension: default() }));
            scene.entity(entity).insert(material).id()
        }
    }
}

/// With layers of colour at these depths.
pub fn layered(scene: &mut Scene, look: Look, depths: &[(f32, LinearRgba)]) -> Entity {
    spawn(scene, mesh(&layers(depths)), look, clear_glass())
}

/// What Bevy draws of these triangles once they are sorted.
fn reference(
    scene: &mut Scene,
    triangles: &[Triangle],
    material: StandardMaterial,
    (eye, msaa): (Transform, Msaa),
) -> View {
    let mut sorted = triangles.to_vec();
    let depth = |(corners, _): &Triangle| {
        corners.iter().map(|it| it.as_dvec3().dot(eye.forward().as_dvec3())).sum::<f64>()
    };
    sorted.sort_by(|a, b| depth(b).total_cmp(&depth(a)));
    let look = (
        Mesh3d(scene.asset(mesh(&sorted))),
        MeshMaterial3d(scene.asset::<StandardMaterial>(material)),
    );
    let (entity, camera) = (scene.spawn((look, RenderLayers::layer(1))), scene.add_camera(eye));
    scene.entity(camera).insert((RenderLayers::layer(1), msaa));
    let view = scene.settle_frame().views.remove(&camera).unwrap();
    [entity, camera].into_iter().for_each(|entity| scene.entity(entity).despawn());
    assert!(view.lit_pixels() > 500);
    view
}

fn eye(from: Vec3) -> Transform {
    Transform::from_translation(5.0 * from.normalize()).looking_at(Vec3::ZERO, Vec3::Y)
}

/// It is also run on a device without compute shaders.
pub fn check_one_mesh(scene: &mut Scene, looks: &[Look]) {
    let triangles = soup(1, 301);
    let wide = |indices: Vec<u16>| Indices::U32(indices.into_iter().map(u32::from).collect());
    let meshes = [mesh(&triangles), indexed(&triangles, Indices::U16), indexed(&triangles, wide)];
    let mirrored = Transform::from_scale(vec3(-1.0, 0.5, 1.0));
    let cases = [(Transform::IDENTITY, None), (mirrored, Some(Face::Back)), (mirrored, None)];
    for (mesh, (transform, cull_mode)) in meshes.into_iter().zip(cases) {
        let material = StandardMaterial { cull_mode, ..clear_glass() };
        let eyes = [eye(vec3(0.3, 0.2, 1.0)), eye(vec3(-1.0, 0.1, -0.4))];
        let expected = eyes.map(|eye| {
            reference(scene, &moved(&triangles, transform), material.clone(), (eye, Msaa::Off))
        });
        for &look in looks {
            let entity = spawn(scene, mesh.clone(), look, material.clone());
            scene.entity(entity).insert(transform);
            scene.set_camera(eyes[1]);
            scene.settle();
            for (eye, expected) in eyes.iter().zip(&expected) {
                scene.set_camera(*eye);
                scene
                    .view()
                    .assert_like(expected, if look == Look::Standard { ROUNDING } else { 0 });
            }
            assert_eq!(scene.count(Counts::TRIANGLES), 301);
            scene.entity(entity).remove::<SortTriangles>();
            assert!(scene.settle().differences(&expected[1], ROUNDING) > 100);
            scene.entity(entity).despawn();
        }
    }
    scene.set_camera(Transform::IDENTITY);
}

#[test]
fn a_mesh_with_any_indices_and_material_is_in_this_frame_s_order() {
    check_one_mesh(
        &mut Scene::with_extended_material(scene::settings()),
        &[Look::Standard, Look::Other],
    );
}

#[test]
fn instances_and_other_meshes_are_in_one_order_for_each_camera() {
    Scene::both_ways(|mut scene| {
        let soups = [soup(2, 150), soup(3, 2_000)];
        let (meshes, material) = (
            soups.each_ref().map(|it| scene.asset(indexed(it, Indices::U16))),
            scene.asset(clear_glass()),
        );
        let (root, mut all) =
            (scene.spawn((DepthSorted, SortTriangles, Visibility::Visible)), Vec::new());
        for (index, which) in [0, 0, 1, 0].into_iter().enumerate() {
            let place = Transform::from_xyz(index as f32 / 4.0, 0.0, 0.0)
                .with_rotation(Quat::from_rotation_y(index as f32));
            scene.spawn((
                Mesh3d(meshes[which].clone()),
                MeshMaterial3d::<StandardMaterial>(material.clone()),
                place,
                ChildOf(root),
            ));
            all.extend(moved(&soups[which], place));
        }
        let views =
            [(eye(vec3(0.2, 0.3, 1.0)), Msaa::Off), (eye(vec3(1.0, -0.5, -1.0)), Msaa::Sample4)];
        let expected = views.map(|view| reference(&mut scene, &all, clear_glass(), view));
        let cameras = [scene.camera, scene.add_camera(Transform::IDENTITY)];
        cameras
            .into_iter()
            .zip(views)
            .for_each(|(camera, view)| _ = scene.entity(camera).insert(view));
        let frame = scene.settle_frame();
        for (camera, expected) in cameras.iter().zip(expected) {
            // Transforming a vertex on the CPU may move an edge across a sample.
            assert!(frame.views[camera].differences(&expected, ROUNDING) <= 2);
        }
        assert_eq!(
            [Counts::TRIANGLES, Counts::DRAWS].map(|path| scene.count(path)),
            [2 * 2_450, 2]
        );
    });
}

#[test]
fn triangles_are_among_meshes_particles_and_glass_unless_their_material_is_another() {
    let mut scene = Scene::with_extended_material(scene::settings());
    // Eight bits would round each layer.
    scene.set_camera(bevy::camera::Hdr);
    let [red, green, blue, white] = [RED, GREEN, BLUE, WHITE].map(|color| color.with_alpha(0.25));
    layered(&mut scene, Look::Standard, &[(2.0, red), (9.0, green)]);
    spawn(
        &mut scene,
        mesh(&layers(&[(3.0, blue), (8.0, white)])),
        Look::Standard,
        unmixable_glass(1, LinearRgba::WHITE),
    );
    scene.marked(4.0, glass(green));
    scene.pane(7.0, glass(red));
    scene.emitter(&[puff(2.5, white), puff(8.5, blue)]);
    scene.styled(&[puff(5.0, red)], quads(), clear_glass());
    // Both are placed at their centres, 6 and 3.5.
    layered(&mut scene, Look::Other, &[(1.5, blue), (10.5, green)]);
    layered(&mut scene, Look::Other, &[(1.0, white), (6.0, red)]);
    scene.settle().assert_layers([
        green, blue, white, red, green, blue, red, green, red, white, blue, white, red,
    ]);
    assert_eq!(
        [Counts::MESHES_SORTED_WITHIN, Counts::PAST_DRAW_BUDGET].map(|path| scene.count(path)),
        [2, 0]
    );
}

pub fn check_ties(scene: &mut Scene, look: Look) {
    let corners = [vec3(-1.1, -0.7, -3.3), vec3(1.3, -0.9, -2.9), vec3(0.1, 1.7, -3.7)];
    let orders = [[0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1]];
    let colors = [RED, WHITE, GREEN, BLUE];
    let triangles = Vec::from_iter(
        orders.map(|order| order.map(|corner| corners[corner])).into_iter().zip(colors),
    );
    let entity = spawn(scene, mesh(&triangles), look, clear_glass());
    scene.settle();
    let mut rng = Rng::with_seed(4);
    for _ in 0..20 {
        scene.set_camera(
            Transform::from_xyz(rng.f32(), rng.f32(), rng.f32())
                .looking_at(vec3(0.1, 0.0, -3.3), Vec3::Y),
        );
        scene.view().assert_layers(colors);
    }
    scene.entity(entity).despawn();
    scene.set_camera(Transform::IDENTITY);
}

#[test]
fn triangles_that_tie_keep_their_authored_order_however_their_corners_go() {
    let mut scene = Scene::with_extended_material(scene::settings());
    [Look::Standard, Look::Other].into_iter().for_each(|look| check_ties(&mut scene, look));
}

/// The red layer follows a joint, and the green one a morph target.
pub fn check_poses(scene: &mut Scene, look: Look) {
    let mut target = vec![MorphAttributes::default(); 9];
    target[3..6].iter_mut().for_each(|way| way.position.z = -4.0);
    let joints =
        VertexAttributeValues::Uint16x4([[[0, 1, 0, 0]; 3], [[0; 4]; 3], [[0; 4]; 3]].concat());
    let mesh = mesh(&layers(&[(2.0, RED), (3.0, GREEN), (4.0, BLUE)]))
        .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_INDEX, joints)
        .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![vec4(0.5, 0.5, 0.0, 0.0); 9])
        .with_morph_targets(target);
    let (entity, joints) = (
        spawn(scene, mesh, look, clear_glass()),
        [(); 2].map(|()| scene.spawn(Transform::IDENTITY)),
    );
    let inverse_bindposes = scene.asset(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY; 2]));
    let weight = |weight| MeshMorphWeights::Value { weights: vec![weight] };
    // Bevy ignores a skinned mesh's own transform.
    let turned = Transform::from_rotation(Quat::from_rotation_y(3.0));
    scene.entity(entity).insert((
        SkinnedMesh { inverse_bindposes, joints: joints.into() },
        weight(0.0),
        turned,
        NoFrustumCulling,
    ));
    scene.settle().assert_layers([BLUE, GREEN, RED]);
    scene.entity(joints[1]).insert(at(6.0));
    scene.view().assert_layers([RED, BLUE, GREEN]);
    scene.entity(entity).insert(weight(0.375));
    scene.view().assert_layers([RED, GREEN, BLUE]);
    scene.set_camera(TriangleBudget(0));
    scene.entity(joints[1]).insert(at(0.0));
    scene.view().assert_layers([RED, GREEN, BLUE]);
    scene.set_camera(TriangleBudget::default());
    scene.view().assert_layers([GREEN, BLUE, RED]);
    scene.entity(entity).despawn();
}

#[test]
fn skinned_and_morphed_meshes_are_sorted_as_posed() {
    let mut scene = Scene::with_extended_material(scene::settings());
    [Look::Standard, Look::Other].into_iter().for_each(|look| check_poses(&mut scene, look));
}

#[test]
fn a_posed_mesh_is_lit_as_bevy_lights_it() {
    let mut scene = Scene::new();
    scene.spawn((
        DirectionalLight::default(),
        Transform::default().looking_to(vec3(-0.5, -0.3, -1.0), Vec3::Y),
    ));
    let ball = Sphere::new(1.0).mesh().uv(8, 6).with_generated_tangents().unwrap();
    let count = ball.count_vertices();
    let way = MorphAttributes::new(Vec3::X * 0.2, Vec3::Y * 0.5, Vec3::Z * 0.3);
    let ball = ball
        .with_inserted_attribute(
            Mesh::ATTRIBUTE_JOINT_INDEX,
            VertexAttributeValues::Uint16x4(vec![[0; 4]; count]),
        )
        .with_inserted_attribute(Mesh::ATTRIBUTE_JOINT_WEIGHT, vec![Vec4::X; count])
        .with_morph_targets(vec![way; count]);
    let normal_map_texture =
        Some(scene.asset(scene::striped(&[[240, 190, 240, 255], [120, 190, 250, 255]])));
    let material = StandardMaterial { normal_map_texture, ..Color::WHITE.with_alpha(0.8).into() };
    let entity = spawn(&mut scene, ball, Look::Standard, material);
    let joint = scene
        .spawn(at(4.0).with_rotation(Quat::from_rotation_z(1.0)).with_scale(vec3(1.4, 0.7, 1.0)));
    let inverse_bindposes = scene.asset(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY]));
    let pose = (
        SkinnedMesh { inverse_bindposes, joints: vec![joint] },
        MeshMorphWeights::Value { weights: vec![0.7] },
    );
    scene.entity(entity).insert((pose, NoFrustumCulling));
    let sorted = scene.settle();
    assert!(sorted.lit_pixels() > 500 && scene.count(Counts::MESHES_ON_GPU) == 1);
    scene.entity(entity).remove::<SortTriangles>();
    assert_eq!(scene.settle().differences(&sorted, 1), 0);
}

#[test]
fn a_mesh_that_changes_or_is_pooled_or_moves_out_from_under_the_mark_is_right_in_that_frame() {
    for look in [Look::Standard, Look::Other] {
        let mut scene = Scene::with_extended_material(scene::settings());
        let entity = layered(&mut scene, look, &[(2.0, RED), (3.0, GREEN)]);
        let parent = scene.spawn((SortTriangles, Visibility::Visible));
        scene.entity(entity).remove::<SortTriangles>().insert((ChildOf(parent), NoCpuCulling));
        scene.settle().assert_layers([GREEN, RED]);
        let handle = scene.world().get::<Mesh3d>(entity).unwrap().0.clone();
        // Each change leaves more of the pool unused, until it starts over.
        for step in 0..6 {
            let mut triangles =
                layers(&[(2.0, BLUE), (4.0 - 0.1 * step as f32, RED), (3.0, WHITE)]);
            triangles.extend(layers(&vec![(-1.0, GREEN); 3_000 * step]));
            scene
                .world_mut()
                .resource_mut::<Assets<Mesh>>()
                .insert(&handle, mesh(&triangles))
                .unwrap();
            scene.view().assert_layers([RED, WHITE, BLUE]);
        }
        scene.entity(entity).insert(scene::Pooled);
        scene.view().assert_layers([]);
        scene.entity(entity).remove::<scene::Pooled>();
        scene.settle().assert_layers([RED, WHITE, BLUE]);
        scene.entity(entity).remove::<ChildOf>();
        scene.view().assert_layers([BLUE, RED, WHITE]);
        scene.entity(entity).insert(ChildOf(parent));
        scene.view().assert_layers([RED, WHITE, BLUE]);
    }
}

#[test]
fn past_the_budget_the_smallest_on_screen_keep_their_authored_order() {
    let mut scene = Scene::new();
    layered(&mut scene, Look::Standard, &[(2.0, RED), (3.0, GREEN)]);
    layered(&mut scene, Look::Standard, &[(8.0, BLUE), (9.0, WHITE)]);
    let cases = [
        (4, [WHITE, BLUE, GREEN, RED], 0),
        (3, [BLUE, WHITE, GREEN, RED], 1),
        (1, [BLUE, WHITE, RED, GREEN], 2),
    ];
    for (budget, layers, past) in cases {
        scene.set_camera(TriangleBudget(budget));
        scene.settle().assert_layers(layers);
        assert_eq!(scene.count(Counts::PAST_TRIANGLE_BUDGET), past);
    }
}

#[test]
fn strips_are_drawn_as_before_with_one_warning() {
    let mut scene = Scene::new();
    for (depth, color) in [(2.0, RED), (3.0, GREEN)] {
        let corners = layers(&[(depth, color)])[0].0.to_vec();
        let strip = Mesh::new(PrimitiveTopology::TriangleStrip, default())
            .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, corners);
        spawn(&mut scene, strip, Look::Standard, glass(color));
    }
    scene.settle().assert_layers([GREEN, RED]);
    assert_eq!(logged(&["`SortTriangles` sorts only lists"]), 1);
}

#[test]
fn liquid_is_exactly_within_a_bottle_of_another_colour_which_can_change() {
    let mut scene = Scene::new();
    scene.set_camera(DrawBudget(0));
    let white = LinearRgba::WHITE;
    let bottle = spawn(
        &mut scene,
        mesh(&layers(&[(2.0, white), (5.0, white)])),
        Look::Standard,
        glass(GREEN),
    );
    spawn(&mut scene, mesh(&layers(&[(3.0, white), (4.0, white)])), Look::Standard, glass(RED));
    scene.settle().assert_layers([GREEN, RED, RED, GREEN]);
    assert_eq!(scene.count(Counts::DRAWS), 1);
    let material = scene.world().get::<MeshMaterial3d<StandardMaterial>>(bottle).unwrap().id();
    scene
        .world_mut()
        .resource_mut::<Assets<StandardMaterial>>()
        .insert(material, glass(BLUE))
        .unwrap();
    scene.view().assert_layers([BLUE, RED, RED, BLUE]);
}
