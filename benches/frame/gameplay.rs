//! What an order for gameplay costs, beside the loop and sort that a game would otherwise write.

use std::{hint::black_box, time::Instant};

use bevy::{ecs::system::RunSystemOnce, prelude::*};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{
    probe::{Measurement, Probe},
    report,
    timer::median,
};

#[derive(Resource, Default)]
struct Stopwatch {
    started: Option<Instant>,
    laps: Vec<f64>,
}

fn start(mut stopwatch: ResMut<Stopwatch>) {
    stopwatch.started = Some(Instant::now());
}

fn stop(mut stopwatch: ResMut<Stopwatch>) {
    let lap = stopwatch.started.unwrap().elapsed().as_secs_f64() * 1e3;
    stopwatch.laps.push(lap);
}

fn plain_loop(entities: Query<(Entity, &GlobalTransform), With<DepthSorted>>) {
    let from = crate::eye().translation;
    let mut order: Vec<_> = entities
        .iter()
        .map(|(entity, transform)| (transform.translation().distance(from), entity))
        .collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    black_box(order);
}

/// Moves everything, so that no sorter sees the same input twice.
fn stir(mut transforms: Query<&mut Transform, With<DepthSorted>>) {
    transforms.iter_mut().for_each(|mut transform| {
        transform.translation = Quat::from_rotation_y(0.1) * transform.translation
    });
}

fn spawn_entities(world: &mut World, count: usize) {
    let rng = &mut Rng::with_seed(3);
    world.spawn_batch(
        (0..count).map(|_| (DepthSorted, Transform::from_translation(crate::random_point(rng)))),
    );
}

/// Only the sorting systems' time, in an app without rendering.
fn on_cpu(count: usize, frames: usize, set_up: impl FnOnce(&mut App)) -> Measurement {
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, TransformPlugin, GpuSortPlugin::default()))
        .init_resource::<Stopwatch>();
    app.edit_schedule(PostUpdate, |schedule| {
        _ = schedule.set_executor(bevy::ecs::schedule::SingleThreadedExecutor::new())
    });
    let around = (
        start.after(TransformSystems::Propagate).before(GpuSortSystems::Gameplay),
        stop.after(GpuSortSystems::Gameplay),
    );
    app.add_systems(Update, stir).add_systems(PostUpdate, around);
    spawn_entities(app.world_mut(), count);
    set_up(&mut app);
    (0..frames).for_each(|_| app.update());
    Measurement { cpu: median(app.world().resource::<Stopwatch>().laps.clone()), ..default() }
}

pub fn run(sizes: &[usize]) {
    let nearest = SortOrigin::nearest_first;
    for &count in sizes {
        for (case, origin) in [
            ("plain loop", None),
            ("CPU", Some(nearest())),
            ("CPU, first 16", Some(nearest().limit(16))),
        ] {
            let measurement =
                on_cpu(count, (2_000_000 / count).clamp(5, 300), |app| match origin {
                    Some(origin) => _ = app.world_mut().spawn((origin, crate::eye())),
                    None => {
                        _ = app.add_systems(PostUpdate, plain_loop.in_set(GpuSortSystems::Gameplay))
                    }
                });
            report("gameplay-systems", count, case, &measurement);
        }
    }
    let (mut probe, mut spawned) = (Probe::new(default(), Some(default())), 0);
    for &count in sizes {
        spawn_entities(probe.world_mut(), count - std::mem::replace(&mut spawned, count));
        probe.world_mut().run_system_once(stir).unwrap();
        for (case, origin) in [
            ("no origin", None),
            ("GPU", Some(nearest().on_gpu())),
            ("GPU, first 16", Some(nearest().on_gpu().limit(16))),
        ] {
            let origin = origin.map(|origin| probe.world_mut().spawn((origin, crate::eye())).id());
            probe.settle();
            report("gameplay-frame", count, case, &probe.measure(|_| ()));
            origin.map(|origin| probe.world_mut().despawn(origin));
        }
    }
}

/// A thousand origins with a limit, among entities that all move.
pub fn many_origins(sizes: &[usize]) {
    let spawn_origins = |world: &mut World, origin: &SortOrigin| {
        let rng = &mut Rng::with_seed(5);
        let mut point = || crate::random_point(rng);
        let place =
            |_| (origin.clone(), Transform::from_translation(point()).looking_at(point(), Dir3::Y));
        Vec::from_iter(world.spawn_batch((0..1_000).map(place)))
    };
    let nearest = SortOrigin::nearest_first;
    for &count in sizes {
        for (case, origin) in [
            ("nearest", nearest().limit(1)),
            ("nearest 16", nearest().limit(16)),
            ("farthest", SortOrigin::farthest_first().limit(1)),
            ("least deep", nearest().by(Metric::Depth).limit(1)),
        ] {
            let measurement = on_cpu(count, 7, |app| _ = spawn_origins(app.world_mut(), &origin));
            report("origins-systems", count, case, &measurement);
        }
        let mut probe = Probe::new(default(), Some(default()));
        spawn_entities(probe.world_mut(), count);
        for (case, origin) in [
            ("no origin", None),
            ("nearest", Some(nearest().limit(1))),
            ("nearest, on_gpu", Some(nearest().limit(1).on_gpu())),
        ] {
            let origins = origin.map(|origin| spawn_origins(probe.world_mut(), &origin));
            probe.settle();
            let measurement = probe.measure(|world| world.run_system_once(stir).unwrap());
            report("origins-frame", count, case, &measurement);
            origins.into_iter().flatten().for_each(|origin| _ = probe.world_mut().despawn(origin));
        }
    }
}
