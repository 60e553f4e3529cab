//! The pipelines of particle lanes.

use bevy::{
    asset::UntypedAssetId,
    platform::collections::HashMap,
    prelude::*,
    render::render_resource::{
        BindGroupLayoutDescriptor, BindGroupLayoutEntries, CachedPipelineState,
        CachedRenderPipelineId, PipelineCache, RenderPipelineDescriptor, ShaderStages,
        binding_types::storage_buffer_read_only_sized,
    },
    shader::ShaderCacheError,
};

use super::atlas;
use crate::{
    SortError,
    plugin::{
        adapter::{MaterialPipelines, PipelineKey, Stages},
        status::{Status, Unready},
    },
};

#[derive(Resource)]
pub(crate) struct Pipelines {
    pub(super) stages: Stages,
    by_key: HashMap<PipelineKey, Result<CachedRenderPipelineId, SortError>>,
    /// Different keys may come to the same pipeline, and their emitters can then share a draw.
    queued: Vec<(RenderPipelineDescriptor, CachedRenderPipelineId)>,
    /// Keeps the modules loaded that the stages import.
    _shaders: Vec<Handle<Shader>>,
}

impl Pipelines {
    pub(super) fn new(shaders: &HashMap<&str, Handle<Shader>>) -> Self {
        // As in `bindings.wgsl`, after Bevy's own records.
        let buffer = storage_buffer_read_only_sized(false, None);
        let both = buffer.visibility(ShaderStages::VERTEX_FRAGMENT);
        let entries =
            ((0, both), (10, both), (11, buffer), (12, buffer), (13, buffer), (14, buffer));
        let entries = BindGroupLayoutEntries::with_indices(ShaderStages::VERTEX, entries);
        let stages = Stages {
            vertex: shaders["render/vertex.wgsl"].clone(),
            standard: shaders["render/standard.wgsl"].clone(),
            billboard: shaders["render/billboard.wgsl"].clone(),
            particles: BindGroupLayoutDescriptor::new("particles", &entries),
            atlas: atlas::layout(),
        };
        Self {
            stages,
            by_key: default(),
            queued: Vec::new(),
            _shaders: shaders.values().cloned().collect(),
        }
    }

    pub(super) fn get(
        &mut self,
        key: PipelineKey,
        material: Option<UntypedAssetId>,
        bevy: &MaterialPipelines,
        cache: &PipelineCache,
    ) -> Status<CachedRenderPipelineId> {
        let queue = |key: &PipelineKey| {
            let descriptor = bevy.descriptor(key, material, &self.stages)?;
            let known =
                self.queued.iter().find(|(known, _)| *known == descriptor).map(|&(_, id)| id);
            Ok(known.unwrap_or_else(|| {
                let id = cache.queue_render_pipeline(descriptor.clone());
                self.queued.push((descriptor, id));
                id
            }))
        };
        let id = self.by_key.entry(key).or_insert_with_key(queue).clone()?;
        status(id, cache).map(|()| id)
    }
}

pub(super) fn status(pipeline: CachedRenderPipelineId, cache: &PipelineCache) -> Status {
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
