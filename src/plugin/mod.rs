//! The Bevy plugin. Data and imports run one way: `sources`, `orders`, `lanes`, `draw`, and then `steps`
//! and `frame`, which list the work of the CPU and of the GPU.
//! docs/architecture.md follows an entity and a particle along it.

#[cfg(feature = "draw")]
mod adapter;
pub(crate) mod buffer_sort;
pub(crate) mod diagnostics;
#[cfg(feature = "any_draw")]
mod draw;
pub(crate) mod engine;
pub(crate) mod errors;
mod followers;
mod frame;
pub(crate) mod gameplay;
pub(crate) mod grids;
mod keyed_id;
#[cfg(feature = "any_draw")]
mod lanes;
mod lists;
mod lives;
mod mailbox;
#[cfg(feature = "any_draw")]
mod mesh_buffers;
mod misplaced;
pub(crate) mod nearby;
pub(crate) mod orders;
#[cfg(feature = "any_draw")]
mod paint;
pub(crate) mod ruler;
pub(crate) mod schedule;
mod search;
pub(crate) mod sources;
mod status;
mod steps;

use std::ops::Range;

use bevy::{
    core_pipeline::schedule::camera_driver,
    platform::collections::HashMap,
    prelude::*,
    reflect::{ReflectDeserialize, ReflectSerialize},
    render::{
        GpuResourceAppExt, Render, RenderApp, RenderSystems,
        renderer::{RenderGraph, RenderGraphSystems},
    },
};

use self::{
    misplaced::Drawn,
    schedule::{ExtractSources, GpuSortSystems, Prepare},
};
use crate::{
    gpu::unroll::unroll,
    shaders::{self, ShaderFile},
};

/// Sorts [`DepthSorted`](crate::DepthSorted) entities and [`ParticleSource`](crate::ParticleSource)s
/// for each camera, every frame.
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
            .register_type::<sources::particles::BillboardBlend>()
            .register_type::<sources::particles::ParticleLook>()
            .register_type::<sources::cameras::DrawBudget>()
            .register_type::<sources::cameras::TriangleBudget>()
            .register_type::<sources::marks::SortTriangles>()
            .register_type::<sources::control::SortPoint>()
            .register_type::<sources::control::SortBias>()
            .register_type::<sources::control::SortGroup>()
            .register_type::<gameplay::SortOrigin>()
            .register_type::<grids::SpatialGrid>()
            .register_type::<buffer_sort::BufferSort>()
            .register_type_data::<Range<u32>, ReflectSerialize>()
            .register_type_data::<Range<u32>, ReflectDeserialize>();
        app.init_resource::<errors::Problems>()
            .init_resource::<errors::SortErrors>()
            // Until `finish` knows better. A server draws nothing, and that is no mistake.
            .insert_resource(Drawn { in_3d: true, in_2d: true })
            .add_systems(First, steps::begin());
        diagnostics::build(app);
        sources::marks::build(app, self.all_blended_meshes);
        gameplay::build(app);
    }

    /// All that needs another plugin is here, so that they can be added in any order.
    fn finish(&self, app: &mut App) {
        let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
            return frame::warn_of_no_gpu("there is no render app");
        };
        let graph = {
            use GpuSortSystems::*;
            (BuildGrids, Simulate, Sort, Consume).chain().before(camera_driver)
        };
        render_app
            .configure_sets(RenderGraph, graph.in_set(RenderGraphSystems::Render))
            .init_resource::<sources::sort_groups::SortGroups>()
            .init_gpu_resource::<orders::sorted_indices::SortedIndices>()
            .add_systems(ExtractSchedule, steps::extract().in_set(ExtractSources))
            .add_systems(
                Render,
                steps::prepare().in_set(Prepare).in_set(RenderSystems::PrepareResources),
            )
            .add_systems(Render, steps::end().in_set(RenderSystems::PostCleanup));
        sources::particles::finish(render_app);
        orders::finish(render_app);
        grids::finish(render_app);
        sources::table::finish(app);
        gameplay::finish(app);
        buffer_sort::finish(app);
        frame::finish(app);
        add_shaders(app, shaders::library());
        let drawn = finish_drawing(app);
        app.insert_resource(drawn);
    }
}

#[cfg(feature = "any_draw")]
fn finish_drawing(app: &mut App) -> Drawn {
    let mut draws = Drawn::default();
    let shared = add_shaders(app, shaders::plugin::RENDER);
    lanes::particles::finish(app.sub_app_mut(RenderApp), shared);
    #[cfg(feature = "draw")]
    if app.is_plugin_added::<bevy::pbr::PbrPlugin>() {
        let shaders = add_shaders(app, shaders::plugin::RENDER_3D);
        sources::members::finish(app.sub_app_mut(RenderApp));
        draw::in_3d::finish(app.sub_app_mut(RenderApp), shaders);
        draws.in_3d = true;
    }
    #[cfg(feature = "draw_2d")]
    if app.is_plugin_added::<bevy::sprite_render::SpriteRenderPlugin>() {
        let shaders = add_shaders(app, shaders::plugin::RENDER_2D);
        draw::in_2d::finish(app.sub_app_mut(RenderApp), shaders);
        draws.in_2d = true;
    }
    draws
}

#[cfg(not(feature = "any_draw"))]
fn finish_drawing(_: &mut App) -> Drawn {
    default()
}

/// Keeps the shaders loaded.
#[derive(Resource, Default)]
struct ShaderLibrary(Vec<Handle<Shader>>);

/// Returns them by their paths.
fn add_shaders(
    app: &mut App,
    files: impl IntoIterator<Item = &'static ShaderFile>,
) -> HashMap<&'static str, Handle<Shader>> {
    let world = app.world_mut();
    let add = |file: &ShaderFile| {
        let shader = Shader::from_wgsl(unroll(file.source), format!("bevy_gpu_sort/{}", file.path));
        let handle = world.resource_mut::<Assets<Shader>>().add(shader);
        world.get_resource_or_init::<ShaderLibrary>().0.push(handle.clone());
        (file.path, handle)
    };
    files.into_iter().map(add).collect()
}
