//! Particle keys from a user's WGSL function.

use bevy::{platform::collections::HashMap, prelude::*};
use encase::ShaderType;

use super::Particles;
use crate::{
    SortError,
    gpu::{user::UserFunction, variant::UserModule},
    key::KeyType,
    plugin::{
        buffers::{GpuArray, Mirror},
        engine::{Engine, SHAPE},
        views::SortView,
    },
};

/// The shaders in use, each checked once for each version of its text.
#[derive(Default)]
pub(super) struct KeyShaders {
    current: HashMap<AssetId<Shader>, (String, Result<UserModule, SortError>)>,
    previous: HashMap<AssetId<Shader>, (String, Result<UserModule, SortError>)>,
}

impl KeyShaders {
    pub fn begin_frame(&mut self) {
        self.previous = std::mem::take(&mut self.current);
    }

    /// `None` while it is loading.
    pub fn get(
        &mut self,
        id: AssetId<Shader>,
        shaders: &Assets<Shader>,
    ) -> Option<Result<UserModule, SortError>> {
        let text = shaders.get(id)?.source.as_str();
        let known = || self.previous.remove(&id).filter(|(checked, _)| checked == text);
        let check = || (text.to_owned(), UserModule::new(text, UserFunction::ParticleKey));
        let entry = self.current.remove(&id).or_else(known).unwrap_or_else(check);
        Some(self.current.entry(id).or_insert(entry).1.clone())
    }
}

/// An emitter with such a key, ready to be asked.
pub(crate) struct CustomKey {
    pub kernel: std::sync::Arc<crate::gpu::compile::Kernel>,
    /// The particles, and how many bytes of them there are to the end of the emitter's range.
    pub buffer: (wgpu::Buffer, Option<wgpu::BufferSize>),
    pub first_particle: u32,
}

/// `Job` in `custom_keys.wgsl`, with its `SortView` spelled out.
#[derive(ShaderType)]
struct Job {
    world_from_local: Mat4,
    clip_from_world: Mat4,
    position: Vec3,
    #[shader(size(16))]
    forward: Vec3,
    first_particle: u32,
    first_id: u32,
    capacity: u32,
    flip: u32,
}

/// One view's custom keys, by particle id.
#[derive(Default)]
pub(crate) struct CustomKeys {
    keys: GpuArray,
    jobs: Vec<Mirror>,
}

impl CustomKeys {
    pub fn queue(
        &mut self,
        engine: &mut Engine,
        particles: &Particles,
        view: &SortView,
    ) -> wgpu::BufferBinding<'_> {
        let emitters: Vec<_> = particles
            .emitters
            .iter()
            .filter_map(|emitter| Some((emitter, emitter.custom_key.as_ref()?)))
            .collect();
        self.keys.fit(
            engine,
            if emitters.is_empty() { 0 } else { particles.own_key_length },
            size_of::<u32>(),
        );
        self.jobs.resize_with(emitters.len(), default);
        for ((emitter, custom), uniform) in emitters.into_iter().zip(&mut self.jobs) {
            let ids = &particles.ids[&emitter.entity];
            let job = Job {
                world_from_local: emitter.world_from_local(),
                clip_from_world: view.clip_from_view * view.transform.to_matrix().inverse(),
                position: view.transform.translation(),
                forward: *view.transform.forward(),
                first_particle: custom.first_particle,
                first_id: ids.start,
                capacity: ids.len() as u32,
                flip: KeyType::Float.flip(emitter.source.order),
            };
            let buffers = [
                ("job", uniform.set(engine, &job)),
                (
                    "particles",
                    wgpu::BufferBinding {
                        buffer: &custom.buffer.0,
                        offset: 0,
                        size: custom.buffer.1,
                    },
                ),
                ("owners", particles.owners.binding()),
                ("custom_keys", self.keys.binding()),
            ];
            engine.dispatch(&custom.kernel, &buffers, job.capacity.div_ceil(SHAPE.threads));
        }
        self.keys.binding()
    }
}
