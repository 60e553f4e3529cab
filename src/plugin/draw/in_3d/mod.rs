//! Draws marked meshes and particles in order, in Bevy's transparent pass for 3D.
//!
//! Each frame, `plan` has `strategy` choose the lanes and `sequence` merge them with what the CPU
//! orders. That leaves proxy items in Bevy's list, which `render` turns into draws.

mod items;
mod picking;
mod plan;
mod render;
mod strategy;
mod view;

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    pbr::prepare_material_bind_groups,
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, GpuResourceAppExt, Render, RenderStartup, RenderSystems,
        render_asset::AssetExtractionSystems,
        render_phase::{AddRenderCommand, DrawFunctions},
    },
};
pub(crate) use view::ViewDraw;

use crate::plugin::{
    adapter::{StandardMaterials, extract_standard_materials},
    engine::Engine,
    lanes::{brushes::Pipelines, triangles::DrawWithin},
    schedule::{IntoStep, Step},
    sources::{
        cameras::{View, has_views},
        cpu_meshes::{self, CpuMeshes},
        pool::{self, Pool},
    },
};

/// `shaders` are by their paths.
pub(crate) fn finish(render_app: &mut SubApp, shaders: HashMap<&'static str, Handle<Shader>>) {
    render_app.world().resource::<DrawFunctions<Transparent3d>>().write().add(render::DrawSorted);
    render_app.world_mut().register_required_components::<View, ViewDraw>();
    let start = move |mut commands: Commands, mut materials: ResMut<StandardMaterials>| {
        materials.forget_device();
        commands.insert_resource(Pipelines::new(&shaders));
    };
    let sorts_on_cpu =
        |engine: Option<Res<Engine>>, meshes: Res<CpuMeshes>| engine.is_none() || meshes.are_wanted;
    let bind = plan::bind.run_if(has_views::<false>).after(prepare_material_bind_groups);
    render_app
        .add_render_command::<Transparent3d, DrawWithin>()
        .init_resource::<StandardMaterials>()
        .init_resource::<items::MovedMeshes>()
        .init_resource::<CpuMeshes>()
        .init_gpu_resource::<Pool>()
        .add_systems(RenderStartup, start)
        .add_systems(
            ExtractSchedule,
            cpu_meshes::extract.run_if(sorts_on_cpu).before(AssetExtractionSystems),
        )
        .add_systems(Render, bind.in_set(RenderSystems::PrepareBindGroups));
}

pub(crate) fn extract() -> impl Step {
    let materials_changed = |mut events: Extract<MessageReader<AssetEvent<StandardMaterial>>>| {
        events.read().count() > 0
    };
    let had_items = |moved: Res<items::MovedMeshes>| moved.items > 0;
    let steps = extract_standard_materials
        .when(materials_changed)
        .then(items::extract_moved.when(had_items));
    steps.when(resource_exists::<CpuMeshes>)
}

pub(crate) fn prepare() -> impl Step {
    let steps = pool::begin_frame.when(pool::is_in_use).then(plan::plan.when(has_views::<false>));
    steps.when(resource_exists::<CpuMeshes>)
}
