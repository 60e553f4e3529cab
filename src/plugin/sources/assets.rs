//! Users' shaders, and their buffers as the GPU has them.

use bevy::{
    platform::collections::HashSet,
    prelude::*,
    render::{
        render_asset::RenderAssets,
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
};

use crate::{
    SortError,
    plugin::status::{Status, Unready},
};

pub(crate) fn loaded<'a>(
    assets: &'a RenderAssets<GpuShaderBuffer>,
    handle: &Handle<ShaderBuffer>,
) -> Status<&'a wgpu::Buffer> {
    assets.get(handle).map(|loaded| &*loaded.buffer).ok_or_else(|| missing("buffer", handle.id()))
}

pub(crate) fn shader_text(shaders: &Assets<Shader>, id: AssetId<Shader>) -> Status<&str> {
    shaders.get(id).map(|shader| shader.source.as_str()).ok_or_else(|| missing("shader", id))
}

fn missing<A: Asset>(name: &str, id: AssetId<A>) -> Unready {
    if id != AssetId::default() {
        return Unready::Loading;
    }
    Unready::Failed(SortError::BadSetup(format!(
        "a {name} is the default handle, which is all that a scene keeps of an asset without a path \
         or a UUID; set the handle"
    )))
}

/// For an optional buffer and a word in it.
pub(crate) fn loaded_with_word<'a>(
    assets: &'a RenderAssets<GpuShaderBuffer>,
    input: &Option<(Handle<ShaderBuffer>, u32)>,
) -> Status<Option<(&'a wgpu::Buffer, u32)>> {
    input.as_ref().map(|(handle, word)| Ok((loaded(assets, handle)?, *word))).transpose()
}

/// The assets that have come, changed or gone.
pub(crate) fn touched_assets<A: Asset>(
    events: &mut MessageReader<AssetEvent<A>>,
) -> HashSet<AssetId<A>> {
    use AssetEvent::*;
    let ids = events.read().filter_map(|event| match *event {
        Added { id } | Modified { id } | Removed { id } | Unused { id } => Some(id),
        LoadedWithDependencies { .. } => None,
    });
    ids.collect()
}
