//! Draws marked meshes and billboards in order, in Bevy's transparent pass.
//!
//! Marked meshes are taken out of Bevy's list of transparent items (`members`) and grouped by what
//! can share a draw (`groups`). Each frame, `sequence` merges what the CPU orders with the streams
//! that the GPU orders, and leaves proxy items in Bevy's list that `render` turns into draws.

mod billboards;
mod bounds;
mod cutters;
mod groups;
mod members;
mod records;
mod render;
mod sequence;
mod strategy;
mod streams;
mod textures;

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    ecs::entity::EntityHashMap,
    pbr::{
        MeshPipelineSystems, PbrPlugin, collect_gpu_culled_meshes, collect_meshes_for_gpu_building,
        prepare_material_bind_groups,
    },
    prelude::*,
    render::{
        GpuResourceAppExt, Render, RenderApp, RenderStartup, RenderSystems,
        camera::DirtySpecializationSystems, render_phase::DrawFunctions,
        view::RenderVisibleEntities,
    },
};

use super::{Prepare, activity::Feature, add_shader, entities::table::extract_entities};
use crate::shaders;

pub(super) use bounds::build;

pub(super) fn finish(app: &mut App) {
    if !app.is_plugin_added::<PbrPlugin>() {
        return;
    }
    let shader = add_shader(app, &shaders::plugin::BILLBOARD);
    let render_app = app.sub_app_mut(RenderApp);
    render_app.world().resource::<DrawFunctions<Transparent3d>>().write().add(render::DrawSorted);
    render_app
        .init_gpu_resource::<ViewDraws>()
        .add_systems(
            RenderStartup,
            (move |world: &mut World| billboards::start(world, shader.clone()))
                .after(MeshPipelineSystems),
        )
        .add_systems(
            ExtractSchedule,
            members::give_back
                .after(extract_entities)
                .in_set(Feature::Entities)
                .in_set(DirtySpecializationSystems::CheckForChanges),
        )
        .add_systems(
            Render,
            (
                members::show_to_new_views
                    .run_if(any_match_filter::<Added<RenderVisibleEntities>>)
                    .after(collect_meshes_for_gpu_building)
                    .before(collect_gpu_culled_meshes)
                    .in_set(RenderSystems::PrepareMeshes),
                members::take_items.in_set(Feature::Any).in_set(RenderSystems::QueueSweep),
                (
                    billboards::prepare.in_set(Feature::Particles),
                    groups::resolve.in_set(Feature::Entities),
                    sequence::plan,
                )
                    .chain()
                    .in_set(Prepare::Draws),
                (streams::queue, (records::queue, groups::bind).chain().in_set(Feature::Entities))
                    .chain()
                    .in_set(Feature::Any)
                    .after(prepare_material_bind_groups)
                    .in_set(RenderSystems::PrepareBindGroups),
            ),
        );
}

/// By the render world's view entity.
#[derive(Resource, Default, Deref, DerefMut)]
struct ViewDraws(EntityHashMap<ViewDraw>);

#[derive(Default)]
struct ViewDraw {
    members: members::Members,
    groups: groups::Groups,
    billboards: Option<billboards::ViewBillboards>,
    sequence: sequence::Sequence,
    streams: streams::GpuStreams,
    records: records::Records,
}
