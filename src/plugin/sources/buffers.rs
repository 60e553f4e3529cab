//! Users' buffers, as the GPU has them.

use bevy::{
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
    match assets.get(handle) {
        Some(loaded) => Ok(&loaded.buffer),
        None if handle.id() != AssetId::default() => Err(Unready::Loading),
        None => Err(Unready::Failed(SortError::BadSetup(
            "a buffer is the default handle, which is all that a scene keeps of a buffer without a \
             path or a UUID; set the handle"
                .into(),
        ))),
    }
}

/// For an optional buffer and a word in it.
pub(crate) fn loaded_with_word<'a>(
    assets: &'a RenderAssets<GpuShaderBuffer>,
    input: &Option<(Handle<ShaderBuffer>, u32)>,
) -> Status<Option<(&'a wgpu::Buffer, u32)>> {
    input.as_ref().map(|(handle, word)| Ok((loaded(assets, handle)?, *word))).transpose()
}
