//! Numbers all emitters' particles, and copies the live ones into buffers that all views share.

use std::ops::Range;

use bevy::{
    camera::visibility::RenderLayers,
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{
        Extract, GpuResourceAppExt, Render, render_asset::RenderAssets, storage::GpuShaderBuffer,
        texture::GpuImage,
    },
};
use wgpu::BufferBinding;

use super::{
    Billboards, ParticleKey, ParticleSource,
    batches::{Batches, INPUT_NAMES},
    custom::KeyShaders,
    emitter::{Emitter, GpuEmitter, MAX_LAYERS},
};
use crate::{
    SortError,
    plugin::{
        Prepare,
        activity::Feature,
        buffers::{GpuArray, Mirror, max_elements},
        engine::Engine,
        problems::Problems,
    },
};

/// The size of a bounding sphere, and of a `Look`.
const RECORD_SIZE: usize = 16;

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<Particles>()
        .add_systems(ExtractSchedule, extract_emitters.in_set(Feature::Particles))
        .add_systems(Render, gather.in_set(Prepare::Sources).in_set(Feature::Particles));
}

#[derive(Resource, Default)]
pub(crate) struct Particles {
    /// In the order of their ids. Once gathered, only those that can be sorted are left.
    pub emitters: Vec<Emitter>,
    pub ids: EntityHashMap<Range<u32>>,
    /// How many ids there are, and how many of the first belong to emitters with a key of their own.
    pub length: u32,
    pub own_key_length: u32,
    /// By layer of the billboards' texture array.
    pub textures: Vec<AssetId<Image>>,
    pub is_gathered: bool,
    pub owners: GpuArray,
    pub spheres: GpuArray,
    pub looks: GpuArray,
    /// From here on, `owners` is zero.
    owners_written: u32,
    emitter_table: Mirror,
    batch_table: Mirror,
}

fn extract_emitters(
    mut particles: If<ResMut<Particles>>,
    sources: Extract<
        Query<(
            Entity,
            &ParticleSource,
            Option<&Billboards>,
            &GlobalTransform,
            &InheritedVisibility,
            Option<&RenderLayers>,
        )>,
    >,
    shaders: Extract<Res<Assets<Shader>>>,
    mut key_shaders: Local<KeyShaders>,
) {
    key_shaders.begin_frame();
    let visible = sources.iter().filter(|(.., visibility, _)| visibility.get());
    particles.emitters.clear();
    particles.emitters.extend(visible.map(|(entity, source, billboards, transform, _, layers)| {
        Emitter {
            entity,
            source: source.clone(),
            billboards: billboards.cloned(),
            transform: *transform,
            layers: layers.cloned().unwrap_or_default(),
            key_shader: match &source.key {
                ParticleKey::Function(shader) => key_shaders.get(shader.id(), &shaders),
                _ => None,
            },
            custom_key: None,
        }
    }));
    // Ids decide ties, so they must not follow the order of a query.
    particles.emitters.sort_by_key(|emitter| (emitter.source.merges(), emitter.entity.index()));
}

fn gather(
    engine: If<ResMut<Engine>>,
    particles: ResMut<Particles>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
    images: Res<RenderAssets<GpuImage>>,
    mut problems: ResMut<Problems>,
) {
    let (engine, particles) = (engine.into_inner().into_inner(), particles.into_inner());
    if particles.emitters.is_empty() {
        *particles = default();
        return;
    }
    let batches = particles.admit_emitters(engine, &buffers, &images, &mut problems);
    particles.is_gathered = particles.queue(engine, &batches).is_some();
}

impl Particles {
    fn admit_emitters<'a>(
        &mut self,
        engine: &mut Engine,
        buffers: &'a RenderAssets<GpuShaderBuffer>,
        images: &RenderAssets<GpuImage>,
        problems: &mut Problems,
    ) -> Batches<'a> {
        let candidates = std::mem::take(&mut self.emitters);
        self.forget_unused_textures(&candidates);
        (self.length, self.own_key_length) = (0, 0);
        self.ids.clear();

        let mut batches = Batches::new(engine);
        for mut emitter in candidates {
            let entity = emitter.entity;
            let admitted = emitter.describe(engine, buffers, images).and_then(|described| {
                described
                    .map(|(gpu, inputs)| Ok((self.admit(engine, emitter, gpu)?, inputs)))
                    .transpose()
            });
            match admitted {
                Ok(Some((gpu, inputs))) if gpu.max_count > 0 => batches.push(gpu, inputs),
                Ok(_) => {}
                Err(error) => problems.report(entity, "ParticleSource", error),
            }
        }
        batches
    }

    fn admit(
        &mut self,
        engine: &Engine,
        emitter: Emitter,
        mut gpu: GpuEmitter,
    ) -> Result<GpuEmitter, SortError> {
        let end = u64::from(self.length) + u64::from(gpu.capacity);
        let most = u64::from(max_elements(engine, RECORD_SIZE));
        if end > most {
            let bytes = |particles| particles * RECORD_SIZE as u64;
            return Err(SortError::PastDeviceLimit {
                buffer: "gathered particles",
                needed: bytes(end),
                limit: bytes(most),
            });
        }
        if let Some(billboards) = &emitter.billboards {
            gpu.style |= self.layer_of(engine, billboards.texture.id())?;
        }
        gpu.first_id = self.length;
        self.length = end as u32;
        if !emitter.source.merges() {
            self.own_key_length = self.length;
        }
        self.ids.insert(emitter.entity, gpu.first_id..self.length);
        self.emitters.push(emitter);
        gpu.number = self.emitters.len() as u32;
        Ok(gpu)
    }

    /// Textures outlive their emitters for a while, so that the array is not rebuilt as those come and go.
    fn forget_unused_textures(&mut self, emitters: &[Emitter]) {
        let is_used = |texture: &AssetId<Image>| {
            emitters.iter().any(|emitter| {
                emitter.billboards.as_ref().is_some_and(|look| look.texture.id() == *texture)
            })
        };
        if self.textures.len() > 8 {
            self.textures.retain(is_used);
        }
    }

    fn layer_of(&mut self, engine: &Engine, texture: AssetId<Image>) -> Result<u32, SortError> {
        let limit = engine.limits.max_texture_array_layers.min(MAX_LAYERS);
        let layer =
            self.textures.iter().position(|&known| known == texture).unwrap_or(self.textures.len());
        if layer as u32 >= limit {
            return Err(SortError::TooManyTextures { limit });
        }
        if layer == self.textures.len() {
            self.textures.push(texture);
        }
        Ok(layer as u32)
    }

    fn queue(&mut self, engine: &mut Engine, batches: &Batches) -> Option<()> {
        let (kernel, batches) = (engine.kernel(batches.kernel())?, &batches.all);
        self.owners.fit(engine, self.length, size_of::<u32>());
        self.spheres.fit(engine, self.length, RECORD_SIZE);
        self.looks.fit(engine, self.length, RECORD_SIZE);
        // The kernel writes only the live particles' owners.
        let has_dead = self.emitters.iter().any(|emitter| emitter.source.may_have_dead());
        if std::mem::replace(&mut self.owners_written, self.length) > self.length || has_dead {
            let owners = self.owners.buffer().clone();
            engine.before_pass(move |encoder| encoder.clear_buffer(&owners, 0, None));
        }

        let stride = engine.limits.min_uniform_buffer_offset_alignment as usize;
        let (mut emitters, mut ranges) = (Vec::new(), vec![0; batches.len() * stride / 4]);
        for (batch, range) in batches.iter().zip(ranges.chunks_mut(stride / 4)) {
            range[0] = emitters.len() as u32;
            emitters.extend_from_slice(&batch.emitters);
            range[1] = emitters.len() as u32;
        }
        let emitters = self.emitter_table.set(engine, &emitters);
        let ranges = self.batch_table.set_bytes(engine, bytemuck::cast_slice(&ranges));
        let zeros = engine.zeros.clone();
        for (index, batch) in batches.iter().enumerate() {
            let range = BufferBinding {
                offset: (index * stride) as u64,
                size: wgpu::BufferSize::new(16),
                ..ranges.clone()
            };
            let mut buffers = vec![
                ("batch", range),
                ("emitters", emitters.clone()),
                ("owners", self.owners.binding()),
                ("spheres", self.spheres.binding()),
                ("looks", self.looks.binding()),
            ];
            let unused = std::iter::repeat(zeros.as_entire_buffer_binding());
            buffers.extend(INPUT_NAMES.into_iter().zip(batch.inputs.iter().cloned().chain(unused)));
            engine.dispatch(&kernel, &buffers, batch.workgroups);
        }
        Some(())
    }
}
