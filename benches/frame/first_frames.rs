//! A game's first frames, with pipelined rendering and with shaders that compile in the background.

use std::time::{Duration, Instant};

use bevy::{
    diagnostic::{DiagnosticPath, DiagnosticsStore},
    prelude::*,
};
use bevy_gpu_sort::{GpuSortDiagnostics, prelude::*};
use fastrand::Rng;

use crate::{headless, particles, probe::Measurement, report};

const COUNT: usize = 10_000;
const FRAME: Duration = Duration::from_micros(16_667);

fn spawn_meshes(world: &mut World) {
    let mesh = Mesh3d(world.add_asset(Rectangle::new(0.02, 0.02)));
    let material: Handle<StandardMaterial> = world.add_asset(Color::WHITE.with_alpha(0.5));
    let rng = &mut Rng::with_seed(1);
    world.spawn_batch((0..COUNT).map(|_| {
        let transform = Transform::from_translation(crate::random_point(rng));
        (mesh.clone(), MeshMaterial3d(material.clone()), transform)
    }));
}

fn spawn_particles(world: &mut World) {
    particles::spawn_emitters(world, 1, COUNT, Some(particles::DOTS));
}

/// Runs at 60 Hz until `sign` has shown that the GPU sorts and all its kernels have compiled, and for two
/// seconds at least.
fn watch(scene: &str, spawn: fn(&mut World), sign: Option<DiagnosticPath>) {
    let mut app = headless::app(default(), true);
    if sign.is_some() {
        app.add_plugins(GpuSortPlugin { all_blended_meshes: true });
    }
    headless::start(&mut app);
    headless::camera(app.world_mut(), 256, crate::eye());
    spawn(app.world_mut());

    let (start, mut frames) = (Instant::now(), Vec::new());
    let (mut sorted, mut compiled) = (None, Duration::ZERO);
    while start.elapsed() < compiled + Duration::from_secs(2) || sign.is_some() && sorted.is_none()
    {
        let frame = Instant::now();
        app.update();
        frames.push(frame.elapsed());
        let shows = |path| {
            let count = app.world().resource::<DiagnosticsStore>().get_measurement(path);
            count.is_some_and(|count| count.value > 0.0)
        };
        sorted = sorted.or(sign.as_ref().is_some_and(shows).then(|| start.elapsed()));
        if shows(&GpuSortDiagnostics::KERNELS_COMPILING) {
            compiled = start.elapsed();
        }
        std::thread::sleep(FRAME.saturating_sub(frame.elapsed()));
    }
    // Bevy starts its renderer in the first frame, and the second waits for that.
    let cases = [
        ("first two frames", Some(frames[0] + frames[1])),
        ("worst later frame", frames[2..].iter().max().copied()),
        ("until the GPU sorts", sorted),
        ("until all kernels are compiled", sorted.map(|_| compiled)),
    ];
    for (case, time) in cases.into_iter().filter_map(|(case, time)| Some((case, time?))) {
        let cpu = time.as_secs_f64() * 1e3;
        report(scene, COUNT, case, &Measurement { cpu, ..default() });
    }
}

pub fn run() {
    watch("first-frames-stock", spawn_meshes, None);
    watch("first-frames-meshes", spawn_meshes, Some(GpuSortDiagnostics::MESHES_ON_GPU));
    watch("first-frames-particles", spawn_particles, Some(GpuSortDiagnostics::DRAWS));
}
