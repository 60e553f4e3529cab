//! What the shaders know of emitters, in all views.

mod atlas;
mod packing;
mod styles;

use bevy::{
    core_pipeline::{Core2d, Core2dSystems, Core3d, Core3dSystems},
    ecs::system::SystemParam,
    platform::collections::HashMap,
    prelude::*,
    render::{
        GpuResourceAppExt, RenderStartup, render_resource::PipelineCache, renderer::RenderDevice,
        texture::FallbackImageZero,
    },
};
pub(crate) use styles::Styles;

use self::atlas::Atlas;
use crate::plugin::{
    schedule::{IntoStep, Step},
    sources::particles::has_or_had_emitters,
};

/// `shaders` are by their paths.
pub(crate) fn finish(render_app: &mut SubApp, shaders: HashMap<&'static str, Handle<Shader>>) {
    let copy = || atlas::copy.run_if(atlas::has_copies);
    render_app
        .init_gpu_resource::<Styles>()
        .add_systems(RenderStartup, move |world: &mut World| {
            world.insert_resource(Atlas::new(&shaders))
        })
        .add_systems(Core3d, copy().before(Core3dSystems::MainPass))
        .add_systems(Core2d, copy().before(Core2dSystems::MainPass));
}

pub(crate) fn prepare() -> impl Step {
    styles::prepare.when(has_or_had_emitters)
}

#[derive(SystemParam)]
pub(crate) struct PieceAssets<'w> {
    pub styles: Res<'w, Styles>,
    atlas: Res<'w, Atlas>,
    no_atlas: Res<'w, FallbackImageZero>,
    pub cache: Res<'w, PipelineCache>,
    pub device: Res<'w, RenderDevice>,
}

impl PieceAssets<'_> {
    /// Until it has its contents, billboards are transparent.
    pub fn atlas(&self) -> (wgpu::TextureView, wgpu::Sampler) {
        let (view, sampler) = self
            .atlas
            .texture(&self.cache)
            .unwrap_or((&self.no_atlas.texture_view, &self.no_atlas.sampler));
        (view.clone(), sampler.clone())
    }
}
