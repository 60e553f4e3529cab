//! An entity's life can take any legal course.

use bevy::{
    camera::visibility::NoCpuCulling,
    ecs::{entity_disabling::Disabled, lifecycle::HookContext, world::DeferredWorld},
    prelude::*,
};
use bevy_gpu_sort::{SortId, prelude::*};

use crate::{
    gameplay::{await_order, engines, order},
    headless,
    scene::{self, BLUE, GREEN, Pooled, RED, Scene, at, glass, puff},
};

#[derive(Component)]
struct Enemy;

#[test]
fn entities_can_come_and_go_while_the_orders_are_out_of_the_world() {
    let mut scene = Scene::new();
    let origins = engines().map(|origin| scene.spawn(origin));
    let [first, second, third] = [1.0, 2.0, 3.0].map(|depth| scene.spawn((DepthSorted, at(depth))));
    await_order(&mut scene, origins[1]);

    let newcomer = scene.world_mut().resource_scope(|world, sorted: Mut<SortedEntities>| {
        let mut orders =
            origins.map(|origin| sorted.get(origin).unwrap().iter().map(|hit| hit.entity));
        assert!(orders.iter_mut().all(|order| order.next() == Some(first)));
        world.despawn(second);
        let newcomer = world.spawn((DepthSorted, at(4.0))).id();
        assert!(orders.into_iter().all(|order| order.eq([third])));
        newcomer
    });
    let crowd = Vec::from_iter(scene.world_mut().spawn_batch(vec![DepthSorted; 5_000]));
    scene.frame();
    crowd.into_iter().for_each(|entity| scene.entity(entity).despawn());
    assert_eq!(scene.view().entities, Ok(scene.ids(&[newcomer, third, first])));
    for origin in origins {
        assert_eq!(await_order(&mut scene, origin), [(first, 1.0), (third, 3.0), (newcomer, 4.0)]);
    }
}

#[test]
fn a_pooled_mesh_goes_and_comes_back_with_any_disabling_component() {
    fn check<Off: Component + Clone>(off: Off) {
        Scene::both_ways(|mut scene| {
            let origin = scene.spawn(SortOrigin::nearest_first().on_gpu());
            let [red, green, blue] = [(2.0, RED), (3.0, GREEN), (4.0, BLUE)]
                .map(|(depth, color)| scene.marked(depth, glass(color)));
            scene.entity(green).insert(NoCpuCulling);
            scene.settle();
            for frames in [1, 5] {
                [red, green]
                    .into_iter()
                    .for_each(|entity| _ = scene.entity(entity).insert(off.clone()));
                for _ in 0..frames {
                    let view = scene.view();
                    view.assert_layers([BLUE]);
                    assert_eq!(view.entities, Ok(scene.ids(&[blue])));
                }
                [red, green]
                    .into_iter()
                    .for_each(|entity| _ = scene.entity(entity).remove::<Off>());
                scene.view().assert_layers([BLUE, GREEN, RED]);
                assert_eq!(await_order(&mut scene, origin).len(), 3);
            }
        });
    }
    check(Disabled);
    check(Pooled);
}

#[test]
fn a_pooled_mesh_survives_renumbering() {
    let mut scene = Scene::new();
    let crowd = Vec::from_iter(scene.world_mut().spawn_batch(vec![DepthSorted; 5_000]));
    let red = scene.marked(2.0, glass(RED));
    scene.entity(red).insert(NoCpuCulling);
    scene.settle();
    scene.entity(red).insert(Pooled);
    crowd.into_iter().for_each(|entity| scene.entity(entity).despawn());
    (0..3).for_each(|_| scene.view().assert_layers([]));
    assert_eq!(scene.ids(&[red]), [0]);
    scene.entity(red).remove::<Pooled>();
    scene.view().assert_layers([RED]);
}

#[test]
fn pooled_emitters_and_origins_stop_and_start_again() {
    let mut scene = Scene::new();
    let (emitter, target) = (scene.emitter(&[puff(2.0, RED)]), scene.spawn((DepthSorted, at(1.0))));
    let origin = scene.spawn(SortOrigin::nearest_first().on_gpu());
    scene.settle();
    [emitter, origin].into_iter().for_each(|entity| _ = scene.entity(entity).insert(Pooled));
    scene.view().assert_layers([]);
    assert_eq!(order(&scene, origin), None);
    [emitter, origin].into_iter().for_each(|entity| _ = scene.entity(entity).remove::<Pooled>());
    scene.view().assert_layers([RED]);
    assert_eq!(await_order(&mut scene, origin), [(target, 1.0)]);
}

#[test]
fn an_order_leaves_out_at_once_whoever_no_longer_belongs_in_it() {
    let mut scene = Scene::new();
    let origins = engines().map(|origin| scene.spawn(origin.only::<Enemy>()));
    let [disabled, pooled, friend, unmarked, enemy] =
        [1.0, 2.0, 3.0, 4.0, 5.0].map(|depth| scene.spawn((DepthSorted, Enemy, at(depth))));
    await_order(&mut scene, origins[1]);
    // Results of the old scene are on their way.
    scene.update();
    scene.entity(disabled).insert(Disabled);
    scene.entity(pooled).insert(Pooled);
    scene.entity(friend).remove::<Enemy>();
    scene.entity(unmarked).remove::<DepthSorted>();
    for _ in 0..4 {
        assert!(origins.iter().all(|&origin| order(&scene, origin).unwrap() == [(enemy, 5.0)]));
        scene.frame();
    }
}

#[test]
fn the_plugin_can_come_before_bevy_s_or_after_meshes() {
    let every_mesh = GpuSortPlugin { all_blended_meshes: true };
    let mut early = App::new();
    early.add_plugins(every_mesh.clone());
    let early = Scene::of(headless::add_bevy(early, scene::settings().into(), false), false);
    let late = Scene::with(false, every_mesh, |app| {
        let world = app.world_mut();
        let (mesh, material) =
            (world.add_asset(Rectangle::new(1.0, 1.0)), world.add_asset(glass(BLUE)));
        world.spawn((Mesh3d(mesh), MeshMaterial3d::<StandardMaterial>(material), at(4.0)));
        world.spawn((DepthSorted, Pooled));
    });
    for (mut scene, behind) in [(early, None), (late, Some(BLUE))] {
        scene.pane(2.0, glass(RED));
        scene.pane(3.0, glass(GREEN));
        scene.settle().assert_layers(behind.into_iter().chain([GREEN, RED]));
        assert_eq!(scene.taken(), 2 + u32::from(behind.is_some()));
    }
}

#[test]
fn inserting_moving_or_removing_an_id_is_harmless() {
    let mut scene = Scene::new();
    let [red, green, blue] = [(2.0, RED), (3.0, GREEN), (4.0, BLUE)]
        .map(|(depth, color)| scene.marked(depth, glass(color)));
    let stranger = scene.spawn(at(1.0));
    scene.settle();
    let copy = scene.entity(green).get::<SortId>().unwrap().clone();
    scene.entity(red).insert(copy);
    let taken = scene.entity(blue).take::<SortId>().unwrap();
    scene.entity(stranger).insert(taken);
    scene.entity(green).insert(SortId::default());
    for _ in 0..2 {
        let view = scene.view();
        view.assert_layers([BLUE, GREEN, RED]);
        assert_eq!(view.entities, Ok(scene.ids(&[blue, green, red])));
    }
    assert!(!scene.entity(stranger).contains::<SortId>());
}

#[test]
fn a_hook_can_mark_and_a_disabled_entity_can_be_cloned() {
    #[derive(Component, Clone)]
    #[component(on_add = mark)]
    struct Glass;
    fn mark(mut world: DeferredWorld, context: HookContext) {
        world.commands().entity(context.entity).insert(DepthSorted);
    }
    let mut scene = Scene::new();
    let prefab = scene.pane(2.0, glass(RED));
    scene.entity(prefab).insert((Glass, Pooled));
    let copy = scene.entity(prefab).clone_and_spawn();
    scene.entity(copy).remove::<Pooled>();
    let view = scene.settle();
    view.assert_layers([RED]);
    assert_eq!(view.entities, Ok(scene.ids(&[copy])));
}
