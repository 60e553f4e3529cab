//! `SortedEntities`, from both engines.

use bevy::{diagnostic::FrameCount, prelude::*};
use bevy_gpu_sort::{Order, prelude::*};
use fastrand::Rng;

use crate::scene::{Scene, at, logged, start_log};

#[derive(Component)]
struct Enemy;

pub fn order(app: &App, origin: Entity) -> Option<Vec<(Entity, f32)>> {
    Some(
        app.world()
            .resource::<SortedEntities>()
            .get(origin)?
            .iter()
            .map(|hit| (hit.entity, hit.distance))
            .collect(),
    )
}

/// Runs frames until `origin` has an order of the scene as it is now.
pub fn await_order(scene: &mut Scene, origin: Entity) -> Vec<(Entity, f32)> {
    let now = scene.world().resource::<FrameCount>().0;
    for _ in 0..20_000 {
        scene.frame();
        if scene
            .world()
            .resource::<SortedEntities>()
            .get(origin)
            .is_some_and(|order| order.frame() >= now)
        {
            return order(scene, origin).unwrap();
        }
    }
    panic!("no order came");
}

pub fn engines() -> [SortOrigin; 2] {
    [SortOrigin::nearest_first(), SortOrigin::nearest_first().on_gpu()]
}

#[test]
fn both_engines_give_the_stable_order_of_all_that_is_asked_for() {
    Scene::both_ways(|mut scene| {
        let mut rng = Rng::with_seed(1);
        // Whole coordinates tie often, and their squares are exact.
        let mut entities = Vec::new();
        for _ in 0..6_000 {
            let (position, is_enemy) =
                (Vec3::from_array([(); 3].map(|()| rng.i32(-20..20) as f32)), rng.bool());
            let entity = scene.spawn((
                DepthSorted,
                Transform::from_translation(position),
                Visibility::Hidden,
            ));
            scene.insert_if(is_enemy, entity, Enemy);
            entities.push((entity, position, is_enemy));
        }
        scene.spawn((Enemy, at(0.0)));
        let from = Vec3::new(1.0, 2.0, 3.0);
        for engine in engines() {
            for (metric, order, limit, enemies_only) in [
                (Metric::Distance, Order::Ascending, None, false),
                (Metric::Distance, Order::Descending, Some(100), true),
                (Metric::Depth, Order::Descending, None, true),
                (Metric::Axis(Dir3::Y), Order::Ascending, Some(700), false),
                (Metric::Depth, Order::Ascending, Some(0), false),
            ] {
                let mut origin =
                    if enemies_only { engine.clone().only::<Enemy>() } else { engine.clone() };
                (origin.metric, origin.order, origin.limit) = (metric, order, limit);
                let origin = scene.spawn((origin, DepthSorted, Transform::from_translation(from)));

                let measure = |position: Vec3| match metric {
                    Metric::Distance => position.distance(from),
                    Metric::Depth => from.z - position.z,
                    Metric::Axis(_) => position.y - from.y,
                };
                let asked_for =
                    entities.iter().filter(|&&(.., is_enemy)| is_enemy || !enemies_only);
                let mut expected: Vec<_> =
                    asked_for.map(|&(entity, position, _)| (entity, measure(position))).collect();
                let sign = if order == Order::Ascending { 1.0 } else { -1.0 };
                expected.sort_by(|a, b| (sign * a.1).partial_cmp(&(sign * b.1)).unwrap());
                expected.truncate(limit.unwrap_or(u32::MAX) as usize);

                let actual = await_order(&mut scene, origin);
                assert_eq!(actual.len(), expected.len());
                assert!(
                    actual
                        .iter()
                        .zip(&expected)
                        .all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() < 1e-4),
                    "{metric:?} {order:?}"
                );
                scene.entity(origin).despawn();
            }
        }
    });
}

#[test]
fn not_ready_differs_from_empty_and_an_order_says_its_frame() {
    let mut scene = Scene::new();
    let [on_cpu, on_gpu] = engines().map(|origin| scene.spawn(origin));
    assert_eq!((order(&scene, on_cpu), order(&scene, on_gpu)), (None, None));
    scene.frame();
    assert_eq!((order(&scene, on_cpu), order(&scene, on_gpu)), (Some(vec![]), None));
    assert_eq!(await_order(&mut scene, on_gpu), []);

    let walker = scene.spawn(DepthSorted);
    let first = scene.world().resource::<FrameCount>().0;
    for frame in first..first + 8 {
        scene.entity(walker).insert(at(frame as f32));
        scene.frame();
        let sorted = scene.world().resource::<SortedEntities>();
        assert_eq!(order(&scene, on_cpu), Some(vec![(walker, frame as f32)]));
        assert_eq!(sorted.get(on_cpu).unwrap().frame(), frame);
        let late = sorted.get(on_gpu).unwrap();
        assert!((frame - 3..frame).contains(&late.frame()) || late.frame() < first);
        assert!(late.iter().all(|hit| (hit.distance - late.frame() as f32).abs() < 1e-4));
    }
    scene.entity(on_gpu).remove::<SortOrigin>();
    scene.frame();
    scene.frame();
    assert_eq!(order(&scene, on_gpu), None);
}

#[test]
fn a_despawned_entity_is_never_given_and_its_successor_inherits_nothing() {
    Scene::both_ways(|mut scene| {
        let origins = engines().map(|origin| scene.spawn(origin));
        let [doomed, survivor] = [1.0, 2.0].map(|depth| scene.spawn((DepthSorted, at(depth))));
        assert_eq!(await_order(&mut scene, origins[1]), [(doomed, 1.0), (survivor, 2.0)]);

        let id = scene.ids(&[doomed]);
        scene.update();
        scene.entity(doomed).despawn();
        let successor = scene.spawn((DepthSorted, at(4.0)));
        assert_eq!(scene.ids(&[successor]), id);
        for _ in 0..8 {
            for origin in origins {
                let order = order(&scene, origin).unwrap();
                assert!(
                    order == [(survivor, 2.0)] || order == [(survivor, 2.0), (successor, 4.0)],
                    "{order:?}"
                );
            }
            scene.frame();
        }
        assert_eq!(order(&scene, origins[1]).unwrap().len(), 2);
    });
}

#[test]
fn a_filter_follows_its_marker_and_a_nan_position_comes_last() {
    let mut scene = Scene::new();
    let origins = engines().map(|origin| scene.spawn(origin.only::<Enemy>()));
    let [lost, a, b] = [f32::NAN, 1.0, 2.0].map(|depth| scene.spawn((DepthSorted, at(depth))));
    let expect = |scene: &mut Scene, expected: &[Entity]| {
        for origin in origins {
            assert!(
                await_order(scene, origin)
                    .into_iter()
                    .map(|(entity, _)| entity)
                    .eq(expected.iter().copied())
            );
        }
    };
    scene.entity(lost).insert(Enemy);
    scene.entity(a).insert(Enemy);
    expect(&mut scene, &[a, lost]);
    scene.entity(a).remove::<Enemy>();
    scene.entity(b).insert(Enemy);
    expect(&mut scene, &[b, lost]);
    scene.entity(lost).remove::<Enemy>();
    expect(&mut scene, &[b]);
    scene.entity(b).remove::<DepthSorted>();
    expect(&mut scene, &[]);
}

#[test]
fn renumbering_after_a_peak_keeps_orders_and_ties() {
    let mut scene = Scene::new();
    let origins = engines().map(|origin| scene.spawn(origin));
    let crowd: Vec<_> = (0..10_000).map(|_| scene.spawn((DepthSorted, at(1.0)))).collect();
    await_order(&mut scene, origins[1]);
    let survivors: Vec<_> = crowd.iter().copied().skip(999).step_by(1_000).collect();
    crowd
        .iter()
        .filter(|entity| !survivors.contains(entity))
        .for_each(|&entity| scene.entity(entity).despawn());
    for _ in 0..5 {
        assert_eq!(scene.view().entities, Ok((0..10).collect()));
        assert!(scene.ids(&survivors).into_iter().eq(0..10));
        for origin in origins {
            assert!(
                order(&scene, origin)
                    .unwrap()
                    .into_iter()
                    .eq(survivors.iter().map(|&entity| (entity, 1.0)))
            );
        }
    }
}

#[test]
fn without_a_render_app_every_origin_sorts_on_the_cpu() {
    start_log();
    let mut app = App::new();
    let early = app.world_mut().spawn((DepthSorted, at(3.0))).id();
    app.add_plugins((MinimalPlugins, TransformPlugin, GpuSortPlugin::default()));
    crate::headless::start(&mut app);
    let late = app.world_mut().spawn((DepthSorted, at(2.0))).id();
    let origins = engines().map(|origin| app.world_mut().spawn(origin).id());
    app.update();
    for origin in origins {
        assert_eq!(order(&app, origin), Some(vec![(late, 2.0), (early, 3.0)]));
    }
    assert_eq!(logged(&["there is no render app. Particles"]), 1);
}

#[test]
fn a_clone_of_an_entity_gets_an_id_of_its_own() {
    let mut app = App::new();
    app.add_plugins((TransformPlugin, GpuSortPlugin::default()));
    let origin = app.world_mut().spawn(SortOrigin::nearest_first()).id();
    let original = app.world_mut().spawn((DepthSorted, at(2.0))).id();
    let clone = app.world_mut().entity_mut(original).clone_and_spawn();
    app.update();
    assert_eq!(order(&app, origin).unwrap(), [(original, 2.0), (clone, 2.0)]);
    app.world_mut().despawn(clone);
    assert_eq!(order(&app, origin).unwrap(), [(original, 2.0)]);
}

#[test]
fn an_origin_that_comes_back_inherits_no_earlier_result() {
    let mut scene = Scene::new();
    scene.spawn((DepthSorted, at(2.0)));
    let origin = scene.spawn(SortOrigin::nearest_first().on_gpu());
    await_order(&mut scene, origin);
    // This frame's result is still on its way when the origin goes.
    scene.update();
    scene.entity(origin).remove::<SortOrigin>();
    (0..5).for_each(|_| drop(scene.frame()));
    scene.entity(origin).insert(SortOrigin::nearest_first().only::<Enemy>().on_gpu());
    // As if a system in `Update` had done that.
    scene.world_mut().run_schedule(PostUpdate);
    for _ in 0..5 {
        scene.update();
        assert_eq!(order(&scene, origin).unwrap_or_default(), []);
    }
}
