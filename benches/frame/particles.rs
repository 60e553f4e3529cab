//! What sorting particles adds to a frame.

use bevy::{prelude::*, render::storage::ShaderBuffer};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{headless, orbit, probe::Probe, report};

/// The side of a billboard that takes little time to draw.
pub const DOTS: f32 = 0.01;

/// Each emitter has its own buffer.
pub fn spawn_emitters(
    world: &mut World,
    emitters: usize,
    each: usize,
    size: Option<f32>,
) -> Vec<Entity> {
    let rng = &mut Rng::with_seed(2);
    let spawn = |_| {
        let points: Vec<_> = (0..each).map(|_| crate::random_point(rng).extend(0.0)).collect();
        let buffer = world.add_asset(ShaderBuffer::new(bytemuck::cast_slice(&points), default()));
        let mut emitter = world.spawn(ParticleSource {
            cull_radius: Some(DOTS),
            ..ParticleSource::new::<Vec4>(buffer)
        });
        if let Some(size) = size {
            emitter.insert(Billboards { size, ..default() });
        }
        emitter.id()
    };
    (0..emitters).map(spawn).collect()
}

pub fn one_emitter(count: usize) {
    let mut probe = Probe::new(default(), Some(default()));
    headless::camera(probe.world_mut(), 256, crate::eye());
    spawn_emitters(probe.world_mut(), 1, count, None);
    (0..3).for_each(|_| probe.settle());
    report("particles", count, "1 cameras, 1 emitters", &probe.measure(orbit));
}

pub fn run(sizes: &[usize]) {
    for cameras in [1, 4] {
        let mut probes = [Some(default()), None].map(|plugin| Probe::new(default(), plugin));
        for probe in &mut probes {
            (0..cameras).for_each(|_| _ = headless::camera(probe.world_mut(), 256, crate::eye()));
        }
        let scenes = [(0, 0, None)].into_iter().chain(sizes.iter().map(|&count| (1, count, None)));
        let more = [
            (1, 1_000_000, Some(DOTS)),
            (10, 1_000, None),
            (100, 1_000, None),
            (1_000, 1_000, None),
        ];
        for (emitters, each, size) in scenes.chain(more.into_iter().filter(|_| cameras == 1)) {
            let emitters = spawn_emitters(probes[0].world_mut(), emitters, each, size);
            // An idle plugin takes a few frames to come to rest.
            (0..3).for_each(|_| probes.iter_mut().for_each(Probe::settle));
            let drawn = if size.is_some() { ", drawn" } else { "" };
            let case = format!("{cameras} cameras, {} emitters{drawn}", emitters.len());
            let measurements = Probe::measure_in_turns(&mut probes, |_, world| orbit(world));
            report("particles", emitters.len() * each, &case, &measurements[0]);
            report("particles", emitters.len() * each, "no plugin", &measurements[1]);
            emitters.into_iter().for_each(|emitter| _ = probes[0].world_mut().despawn(emitter));
        }
    }
}
