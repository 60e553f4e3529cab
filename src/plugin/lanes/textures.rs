//! Copies the billboards' textures into one array, so that one draw can use them all.

use bevy::{
    platform::collections::HashSet,
    prelude::*,
    render::{render_asset::RenderAssets, render_resource::TextureViewId, texture::GpuImage},
};
use wgpu::util::{TextureBlitter, TextureBlitterBuilder};

use crate::plugin::engine::{Engine, Recording};

const MAX_SIDE: u32 = 1024;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;

#[derive(Default)]
pub(crate) struct TextureArray {
    array: Option<Array>,
    tools: Option<(TextureBlitter, wgpu::Sampler)>,
    /// This frame's, each with its layer.
    copies: Vec<(wgpu::TextureView, u32)>,
}

struct Array {
    view: wgpu::TextureView,
    /// What each layer is a copy of.
    sources: Vec<Option<TextureViewId>>,
}

impl TextureArray {
    pub fn binding(&self) -> Option<(&wgpu::TextureView, &wgpu::Sampler)> {
        Some((&self.array.as_ref()?.view, &self.tools.as_ref()?.1))
    }

    pub fn prepare(
        &mut self,
        engine: &Engine,
        layers: &[AssetId<Image>],
        images: &RenderAssets<GpuImage>,
        modified: &HashSet<AssetId<Image>>,
    ) {
        self.copies.clear();
        let loaded =
            || (0..).zip(layers).filter_map(|(layer, &id)| Some((layer, id, images.get(id)?)));
        let Some(side) = loaded().map(|(.., image)| image.size_2d().max_element()).max() else {
            self.array = None;
            return;
        };
        let side = side.next_power_of_two().min(MAX_SIDE);
        // Some backends take a texture of one layer for no array.
        let count = (layers.len() as u32)
            .next_power_of_two()
            .clamp(2, engine.limits.max_texture_array_layers);
        let size = wgpu::Extent3d { width: side, height: side, depth_or_array_layers: count };
        self.array.take_if(|array| array.view.texture().size() != size);
        let array = self.array.get_or_insert_with(|| Array::new(&engine.device, size));
        self.tools.get_or_insert_with(|| tools(&engine.device));

        for (layer, id, image) in loaded() {
            let source = Some(image.texture_view.id());
            if std::mem::replace(&mut array.sources[layer as usize], source) != source
                || modified.contains(&id)
            {
                self.copies.push((wgpu::TextureView::clone(&image.texture_view), layer));
            }
        }
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>) {
        let (Some(array), Some((blitter, _))) = (&self.array, &self.tools) else { return };
        let device = &recording.engine.device;
        for (source, layer) in &self.copies {
            recording.before_pass(move |encoder| {
                array.copy(device, encoder, blitter, source.clone(), *layer)
            });
        }
    }
}

fn tools(device: &wgpu::Device) -> (TextureBlitter, wgpu::Sampler) {
    let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
        mag_filter: wgpu::FilterMode::Linear,
        min_filter: wgpu::FilterMode::Linear,
        mipmap_filter: wgpu::MipmapFilterMode::Linear,
        ..default()
    });
    (
        TextureBlitterBuilder::new(device, FORMAT).sample_type(wgpu::FilterMode::Linear).build(),
        sampler,
    )
}

impl Array {
    fn new(device: &wgpu::Device, size: wgpu::Extent3d) -> Self {
        let texture = device.create_texture(&wgpu::TextureDescriptor {
            label: Some("billboard textures"),
            size,
            mip_level_count: size.max_mips(wgpu::TextureDimension::D2),
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        });
        Self {
            view: texture.create_view(&default()),
            sources: vec![None; size.depth_or_array_layers as usize],
        }
    }

    /// Fills each mip level of a layer from the one above it.
    fn copy(
        &self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        blitter: &TextureBlitter,
        mut source: wgpu::TextureView,
        layer: u32,
    ) {
        let texture = self.view.texture();
        for level in 0..texture.mip_level_count() {
            let target = texture.create_view(&wgpu::TextureViewDescriptor {
                dimension: Some(wgpu::TextureViewDimension::D2),
                base_mip_level: level,
                mip_level_count: Some(1),
                base_array_layer: layer,
                array_layer_count: Some(1),
                ..default()
            });
            blitter.copy(device, encoder, &source, &target);
            source = target;
        }
    }
}
