//! The Bevy plugin. Data and imports run one way: `sources`, `orders`, `lanes`, `draw`, and `frame`,
//! which lists the GPU's work. docs/architecture.md follows an entity and a particle along it.

#[cfg(feature = "draw")]
mod adapter;
pub(crate) mod buffer_sort;
pub(crate) mod diagnostics;
#[cfg(feature = "draw")]
mod draw;
pub(crate) mod engine;
pub(crate) mod errors;
mod followers;
mod frame;
pub(crate) mod gameplay;
pub(crate) mod grids;
mod keyed_id;
#[cfg(feature = "draw")]
mod lanes;
mod lists;
mod lives;
mod mailbox;
mod misplaced;
pub(crate) mod nearby;
pub(crate) mod orders;
pub(crate) mod ruler;
pub(crate) mod schedule;
mod search;
pub(crate) mod sources;
mod status;

use std::ops::Range;

use bevy::{
    core_pipeline::schedule::camera_driver,
    prelude::*,
    reflect::{ReflectDeserialize, ReflectSerialize},
    render::{
        Render, RenderApp, RenderSystems,
        renderer::{RenderGraph, RenderGraphSystems},
    },
};

use self::schedule::{GpuSortSystems, Prepare};
use crate::{
    gpu::unroll::unroll,
    shaders::{self, ShaderFile},
};

/// Sorts [`DepthSorted`](crate::DepthSorted) entities and [`ParticleSource`](crate::ParticleSource)s
/// for each 3D camera, every frame.
#[derive(Clone, Debug, Default)]
pub struct GpuSortPlugin {
    /// Draws every blended mesh in sorted order, as if it had [`DepthSorted`](crate::DepthSorted).
    pub all_blended_meshes: bool,
}

impl Plugin for GpuSortPlugin {
    fn build(&self, app: &mut App) {
        app.configure_sets(PostUpdate, GpuSortSystems::Gameplay.after(TransformSystems::Propagate))
            .register_type::<sources::marks::DepthSorted>()
            .register_type::<sources::cameras::SortCamera>()
            .register_type::<sources::particles::ParticleSource>()
            .register_type::<sources::particles::Billboards>()
            .register_type::<sources::particles::ParticleLook>()
            .register_type::<sources::cameras::DrawBudget>()
            .register_type::<sources::cameras::TriangleBudget>()
            .register_type::<sources::marks::SortTriangles>()
            .register_type::<gameplay::SortOrigin>()
            .register_type::<grids::SpatialGrid>()
            .register_type::<buffer_sort::BufferSort>()
            .register_type_data::<Range<u32>, ReflectSerialize>()
            .register_type_data::<Range<u32>, ReflectDeserialize>();
        errors::build(app);
        diagnostics::build(app);
        sources::marks::build(app, self.all_blended_meshes);
        gameplay::build(app);
    }

    /// All that needs another plugin is here, so that they can be added in any order.
    fn finish(&self, app: &mut App) {
        let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
            frame::warn_of_no_gpu("there is no render app");
            return misplaced::finish(app, true);
        };
        let graph = {
            use GpuSortSystems::*;
            (BuildGrids, Simulate, Sort, Consume).chain().before(camera_driver)
        };
        let steps = {
            use Prepare::*;
            (Entities, Particles, BufferSorts, Grids, Origins, Views, Lanes, Draws, Publish).chain()
        };
        render_app
            .configure_sets(RenderGraph, graph.in_set(RenderGraphSystems::Render))
            .configure_sets(Render, steps.in_set(RenderSystems::PrepareResources));
        sources::cameras::finish(render_app);
        sources::particles::finish(render_app);
        orders::finish(render_app);
        orders::sorted_indices::finish(render_app);
        grids::finish(render_app);
        sources::table::finish(app);
        gameplay::finish(app);
        buffer_sort::finish(app);
        frame::finish(app);
        let library = shaders::library().map(|file| add_shader(app, file)).collect();
        app.insert_resource(ShaderLibrary(library));
        let draws = finish_drawing(app);
        misplaced::finish(app, draws);
    }
}

/// Returns whether the app has what drawing needs.
#[cfg(feature = "draw")]
fn finish_drawing(app: &mut App) -> bool {
    let draws = app.is_plugin_added::<bevy::pbr::PbrPlugin>();
    if draws {
        let shaders =
            shaders::plugin::RENDER.iter().map(|file| (file.path, add_shader(app, file))).collect();
        sources::members::finish(app.sub_app_mut(RenderApp));
        draw::finish(app.sub_app_mut(RenderApp), shaders);
    }
    draws
}

#[cfg(not(feature = "draw"))]
fn finish_drawing(_: &mut App) -> bool {
    false
}

#[derive(Resource)]
struct ShaderLibrary(#[expect(dead_code, reason = "keeps the shaders loaded")] Vec<Handle<Shader>>);

fn add_shader(app: &mut App, file: &ShaderFile) -> Handle<Shader> {
    let shader = Shader::from_wgsl(unroll(file.source), format!("bevy_gpu_sort/{}", file.path));
    app.world_mut().resource_mut::<Assets<Shader>>().add(shader)
}
