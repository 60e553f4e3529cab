//! `DepthSorted` reaches the meshes below it.

use bevy::{asset::io::embedded::EmbeddedAssetRegistry, prelude::*};
use bevy_gpu_sort::{SortId, prelude::*};

use crate::{
    gameplay::{await_order, engines},
    scene::{BLUE, GREEN, RED, Scene, at, glass},
};

#[test]
fn the_meshes_of_a_marked_gltf_scene_are_drawn_sorted_and_stay_out_of_gameplay() {
    let mut scene = Scene::new();
    let file = include_bytes!("../data/two-panes.gltf");
    scene.world().resource::<EmbeddedAssetRegistry>().insert_asset(
        default(),
        "panes.gltf".as_ref(),
        file,
    );
    let model = scene.world().load_asset("embedded://panes.gltf#Scene0");
    let root = scene.spawn((WorldAssetRoot(model), DepthSorted, at(4.0)));
    let has_loaded = |_| {
        scene.frame();
        scene.taken() == 2
    };
    assert!((0..2_000).any(has_loaded));
    scene.settle().assert_layers([GREEN, RED]);
    scene.entity(root).insert(at(4.0).looking_to(Vec3::Z, Vec3::Y));
    scene.view().assert_layers([RED, GREEN]);
    for engine in engines() {
        let origin = scene.spawn(engine);
        assert_eq!(await_order(&mut scene, origin), [(root, 4.0)]);
    }
}

#[test]
fn a_mesh_is_sorted_for_as_long_as_a_mark_is_above_it() {
    let mut scene = Scene::new();
    let [root, branch, elsewhere] =
        [(); 3].map(|()| scene.spawn((Transform::IDENTITY, Visibility::Visible)));
    let [red, green, blue] = [(2.0, RED), (3.0, GREEN), (4.0, BLUE)]
        .map(|(depth, color)| scene.pane(depth, glass(color)));
    scene.entity(branch).insert(ChildOf(root)).add_children(&[red, green]);
    scene.settle();
    let expect = |scene: &mut Scene, sorted: &[Entity]| {
        assert_eq!(
            scene
                .view()
                .entities
                .unwrap_or_default()
                .into_iter()
                .filter(|id| *id != 0)
                .collect::<Vec<_>>(),
            scene.ids(sorted)
        );
        assert!(
            [red, green, blue]
                .iter()
                .all(|mesh| scene.entity(*mesh).contains::<SortId>() == sorted.contains(mesh))
        );
        scene.settle();
        assert_eq!(scene.taken() as usize, sorted.len());
    };
    // The root has id 0.
    scene.entity(root).insert(DepthSorted);
    expect(&mut scene, &[green, red]);
    scene.entity(blue).insert(ChildOf(red));
    expect(&mut scene, &[blue, green, red]);
    scene.entity(red).insert(ChildOf(elsewhere));
    expect(&mut scene, &[green]);
    scene.entity(root).remove::<DepthSorted>();
    expect(&mut scene, &[]);
}

#[test]
fn a_deep_hierarchy_is_reached_to_its_end() {
    let mut app = App::new();
    let world = app.add_plugins(GpuSortPlugin::default()).world_mut();
    let root = world.spawn(DepthSorted).id();
    let leaf =
        (0..50_000).fold(root, |parent, _| world.spawn((Mesh3d::default(), ChildOf(parent))).id());
    app.update();
    assert_eq!(app.world().get::<SortId>(leaf).map(SortId::get), Some(50_000));
}

#[test]
fn the_first_mark_of_an_app_reaches_children_that_a_scene_wrote_before_it() {
    let mut scene = Scene::new();
    let material = MeshMaterial3d(scene.asset::<StandardMaterial>(glass(RED)));
    let mut world = World::new();
    let pane = (Mesh3d(scene.quad.clone()), material, at(2.0));
    world.spawn((DepthSorted, Visibility::Visible)).with_child(pane);
    let registry = scene.world().resource::<AppTypeRegistry>().clone();
    WorldAsset::new(world)
        .write_to_world_with(scene.world_mut(), &mut default(), &registry)
        .unwrap();
    scene.settle().assert_layers([RED]);
    assert_eq!(scene.taken(), 1);
}
