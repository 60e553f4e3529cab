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

use super::{
    batches::{Input, MANY_INPUTS, has_many_inputs},
    layout::GpuEmitter,
    look::{BillboardBlend, ParticleLook, Shape},
    source::{ParticleKey, ParticleSource},
};
use crate::{
    Order, SortError,
    gpu::{
        buffers::{WORD, storage},
        compile::Kernel,
        variant::UserModule,
    },
    plugin::{
        engine::Engine,
        ruler::Viewpoint,
        sources::{
            bounds::{Audience, Bounds},
            control::Spot,
        },
        status::{Status, Unready},
    },
};

#[derive(Component)]
pub(crate) struct Emitter {
    pub source: ParticleSource,
    pub stance: Stance,
    pub drawing: Option<Drawing>,
    pub translation: Vec3,
    pub is_hidden: bool,
    /// For a [`ParticleKey::Function`](crate::ParticleKey::Function).
    pub key_shader: Option<Status<UserModule>>,
}

/// What every view asks of an emitter in every frame.
#[derive(Clone)]
pub(crate) struct Stance {
    /// In the main world.
    pub entity: Entity,
    /// Where it is as a whole. The bias is that of its particles too.
    pub spot: Spot,
    pub key: ParticleKey,
    pub order: Order,
    /// Whether its particles are in one order with others.
    pub merges: bool,
    pub is_grouped: bool,
    /// Of the particles' positions.
    pub world_from_local: Affine3A,
    /// Of directions. It is not finite for a flattened emitter.
    pub local_from_world: Mat3A,
    /// Around all its particles. Without an `Aabb`, the radius is `f32::MAX`.
    pub bounds: Bounds,
    pub audience: Audience,
}

impl Stance {
    #[inline]
    pub fn is_seen_by(&self, viewpoint: &Viewpoint, camera: Vec3, layers: &RenderLayers) -> bool {
        self.audience.range_for(layers).shows(&self.bounds, camera)
            && viewpoint.sees(self.bounds.center_from(viewpoint.eye), self.bounds.radius)
    }
}

pub(crate) struct Drawing {
    pub look: ParticleLook,
    pub kind: DrawKind,
    /// For what is drawn from the atlas.
    pub sampler: ImageSampler,
    pub tint: LinearRgba,
    pub blend: BillboardBlend,
    pub receives_shadows: bool,
    pub tag: u32,
}

/// What decides which pipeline and assets draw an emitter. Many share theirs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct DrawKind {
    pub surface: Surface,
    pub shape: Shape,
    pub is_soft: bool,
    /// Whether it has a `VisibilityRange` that dithers.
    pub fades: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Surface {
    Billboard(AssetId<Image>),
    Material(UntypedAssetId),
    /// That of a `ColorMaterial`, which only 2D cameras draw.
    Flat(AssetId<Image>),
}

impl DrawKind {
    /// If it is drawn from the atlas, as all that 2D cameras draw are.
    pub fn texture(&self) -> Option<AssetId<Image>> {
        match self.surface {
            Surface::Billboard(texture) | Surface::Flat(texture) => Some(texture),
            Surface::Material(_) => None,
        }
    }

    pub fn is_flat(&self) -> bool {
        matches!(self.surface, Surface::Flat(_))
    }
}

/// An emitter whose buffers are as it says.
pub(super) struct Checked {
    pub gpu: GpuEmitter,
    pub footprint: Footprint,
}

/// What ids and batches depend on. Other changes to an emitter leave all the others alone.
#[derive(PartialEq)]
pub(super) struct Footprint {
    /// The particles, the alive list and the count, each as far as the emitter reads it.
    pub inputs: [Option<Input>; 3],
    pub capacity: u32,
    pub max_count: u32,
    pub key_function: Option<Arc<Kernel>>,
    pub kind: Option<DrawKind>,
    pub merges: bool,
    pub has_details: bool,
    pub is_hidden: bool,
}

impl Emitter {
    pub(super) fn check(
        &self,
        engine: &mut Engine,
        buffers: &RenderAssets<GpuShaderBuffer>,
        images: &RenderAssets<GpuImage>,
    ) -> Status<Checked> {
        let (source, drawing) = (&self.source, self.drawing.as_ref());
        let (look, tint) =
            (drawing.map(|it| &it.look), drawing.map_or(LinearRgba::WHITE, |it| it.tint));
        let mut gpu = GpuEmitter::new(source, look, tint, self.stance.world_from_local)?;
        let (particles, [alive, count]) = source.buffers(buffers)?;
        if let Some((drawing, texture)) = drawing.and_then(|it| Some((it, it.kind.texture()?))) {
            if matches!(drawing.kind.shape, Shape::Custom(_)) {
                let cure = "a `ColorMaterial` has no vertex shader for a custom shape; use `quads()` or `meshes()`";
                return Err(SortError::BadSetup(cure.into()).into());
            }
            let image = images.get(texture).ok_or(Unready::Loading)?;
            check_texture(image, &drawing.sampler, engine.device.features())?;
        }

        let range = source.range_in(particles);
        if range.start > range.end {
            return Err(SortError::BadLayout(format!(
                "the range {range:?} goes backwards; put its start first"
            ))
            .into());
        }
        let words = |name, buffer, words: u64| {
            storage(name, buffer, words * WORD, &engine.limits)
                .map(|binding| Some(Input::from(binding)))
        };
        let mut inputs = [
            words("particles", particles, u64::from(range.end) * u64::from(gpu.stride))?,
            None,
            None,
        ];
        gpu.first_word = range.start * gpu.stride;
        gpu.capacity = range.len() as u32;
        gpu.max_count = gpu.capacity;
        if let Some((list, first)) = alive {
            let entries =
                (list.size() / WORD).saturating_sub(first.into()).min(gpu.capacity.into());
            inputs[1] = words("alive list", list, u64::from(first) + entries)?;
            (gpu.alive_offset, gpu.max_count) = (first, entries as u32);
        }
        if let Some((buffer, word)) = count {
            inputs[2] = words("count", buffer, u64::from(word) + 1)?;
            gpu.count_offset = word;
        }
        let footprint = Footprint {
            inputs,
            capacity: gpu.capacity,
            max_count: gpu.max_count,
            key_function: self.key_function(engine)?,
            kind: drawing.map(|it| it.kind.clone()),
            merges: self.stance.merges,
            has_details: look.is_some_and(ParticleLook::has_details),
            is_hidden: self.is_hidden,
        };
        Ok(Checked { gpu, footprint })
    }

    /// Whether its buffers are still those that were checked.
    pub(super) fn reads(&self, checked: &Checked, buffers: &RenderAssets<GpuShaderBuffer>) -> bool {
        self.source.buffers(buffers).is_ok_and(|(particles, [alive, count])| {
            let known = checked
                .footprint
                .inputs
                .each_ref()
                .map(|input| input.as_ref().map(|it| &it.buffer));
            known == [Some(particles), alive.map(|it| it.0), count.map(|it| it.0)]
        })
    }

    fn key_function(&self, engine: &mut Engine) -> Status<Option<Arc<Kernel>>> {
        let Some(user) = self.key_shader.clone().transpose()? else { return Ok(None) };
        if user.element_size as usize != self.source.stride {
            return Err(SortError::BadLayout(format!(
                "`Element` has {} bytes but a particle has {}; make them agree",
                user.element_size, self.source.stride
            ))
            .into());
        }
        let variant = engine.variant("kernels/particles/custom_keys.wgsl").user(Some(&user));
        engine.compile(&variant.flag(MANY_INPUTS, has_many_inputs(engine))).map(Some)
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
