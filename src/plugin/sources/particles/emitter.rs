//! An emitter as the render world has it, and the checks of its buffers.

use std::sync::Arc;

use bevy::{
    asset::UntypedAssetId,
    camera::visibility::RenderLayers,
    image::ImageSampler,
    math::Affine3A,
    prelude::*,
    render::{render_asset::RenderAssets, storage::GpuShaderBuffer, texture::GpuImage},
};
use wgpu::BufferBinding;

use super::{
    layout::GpuEmitter,
    look::{BillboardBlend, ParticleLook},
    source::ParticleSource,
};
use crate::{
    SortError,
    gpu::{
        buffers::{WORD, storage},
        compile::Kernel,
        variant::UserModule,
    },
    plugin::{
        engine::Engine,
        ruler::Viewpoint,
        sources::bounds::{Audience, Bounds},
        status::{Status, Unready},
    },
};

#[derive(Component)]
pub(crate) struct Emitter {
    pub source: ParticleSource,
    pub drawing: Option<Drawing>,
    pub transform: GlobalTransform,
    pub is_hidden: bool,
    /// Around all its particles. Without an `Aabb`, the radius is `f32::MAX`.
    pub bounds: Bounds,
    pub audience: Audience,
    /// For a [`ParticleKey::Function`](crate::ParticleKey::Function).
    pub key_shader: Option<Status<UserModule>>,
}

#[cfg_attr(not(feature = "draw"), expect(dead_code, reason = "only lanes read all of it"))]
pub(crate) struct Drawing {
    pub look: ParticleLook,
    pub surface: Surface,
    pub receives_shadows: bool,
    pub tag: u32,
}

#[cfg_attr(not(feature = "draw"), expect(dead_code, reason = "only lanes read all of it"))]
pub(crate) enum Surface {
    Billboard {
        texture: AssetId<Image>,
        sampler: ImageSampler,
        tint: LinearRgba,
        blend: BillboardBlend,
    },
    Material(UntypedAssetId),
}

/// A key function, ready to be asked.
pub(crate) struct CustomKey {
    pub kernel: Arc<Kernel>,
    /// The particles, and how many bytes of them there are to the end of the emitter's range.
    pub buffer: (wgpu::Buffer, Option<wgpu::BufferSize>),
    pub first_particle: u32,
}

/// An emitter whose buffers are as it says.
pub(super) struct Checked<'a> {
    pub gpu: GpuEmitter,
    /// The particles, the alive list and the count, each as far as the emitter reads it.
    pub inputs: [Option<BufferBinding<'a>>; 3],
    pub custom_key: Option<CustomKey>,
}

impl Emitter {
    pub(super) fn check<'a>(
        &self,
        engine: &mut Engine,
        buffers: &'a RenderAssets<GpuShaderBuffer>,
        images: &RenderAssets<GpuImage>,
    ) -> Status<Checked<'a>> {
        let source = &self.source;
        let mut gpu = GpuEmitter::new(source, self.look(), self.tint(), self.world_from_local())?;
        let (particles, [alive, count]) = source.buffers(buffers)?;
        if let Some(Drawing { surface: Surface::Billboard { texture, sampler, .. }, .. }) =
            &self.drawing
        {
            let image = images.get(*texture).ok_or(Unready::Loading)?;
            check_texture(image, sampler, engine.device.features())?;
        }

        let stride = source.stride as u64;
        let range = source.range_in(particles);
        if range.start > range.end {
            return Err(SortError::BadLayout(format!(
                "the range {range:?} goes backwards; put its start first"
            ))
            .into());
        }
        let particles =
            storage("particles", particles, u64::from(range.end) * stride, &engine.limits)?;
        gpu.first_word = range.start * gpu.stride;
        gpu.capacity = range.len() as u32;
        gpu.max_count = gpu.capacity;
        let custom_key = self.key_kernel(engine)?.map(|kernel| CustomKey {
            kernel,
            buffer: (particles.buffer.clone(), particles.size),
            first_particle: range.start,
        });

        let words = |name, buffer, words: u64| storage(name, buffer, words * WORD, &engine.limits);
        let mut inputs = [Some(particles), None, None];
        if let Some((list, first)) = alive {
            let entries =
                (list.size() / WORD).saturating_sub(first.into()).min(gpu.capacity.into());
            inputs[1] = Some(words("alive list", list, u64::from(first) + entries)?);
            (gpu.alive_offset, gpu.max_count) = (first, entries as u32);
        }
        if let Some((buffer, word)) = count {
            inputs[2] = Some(words("count", buffer, u64::from(word) + 1)?);
            gpu.count_offset = word;
        }
        Ok(Checked { gpu, inputs, custom_key })
    }

    pub fn look(&self) -> Option<&ParticleLook> {
        self.drawing.as_ref().map(|drawing| &drawing.look)
    }

    fn tint(&self) -> LinearRgba {
        match self.drawing {
            Some(Drawing { surface: Surface::Billboard { tint, .. }, .. }) => tint,
            _ => LinearRgba::WHITE,
        }
    }

    pub fn is_seen_by(&self, viewpoint: &Viewpoint, layers: &RenderLayers) -> bool {
        let eye = viewpoint.eye;
        self.audience.range_for(layers).shows(&self.bounds, eye)
            && viewpoint.sees(self.bounds.center_from(eye), self.bounds.radius)
    }

    pub fn world_from_local(&self) -> Affine3A {
        if self.source.world_space { Affine3A::IDENTITY } else { self.transform.affine() }
    }

    fn key_kernel(&self, engine: &mut Engine) -> Status<Option<Arc<Kernel>>> {
        let Some(user) = self.key_shader.clone().transpose()? else { return Ok(None) };
        if user.element_size as usize != self.source.stride {
            return Err(SortError::BadLayout(format!(
                "`Element` has {} bytes but a particle has {}; make them agree",
                user.element_size, self.source.stride
            ))
            .into());
        }
        let variant = engine.variant("kernels/particles/custom_keys.wgsl").user(Some(&user));
        engine.compile(&variant).map(Some)
    }
}

fn check_texture(
    image: &GpuImage,
    sampler: &ImageSampler,
    features: wgpu::Features,
) -> Result<(), SortError> {
    let texture = &image.texture;
    let view_dimension = image.texture_view_descriptor.as_ref().and_then(|view| view.dimension);
    let problem = if texture.dimension() != wgpu::TextureDimension::D2
        || texture.depth_or_array_layers() > 1
        || texture.sample_count() > 1
        || view_dimension.is_some_and(|dimension| dimension != wgpu::TextureViewDimension::D2)
    {
        "is not a single 2D image"
    } else if texture.format().sample_type(None, Some(features))
        != Some(wgpu::TextureSampleType::Float { filterable: true })
    {
        "cannot be filtered"
    } else if matches!(sampler, ImageSampler::Descriptor(sampler) if sampler.compare.is_some()) {
        "has a comparison sampler"
    } else if !texture.usage().contains(wgpu::TextureUsages::TEXTURE_BINDING) {
        "lacks `TextureUsages::TEXTURE_BINDING`"
    } else {
        return Ok(());
    };
    Err(SortError::BadTexture { problem })
}
