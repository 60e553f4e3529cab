//! Copies of the billboards' textures in one, so that one draw can use any number on any device.

use bevy::{
    image::{ImageAddressMode, ImageFilterMode, ImageSamplerDescriptor},
    mesh::VertexBufferLayout,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        render_resource::{
            BindGroup, BindGroupEntries, BindGroupLayoutDescriptor, CachedRenderPipelineId,
            FragmentState, PipelineCache, RenderPipelineDescriptor, TextureViewId, VertexState,
        },
        renderer::{RenderContext, RenderDevice},
        texture::GpuImage,
    },
};
use bytemuck::{Pod, Zeroable};
use wgpu::{TextureUsages, VertexFormat, util::DeviceExt};

use super::packing::{Extent, pack};
use crate::plugin::lanes::bindings::{ATLAS_BINDINGS, atlas_entries};

/// It holds any 8-bit image exactly enough, and HDR ones too.
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba16Float;

/// `Image` in `bindings.wgsl`: where a texture is, and how its own sampler would filter it.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct AtlasImage {
    corner: Vec2,
    size: Vec2,
    lod_clamp: Vec2,
    levels: u32,
    /// A bit each for the nearest texel in magnifying, minifying, and between levels. Then two for each
    /// axis: whether it repeats, and whether it is mirrored.
    modes: u32,
}

impl AtlasImage {
    pub fn filtered_by(self, sampler: &ImageSamplerDescriptor) -> Self {
        let nearest = [sampler.mag_filter, sampler.min_filter, sampler.mipmap_filter]
            .map(|it| it == ImageFilterMode::Nearest);
        let wraps = [sampler.address_mode_u, sampler.address_mode_v]
            .map(|it| [it == ImageAddressMode::Repeat, it == ImageAddressMode::MirrorRepeat]);
        let bits = nearest.iter().chain(wraps.as_flattened());
        let modes = bits.rfold(0, |modes, &bit| modes << 1 | u32::from(bit));
        Self { lod_clamp: vec2(sampler.lod_min_clamp, sampler.lod_max_clamp), modes, ..self }
    }
}

#[derive(Resource)]
pub(crate) struct Atlas {
    shader: Handle<Shader>,
    copier: Option<CachedRenderPipelineId>,
    sheet: Option<Sheet>,
    /// This frame's. Those of images that the GPU may write are made anew for each camera.
    copies: Vec<PendingCopy>,
}

struct Sheet {
    view: wgpu::TextureView,
    sampler: wgpu::Sampler,
    slots: HashMap<AssetId<Image>, Slot>,
    /// How many of their finest levels all images have given up, to fit.
    coarseness: u32,
}

struct Slot {
    extent: Extent,
    corner: UVec2,
    /// What it is a copy of.
    source: Option<TextureViewId>,
}

struct PendingCopy {
    image: AssetId<Image>,
    source: (TextureViewId, BindGroup),
    is_live: bool,
}

fn layout() -> BindGroupLayoutDescriptor {
    BindGroupLayoutDescriptor::new("billboard textures", &atlas_entries())
}

fn bind(device: &RenderDevice, cache: &PipelineCache, image: &GpuImage) -> BindGroup {
    let entries = ((ATLAS_BINDINGS[0], &image.texture_view), (ATLAS_BINDINGS[1], &image.sampler));
    let layout = cache.get_bind_group_layout(&layout());
    device.create_bind_group(
        "billboard textures",
        &layout,
        &BindGroupEntries::with_indices(entries),
    )
}

fn extent_of(image: &GpuImage) -> Extent {
    let view = image.texture_view_descriptor.as_ref();
    let whole = Extent { size: image.size_2d(), levels: image.texture.mip_level_count() };
    let extent = whole.coarser(view.map_or(0, |view| view.base_mip_level));
    Extent { levels: view.and_then(|view| view.mip_level_count).unwrap_or(extent.levels), ..extent }
}

impl Atlas {
    pub fn new(shaders: &HashMap<&str, Handle<Shader>>) -> Self {
        Self {
            shader: shaders["render/atlas_copy.wgsl"].clone(),
            copier: None,
            sheet: None,
            copies: Vec::new(),
        }
    }

    /// Returns the pipeline that has to compile before the atlas can be used.
    pub fn prepare(
        &mut self,
        images: &HashMap<AssetId<Image>, &GpuImage>,
        modified: &HashSet<AssetId<Image>>,
        device: &RenderDevice,
        cache: &PipelineCache,
    ) -> Option<CachedRenderPipelineId> {
        self.copies.clear();
        if images.is_empty() {
            self.sheet = None;
            return None;
        }
        let copier =
            *self.copier.get_or_insert_with(|| cache.queue_render_pipeline(copier(&self.shader)));
        self.sheet.take_if(|sheet| !sheet.suits(images));
        let sheet = self.sheet.get_or_insert_with(|| Sheet::new(images, device));
        for (id, slot) in &mut sheet.slots {
            slot.source.take_if(|_| modified.contains(id));
            let Some(image) = images.get(id) else { continue };
            let is_written = image
                .texture
                .usage()
                .intersects(TextureUsages::RENDER_ATTACHMENT | TextureUsages::STORAGE_BINDING);
            let (is_live, view) = (is_written || !image.had_data, &image.texture_view);
            if is_live || slot.source != Some(view.id()) {
                let source = (view.id(), bind(device, cache, image));
                self.copies.push(PendingCopy { image: *id, source, is_live });
            }
        }
        Some(copier)
    }

    /// Once it has its contents.
    pub fn texture(&self, cache: &PipelineCache) -> Option<(&wgpu::TextureView, &wgpu::Sampler)> {
        cache.get_render_pipeline(self.copier?)?;
        self.sheet.as_ref().map(|sheet| (&sheet.view, &sheet.sampler))
    }

    /// Where one of the images that were prepared is.
    pub fn image(&self, id: Option<AssetId<Image>>) -> AtlasImage {
        let image = self.sheet.as_ref().zip(id).and_then(|(sheet, id)| {
            let slot = sheet.slots.get(&id)?;
            let Extent { size, levels } = slot.extent.coarser(sheet.coarseness);
            Some(AtlasImage {
                corner: slot.corner.as_vec2() + 1.0,
                size: size.as_vec2(),
                levels,
                ..default()
            })
        });
        image.unwrap_or_default()
    }
}

fn copier(shader: &Handle<Shader>) -> RenderPipelineDescriptor {
    let levels = [VertexFormat::Float32x4, VertexFormat::Float32x3];
    let buffers =
        vec![VertexBufferLayout::from_vertex_formats(wgpu::VertexStepMode::Instance, levels)];
    RenderPipelineDescriptor {
        label: Some("gpu_sort billboard textures".into()),
        layout: vec![layout()],
        vertex: VertexState { shader: shader.clone(), buffers, ..default() },
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::TriangleStrip,
            ..default()
        },
        fragment: Some(FragmentState {
            shader: shader.clone(),
            targets: vec![Some(FORMAT.into())],
            ..default()
        }),
        ..default()
    }
}

impl Sheet {
    fn new(images: &HashMap<AssetId<Image>, &GpuImage>, device: &RenderDevice) -> Self {
        let extents = Vec::from_iter(images.values().map(|image| extent_of(image)));
        let packed = |coarseness| {
            let footprints =
                Vec::from_iter(extents.iter().map(|it| it.coarser(coarseness).footprint()));
            Some((coarseness, pack(&footprints, device.limits().max_texture_dimension_2d)?))
        };
        let (coarseness, (corners, size)) =
            (0..16).find_map(packed).expect("room for a texel of each");
        if coarseness > 0 {
            warn_once!(
                "The billboards' textures do not fit one texture of this device, and are drawn at less detail."
            );
        }
        let texture = device.wgpu_device().create_texture(&wgpu::TextureDescriptor {
            label: Some("gpu_sort billboard textures"),
            size: wgpu::Extent3d { width: size.x, height: size.y, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        });
        let (view, linear) = (texture.create_view(&default()), ImageSamplerDescriptor::linear());
        let slots = extents.into_iter().zip(corners).map(|(extent, corner)| Slot {
            extent,
            corner,
            source: None,
        });
        Self {
            sampler: device.wgpu_device().create_sampler(&linear.as_wgpu()),
            view,
            slots: images.keys().copied().zip(slots).collect(),
            coarseness,
        }
    }

    /// Images outlive their emitters until they take most of the room, so that it is not rebuilt as those come and go.
    fn suits(&self, images: &HashMap<AssetId<Image>, &GpuImage>) -> bool {
        let area = |extent: Extent| extent.footprint().as_u64vec2().element_product();
        let needed: u64 = images.values().map(|image| area(extent_of(image))).sum();
        images.iter().all(|(id, image)| {
            self.slots.get(id).is_some_and(|slot| slot.extent == extent_of(image))
        }) && self.slots.values().map(|slot| area(slot.extent)).sum::<u64>() <= 4 * needed
    }
}

pub(super) fn has_copies(atlas: Res<Atlas>) -> bool {
    !atlas.copies.is_empty()
}

/// Before each camera's main pass, when the cameras before it have drawn their targets.
pub(super) fn copy(atlas: ResMut<Atlas>, cache: Res<PipelineCache>, mut context: RenderContext) {
    let Atlas { copier, sheet, copies, .. } = atlas.into_inner();
    let (Some(pipeline), Some(sheet)) =
        (copier.and_then(|it| cache.get_render_pipeline(it)), sheet)
    else {
        return;
    };
    let whole = vec2(sheet.view.texture().width() as f32, sheet.view.texture().height() as f32);
    let (mut levels, mut draws) = (Vec::new(), Vec::new());
    for PendingCopy { image, source: (view, bind_group), .. } in &*copies {
        let slot = sheet.slots.get_mut(image).expect("a slot for each copy");
        slot.source = Some(*view);
        let first = levels.len() as u32;
        for ((corner, size), level) in
            slot.extent.coarser(sheet.coarseness).levels(slot.corner).zip(sheet.coarseness..)
        {
            let (corner, size) = (corner.as_vec2(), size.as_vec2());
            levels.push([corner.x, corner.y, size.x, size.y, whole.x, whole.y, level as f32]);
        }
        draws.push((bind_group, first..levels.len() as u32));
    }
    let levels = context.render_device().wgpu_device().create_buffer_init(
        &wgpu::util::BufferInitDescriptor {
            label: Some("billboard levels"),
            contents: bytemuck::cast_slice(&levels),
            usage: wgpu::BufferUsages::VERTEX,
        },
    );
    let ops = wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store };
    let target = wgpu::RenderPassColorAttachment {
        view: &sheet.view,
        depth_slice: None,
        resolve_target: None,
        ops,
    };
    let mut pass = context.command_encoder().begin_render_pass(&wgpu::RenderPassDescriptor {
        label: Some("billboard textures"),
        color_attachments: &[Some(target)],
        ..default()
    });
    pass.set_pipeline(pipeline);
    pass.set_vertex_buffer(0, levels.slice(..));
    for (bind_group, levels) in draws {
        pass.set_bind_group(0, &**bind_group, &[]);
        pass.draw(0..4, levels);
    }
    drop(pass);
    copies.retain(|copy| copy.is_live);
}
