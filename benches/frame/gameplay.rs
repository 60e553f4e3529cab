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
fn on_cpu(count: usize, origin: Option<SortOrigin>) -> Measurement {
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
    match origin {
        Some(origin) => _ = app.world_mut().spawn((origin, crate::eye())),
        None => _ = app.add_systems(PostUpdate, plain_loop.in_set(GpuSortSystems::Gameplay)),
    }
    (0..(2_000_000 / count).clamp(5, 300)).for_each(|_| app.update());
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
            report("gameplay-systems", count, case, &on_cpu(count, origin));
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
