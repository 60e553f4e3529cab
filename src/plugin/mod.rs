//! The Bevy plugin. Sources of positions and viewers give keys, the engine sorts them, and drawing
//! and gameplay use the result.

mod activity;
pub(crate) mod buffer_sort;
mod buffers;
pub(crate) mod diagnostics;
#[cfg(feature = "draw")]
mod draw;
mod engine;
pub(crate) mod entities;
pub(crate) mod gameplay;
pub(crate) mod grids;
mod keyed_id;
mod lists;
pub(crate) mod nearby;
mod order;
pub(crate) mod particles;
mod problems;
pub(crate) mod sorted_indices;
pub(crate) mod viewpoint;
mod views;

use bevy::{
    core_pipeline::schedule::camera_driver,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        renderer::{RenderGraph, RenderGraphSystems},
    },
};

use crate::{
    gpu::unroll::unroll,
    shaders::{self, ShaderFile},
};

/// Sorts [`DepthSorted`](crate::DepthSorted) entities and [`ParticleSource`](crate::ParticleSource)s
/// for each 3D camera, every frame. Add it after `DefaultPlugins`.
#[derive(Clone, Debug, Default)]
pub struct GpuSortPlugin {
    /// Draws every blended mesh in sorted order, as if it had [`DepthSorted`](crate::DepthSorted).
    pub all_blended_meshes: bool,
}

/// Where the plugin's work happens, and where yours can go.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub enum GpuSortSystems {
    /// In `RenderGraph`: builds the [`SpatialGrids`](crate::SpatialGrids).
    BuildGrids,
    /// In `RenderGraph`: for your passes that write particles.
    Simulate,
    /// In `RenderGraph`: runs each [`BufferSort`](crate::BufferSort), then makes keys, culls and sorts for
    /// all views.
    Sort,
    /// In `RenderGraph`: for your passes that read [`SortedIndices`](crate::SortedIndices). Cameras
    /// render after it.
    Consume,
    /// In `PostUpdate`, after transforms are propagated: updates
    /// [`SortedEntities`](crate::SortedEntities) and [`Nearby`](crate::Nearby).
    Gameplay,
}

/// The steps in `Render` that queue the frame's GPU work, in the order in which it runs.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
enum Prepare {
    Begin,
    Buffers,
    Sources,
    Views,
    Gameplay,
    Draws,
    Publish,
}

impl Plugin for GpuSortPlugin {
    fn build(&self, app: &mut App) {
        app.configure_sets(PostUpdate, GpuSortSystems::Gameplay.after(TransformSystems::Propagate));
        entities::build(app, self.all_blended_meshes);
        gameplay::build(app);
        diagnostics::build(app);
        #[cfg(feature = "draw")]
        draw::build(app);
    }

    fn finish(&self, app: &mut App) {
        let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
            return engine::warn_of_no_gpu("there is no render app");
        };
        render_app
            .init_resource::<problems::Problems>()
            .add_systems(Render, problems::begin_frame.in_set(Prepare::Begin))
            .configure_sets(
                Render,
                (
                    Prepare::Begin,
                    Prepare::Buffers,
                    Prepare::Sources,
                    Prepare::Views,
                    Prepare::Gameplay,
                    Prepare::Draws,
                    Prepare::Publish,
                )
                    .chain()
                    .in_set(activity::Feature::Any)
                    .in_set(RenderSystems::PrepareResources),
            )
            .configure_sets(
                RenderGraph,
                (
                    GpuSortSystems::BuildGrids,
                    GpuSortSystems::Simulate,
                    GpuSortSystems::Sort,
                    GpuSortSystems::Consume,
                )
                    .chain()
                    .in_set(RenderGraphSystems::Render)
                    .before(camera_driver),
            );
        let library = shaders::library().map(|file| add_shader(app, file)).collect();
        app.insert_resource(ShaderLibrary(library));

        engine::finish(app);
        diagnostics::finish(app);
        gameplay::finish(app);
        buffer_sort::finish(app);
        let render_app = app.sub_app_mut(RenderApp);
        activity::finish(render_app);
        entities::table::finish(render_app);
        particles::finish(render_app);
        views::finish(render_app);
        sorted_indices::finish(render_app);
        grids::finish(render_app);
        #[cfg(feature = "draw")]
        draw::finish(app);
    }
}

#[derive(Resource)]
struct ShaderLibrary(#[expect(dead_code, reason = "keeps the shaders loaded")] Vec<Handle<Shader>>);

fn add_shader(app: &mut App, file: &ShaderFile) -> Handle<Shader> {
    let shader = Shader::from_wgsl(unroll(file.source), format!("bevy_gpu_sort/{}", file.path));
    app.world_mut().resource_mut::<Assets<Shader>>().add(shader)
}
