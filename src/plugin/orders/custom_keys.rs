//! Particle keys from a user's WGSL function.

use bevy::prelude::*;
use encase::ShaderType;
use wgpu::BufferBinding;

use crate::{
    key::KeyType,
    plugin::{
        engine::{Engine, GpuArray, Mirror, Recording},
        ruler::forward,
        sources::{
            cameras::View,
            particles::{Emitter, Particles},
        },
    },
};

/// `Job` in `custom_keys.wgsl`.
#[derive(ShaderType)]
pub(super) struct Job {
    view: SortView,
    first_particle: u32,
    first_id: u32,
    capacity: u32,
    flip: u32,
}

/// What the function gets to know.
#[derive(ShaderType)]
struct SortView {
    world_from_local: Mat4,
    clip_from_world: Mat4,
    position: Vec3,
    forward: Vec3,
}

/// One view's custom keys, by particle id.
#[derive(Default)]
pub(super) struct CustomKeys {
    keys: GpuArray,
    /// One for each emitter with a function.
    jobs: Vec<Mirror>,
}

impl CustomKeys {
    pub fn prepare(
        &mut self,
        engine: &Engine,
        view: &View,
        particles: &Particles,
        emitters: &[&Emitter],
    ) {
        let jobs = particles.emitters.iter().zip(emitters).filter_map(|(admitted, emitter)| {
            Some(Job {
                first_particle: admitted.custom_key.as_ref()?.first_particle,
                view: SortView {
                    world_from_local: emitter.world_from_local().into(),
                    clip_from_world: view.clip_from_view * view.transform.to_matrix().inverse(),
                    position: view.viewpoint.eye,
                    forward: forward(&view.transform),
                },
                first_id: admitted.ids.start,
                capacity: admitted.ids.len() as u32,
                flip: KeyType::Float.flip(emitter.source.order),
            })
        });
        let jobs = Vec::from_iter(jobs);
        self.keys.fit(
            engine,
            if jobs.is_empty() { 0 } else { particles.lengths.own_key },
            size_of::<u32>(),
        );
        self.jobs.resize_with(jobs.len(), default);
        self.jobs.iter_mut().zip(&jobs).for_each(|(uniform, job)| _ = uniform.set(engine, job));
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, particles: &'a Particles) {
        let emitters =
            particles.emitters.iter().filter_map(|it| Some((it.custom_key.as_ref()?, &it.ids)));
        for ((custom, ids), job) in emitters.zip(&self.jobs) {
            let (buffer, size) = (&custom.buffer.0, custom.buffer.1);
            let buffers = [
                ("job", job.binding()),
                ("particles", BufferBinding { buffer, offset: 0, size }),
                ("owners", particles.owners.binding()),
                ("custom_keys", self.keys.binding()),
            ];
            recording.dispatch_kernel(&custom.kernel, &buffers, ids.len() as u32);
        }
    }

    pub fn binding(&self) -> BufferBinding<'_> {
        self.keys.binding()
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Job { view, first_particle, first_id, capacity, flip } == "Job"
            in "kernels/particles/custom_keys.wgsl"
    );
    assert_twins!(
        encase SortView { world_from_local, clip_from_world, position, forward } == "SortView"
            in "kernels/particles/custom_keys.wgsl"
    );
}
