//! Particle keys from users' WGSL functions.

use bevy::prelude::*;
use encase::ShaderType;
use wgpu::BufferBinding;

use crate::plugin::{
    engine::{Engine, GpuArray, Mirror, Recording},
    ruler::forward,
    sources::{cameras::View, particles::Particles},
};

/// `Camera` in `custom_keys.wgsl`.
#[derive(ShaderType)]
struct Camera {
    clip_from_world: Mat4,
    position: Vec3,
    forward: Vec3,
}

/// One view's custom keys, by particle id.
#[derive(Default)]
pub(super) struct CustomKeys {
    keys: GpuArray,
    camera: Mirror,
}

impl CustomKeys {
    pub fn prepare(&mut self, engine: &Engine, view: &View, particles: &Particles) {
        let roster = &particles.roster;
        let length = if roster.has_key_functions { roster.lengths.own_key } else { 0 };
        self.keys.fit(engine, length, size_of::<u32>());
        let camera = Camera {
            clip_from_world: view.clip_from_view * view.transform.to_matrix().inverse(),
            position: view.transform.translation(),
            forward: forward(&view.transform),
        };
        self.camera.set(engine, &camera);
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, particles: &'a Particles) {
        let buffers = vec![("camera", self.camera.binding()), ("custom_keys", self.binding())];
        particles.record_key_functions(recording, buffers);
    }

    pub fn binding(&self) -> BufferBinding<'_> {
        self.keys.binding()
    }
}

#[test]
fn structs_match_their_twins() {
    crate::twins::assert_twins!(
        encase Camera { clip_from_world, position, forward } == "Camera"
            in "kernels/particles/custom_keys.wgsl"
    );
}
