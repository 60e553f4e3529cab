//! The bind group that a lane of pieces has in the place of a mesh's, and whether its pipeline is ready.

use bevy::{
    render::{
        render_resource::{
            BindGroup, BindGroupLayoutDescriptor, BindGroupLayoutEntries, CachedPipelineState,
            CachedRenderPipelineId, PipelineCache, ShaderStages,
            binding_types::{sampler, storage_buffer_read_only_sized, texture_2d},
        },
        renderer::RenderDevice,
    },
    shader::ShaderCacheError,
};
use wgpu::{BindGroupEntry, BindingResource};

use crate::{
    SortError,
    plugin::status::{Status, Unready},
};

/// The bindings of a lane: records, and as in `bindings.wgsl`, `pool.wgsl`, `standard.wgsl` and `atlas.wgsl`.
const BUFFER_BINDINGS: [u32; 8] = [0, 10, 11, 12, 13, 14, 15, 16];
pub(super) const ATLAS_BINDINGS: [u32; 2] = [100, 101];

/// Of a texture and its sampler: an image's, or the atlas's.
pub(crate) fn atlas_entries() -> Vec<wgpu::BindGroupLayoutEntry> {
    let texture = texture_2d(wgpu::TextureSampleType::Float { filterable: true });
    let entries = (
        (ATLAS_BINDINGS[0], texture),
        (ATLAS_BINDINGS[1], sampler(wgpu::SamplerBindingType::Filtering)),
    );
    BindGroupLayoutEntries::with_indices(ShaderStages::FRAGMENT, entries).to_vec()
}

pub(crate) fn buffer_entries() -> [wgpu::BindGroupLayoutEntry; 8] {
    BUFFER_BINDINGS.map(|binding| {
        let stages = match binding {
            0 | 10 => ShaderStages::VERTEX_FRAGMENT,
            16 => ShaderStages::FRAGMENT,
            _ => ShaderStages::VERTEX,
        };
        storage_buffer_read_only_sized(false, None).build(binding, stages)
    })
}

/// A lane's buffers, and the atlas if it takes billboards.
pub(crate) type Bound = (Vec<wgpu::Buffer>, Option<(wgpu::TextureView, wgpu::Sampler)>);

/// The bind groups of a view's lanes.
#[derive(Default)]
pub(crate) struct BoundLanes(Vec<(Bound, BindGroupLayoutDescriptor, BindGroup)>);

impl BoundLanes {
    /// It takes what it can from `before`, the last frame's.
    pub fn get(
        &mut self,
        bound: Bound,
        before: &mut Self,
        layout: &BindGroupLayoutDescriptor,
        (device, cache): (&RenderDevice, &PipelineCache),
    ) -> &BindGroup {
        let find =
            |all: &Self| all.0.iter().position(|known| known.0 == bound && known.1 == *layout);
        let index = find(self).unwrap_or(self.0.len());
        if index == self.0.len() {
            let kept = find(before).map(|index| before.0.swap_remove(index).2);
            let bind_group = kept.unwrap_or_else(|| bind(&bound, layout, device, cache));
            self.0.push((bound, layout.clone(), bind_group));
        }
        &self.0[index].2
    }
}

fn bind(
    (buffers, atlas): &Bound,
    layout: &BindGroupLayoutDescriptor,
    device: &RenderDevice,
    cache: &PipelineCache,
) -> BindGroup {
    let buffers =
        BUFFER_BINDINGS.into_iter().zip(buffers.iter().map(wgpu::Buffer::as_entire_binding));
    let atlas = atlas.iter().flat_map(|(view, sampler)| {
        ATLAS_BINDINGS
            .into_iter()
            .zip([BindingResource::TextureView(view), BindingResource::Sampler(sampler)])
    });
    let mut entries = Vec::from_iter(
        buffers.chain(atlas).map(|(binding, resource)| BindGroupEntry { binding, resource }),
    );
    entries.retain(|entry| layout.entries.iter().any(|it| it.binding == entry.binding));
    device.create_bind_group("gpu_sort lane", &cache.get_bind_group_layout(layout), &entries)
}

pub(crate) fn status(pipeline: CachedRenderPipelineId, cache: &PipelineCache) -> Status {
    match cache.get_render_pipeline_state(pipeline) {
        CachedPipelineState::Ok(_) => Ok(()),
        CachedPipelineState::Queued | CachedPipelineState::Creating(_) => Err(Unready::Compiling),
        CachedPipelineState::Err(
            ShaderCacheError::ShaderNotLoaded(_) | ShaderCacheError::ShaderImportNotYetAvailable,
        ) => Err(Unready::Loading),
        // Bevy logs the line.
        CachedPipelineState::Err(error) => Err(SortError::Shader(error.to_string()).into()),
    }
}
