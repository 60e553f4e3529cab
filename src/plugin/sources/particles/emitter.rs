//! Checks a [`ParticleSource`] against its buffers, and describes it to `gather.wgsl`.

use std::sync::Arc;

use bevy::{
    camera::visibility::RenderLayers,
    math::Affine3A,
    prelude::*,
    render::{render_asset::RenderAssets, storage::GpuShaderBuffer, texture::GpuImage},
};
use encase::ShaderType;
use wgpu::BufferBinding;

use super::source::{BillboardBlend, Billboards, ParticleKey, ParticleSource};
use crate::{
    SortError,
    gpu::{
        buffers::{WORD, storage},
        compile::Kernel,
        variant::UserModule,
    },
    plugin::{
        engine::Engine,
        status::{Status, Unready},
    },
};

/// As in `gather.wgsl` and `particle.wgsl`.
const ABSENT: u32 = u32::MAX;
pub(super) const MAX_LAYERS: u32 = 0x4000;
const BILLBOARD: u32 = 0x4000;
const ADDITIVE: u32 = 0x8000;

/// An emitter as the main world has it.
#[derive(Component)]
pub(crate) struct Emitter {
    pub source: ParticleSource,
    pub billboards: Option<Billboards>,
    pub transform: GlobalTransform,
    pub is_hidden: bool,
    pub layers: RenderLayers,
    /// For a [`ParticleKey::Function`].
    pub key_shader: Option<Status<UserModule>>,
}

/// A key function, ready to be asked.
pub(crate) struct CustomKey {
    pub kernel: Arc<Kernel>,
    /// The particles, and how many bytes of them there are to the end of the emitter's range.
    pub buffer: (wgpu::Buffer, Option<wgpu::BufferSize>),
    pub first_particle: u32,
}

/// `Emitter` in `gather.wgsl`.
#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct GpuEmitter {
    tint: Vec4,
    pub inputs: UVec3,
    size: f32,
    pub style: u32,
    pub number: u32,
    pub first_workgroup: u32,
    pub first_id: u32,
    pub capacity: u32,
    first_word: u32,
    stride: u32,
    position_offset: u32,
    color_offset: u32,
    size_offset: u32,
    rotation_offset: u32,
    field_offset: u32,
    alive_offset: u32,
    count_offset: u32,
    pub max_count: u32,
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
        let mut gpu = self.layout()?;
        let (particles, [alive, count]) = source.buffers(buffers)?;
        if let Some(billboards) = &self.billboards {
            let image = images.get(&billboards.texture).ok_or(Unready::Loading)?;
            check_texture(image, engine.device.features())?;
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

    /// All that does not depend on the buffers.
    fn layout(&self) -> Result<GpuEmitter, SortError> {
        let source = &self.source;
        let stride = source.stride;
        if stride == 0 || !stride.is_multiple_of(4) || stride > 1 << 20 {
            let problem =
                format!("a particle has {stride} bytes; use a multiple of 4, from 12 up to 1 MiB");
            return Err(SortError::BadLayout(problem));
        }
        let word = |name: &str, offset: Option<usize>, floats: usize| match offset {
            None => Ok(ABSENT),
            Some(offset)
                if offset.is_multiple_of(4) && offset.saturating_add(4 * floats) <= stride =>
            {
                Ok(offset as u32 / 4)
            }
            Some(offset) => Err(SortError::BadLayout(format!(
                "the {name} at byte {offset} needs {} bytes, aligned to 4, within a particle of {stride}; \
                 take its offset with `offset_of!`",
                4 * floats
            ))),
        };
        let field = match source.key {
            ParticleKey::Field(offset) => Some(offset),
            ParticleKey::Metric(metric) => metric.check().map(|_| None)?,
            _ => None,
        };
        let billboards = self.billboards.as_ref();
        let mut gpu = GpuEmitter {
            size: source.cull_radius.map_or(f32::MAX, |radius| radius.min(f32::MAX)),
            stride: stride as u32 / 4,
            position_offset: word("position", Some(source.position), 3)?,
            color_offset: word(
                "colour",
                billboards.and_then(|billboards| billboards.color_field),
                4,
            )?,
            size_offset: word("size", billboards.and_then(|billboards| billboards.size_field), 1)?,
            rotation_offset: word(
                "rotation",
                billboards.and_then(|billboards| billboards.rotation_field),
                1,
            )?,
            field_offset: word("key field", field, 1)?,
            alive_offset: ABSENT,
            count_offset: ABSENT,
            ..default()
        };
        if let Some(billboards) = billboards {
            let axes = self.world_from_local().matrix3;
            let scale = (0..3).map(|axis| axes.col(axis).length()).fold(0.0, f32::max);
            gpu.size = billboards.size * scale;
            gpu.tint = billboards.color.to_linear().to_vec4();
            gpu.style =
                BILLBOARD | if billboards.blend == BillboardBlend::Add { ADDITIVE } else { 0 };
        }
        Ok(gpu)
    }
}

fn check_texture(image: &GpuImage, features: wgpu::Features) -> Result<(), SortError> {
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
    } else if !texture.usage().contains(wgpu::TextureUsages::TEXTURE_BINDING) {
        "lacks `TextureUsages::TEXTURE_BINDING`"
    } else {
        return Ok(());
    };
    Err(SortError::BadTexture { problem })
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase GpuEmitter {
            tint, inputs, size, style, number, first_workgroup, first_id, capacity, first_word, stride,
            position_offset, color_offset, size_offset, rotation_offset, field_offset, alive_offset,
            count_offset, max_count,
        } == "Emitter" in "kernels/particles/gather.wgsl"
    );
}
