//! What sorting particles adds to a frame.

use bevy::{prelude::*, render::storage::ShaderBuffer};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{
    headless, orbit,
    probe::{Measurement, Probe},
    report,
    timer::median,
};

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

pub fn run(sizes: &[usize]) {
    let mut without = Probe::new(default(), None);
    headless::camera(without.world_mut(), 256, crate::eye());
    without.settle();
    report("particles", 0, "no plugin", &without.measure(orbit));

    let mut probe = Probe::new(default(), Some(default()));
    for cameras in [1, 4] {
        let views: Vec<_> =
            (0..cameras).map(|_| headless::camera(probe.world_mut(), 256, crate::eye())).collect();
        let scenes = [(0, 0, None)].into_iter().chain(sizes.iter().map(|&count| (1, count, None)));
        let more = [(1, 1_000_000, Some(DOTS)), (100, 1_000, None), (1_000, 1_000, None)];
        for (emitters, each, size) in scenes.chain(more.into_iter().filter(|_| cameras == 1)) {
            let emitters = spawn_emitters(probe.world_mut(), emitters, each, size);
            probe.settle();
            let drawn = if size.is_some() { ", drawn" } else { "" };
            let case = format!("{cameras} cameras, {} emitters{drawn}", emitters.len());
            let measurement = probe.measure(orbit);
            report("particles", emitters.len() * each, &case, &measurement);
            if cameras == 1 && emitters.len() <= 1 && size.is_none() {
                // Frame times drift by more than the plugin adds, so the two apps take turns.
                let added = (0..200).map(|_| probe.frame(orbit) - without.frame(orbit));
                let added = Measurement { cpu: median(added.collect()), ..measurement };
                report("particles", emitters.len() * each, "CPU beyond no plugin", &added);
            }
            emitters.into_iter().for_each(|emitter| _ = probe.world_mut().despawn(emitter));
        }
        views.into_iter().for_each(|view| _ = probe.world_mut().despawn(view));
    }
}
