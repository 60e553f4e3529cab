//! `SortedEntities`, from both engines.

use bevy::{diagnostic::FrameCount, prelude::*};
use bevy_gpu_sort::{Order, prelude::*};
use fastrand::Rng;

use crate::{
    nearby::awkward_points,
    scene::{Scene, at, logged, start_log},
};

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
                (Metric::Axis(Dir3::Y), Order::Ascending, Some(1_700), false),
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

#[test]
fn a_limit_gives_exactly_the_start_of_the_whole_order() {
    for seed in 0..24 {
        let (mut rng, mut random) = (Rng::with_seed(seed), awkward_points(seed));
        let mut app = App::new();
        app.add_plugins((TransformPlugin, GpuSortPlugin::default()));
        let world = app.world_mut();
        let mut crowd = Vec::new();
        // In two goes, so that ids are in no order.
        for _ in 0..2 {
            crowd.drain(..).filter(|_| rng.bool()).for_each(|entity| _ = world.despawn(entity));
            for _ in 0..rng.usize(300..500) {
                let mut entity = world.spawn((DepthSorted, Transform::from_translation(random())));
                crowd.push(if rng.u8(..4) > 0 { entity.insert(Enemy).id() } else { entity.id() });
            }
        }
        // Enough with one filter for the later ones to search a tree.
        let usually_filters = rng.bool();
        let mut spawn_origin = |_| {
            let mut origin = SortOrigin::nearest_first();
            if usually_filters == (rng.u8(..10) > 0) {
                origin = origin.only::<Enemy>();
            }
            origin.order = [Order::Ascending, Order::Descending][rng.usize(..2)];
            let metrics =
                [Metric::Distance, Metric::Distance, Metric::Depth, Metric::Axis(Dir3::Y)];
            origin.metric = metrics[rng.usize(..4)];
            let turn = Quat::from_euler(default(), 6.0 * rng.f32(), 6.0 * rng.f32(), 0.0);
            let mut entity =
                world.spawn((origin, Transform::from_translation(random()).with_rotation(turn)));
            if rng.bool() { entity.insert((DepthSorted, Enemy)).id() } else { entity.id() }
        };
        let origins: Vec<_> = (0..90).map(&mut spawn_origin).collect();
        let bits = |app: &App, origin| {
            Vec::from_iter(order(app, origin).unwrap().iter().map(|&(it, far)| (it, far.to_bits())))
        };
        app.update();
        let whole = Vec::from_iter(origins.iter().map(|&origin| bits(&app, origin)));
        for _ in 0..3 {
            let limits = Vec::from_iter(
                origins.iter().map(|_| [0, 1, 1, 1, 2, 9, 32, 33, 70, 400][rng.usize(..10)]),
            );
            for (&origin, &limit) in origins.iter().zip(&limits) {
                app.world_mut().get_mut::<SortOrigin>(origin).unwrap().limit = Some(limit);
            }
            app.update();
            for ((&origin, whole), limit) in origins.iter().zip(&whole).zip(limits) {
                let asked = app.world().get::<SortOrigin>(origin);
                assert_eq!(
                    bits(&app, origin),
                    whole[..whole.len().min(limit as usize)],
                    "{seed}: {asked:?}"
                );
            }
        }
    }
}

#[test]
fn an_origin_with_a_limit_changes_engines_without_a_gap_or_a_step_back() {
    Scene::both_ways(|mut scene| {
        let nearest = (0..1_500)
            .map(|depth| scene.spawn((DepthSorted, at(1.0 + depth as f32))))
            .collect::<Vec<_>>()[0];
        let (origin, mut latest) = (scene.spawn(SortOrigin::nearest_first().on_gpu()), 0);
        for (limit, is_on_cpu) in [(1, true), (1_500, false), (2, true)] {
            scene.entity(origin).get_mut::<SortOrigin>().unwrap().limit = Some(limit);
            for _ in 0..20 {
                let now = scene.world().resource::<FrameCount>().0;
                scene.frame();
                let order = scene.world().resource::<SortedEntities>().get(origin).unwrap();
                assert_eq!(order.iter().next().unwrap().entity, nearest);
                let lag = if is_on_cpu { 0 } else { 8 };
                assert!((latest.max(now.saturating_sub(lag))..=now).contains(&order.frame()));
                latest = order.frame();
            }
            assert_eq!(order(&scene, origin).unwrap().len(), limit as usize);
        }
    });
}

#[test]
#[ignore = "to be run alone, since it weighs the heap"]
fn a_thousand_origins_with_a_limit_take_little_memory() {
    for engine in engines() {
        let (mut scene, mut random) = (Scene::new(), awkward_points(0));
        let mut place = || Transform::from_translation(random());
        (0..20_000).for_each(|_| _ = scene.spawn((DepthSorted, place())));
        scene.settle();
        let bytes = |scene: &Scene| {
            crate::HEAP.allocated() as u64 + crate::headless::gpu_memory(scene.world()).unwrap_or(0)
        };
        let before = bytes(&scene);
        (0..1_000).for_each(|_| _ = scene.spawn((engine.clone().limit(1), place())));
        scene.settle();
        let taken = bytes(&scene).saturating_sub(before);
        println!("{taken} bytes");
        assert!(taken < 10_000_000);
    }
}
