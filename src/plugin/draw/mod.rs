//! Draws marked meshes and billboards in order, in Bevy's transparent pass.
//!
//! Each frame, `plan` has `strategy` choose the lanes and `sequence` merge them with what the CPU
//! orders. That leaves proxy items in Bevy's list, which `render` turns into draws.

mod plan;
mod render;
mod sequence;
mod strategy;
mod view;

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    pbr::prepare_material_bind_groups,
    prelude::*,
    render::{Render, RenderStartup, RenderSystems, render_phase::DrawFunctions},
};
pub(super) use view::ViewDraw;

use super::{
    lanes::billboards::{self, BillboardResources},
    schedule::Prepare,
    sources::{cameras::View, particles::Emitter},
};

pub(super) fn finish(render_app: &mut SubApp, shader: Handle<Shader>) {
    render_app.world().resource::<DrawFunctions<Transparent3d>>().write().add(render::DrawSorted);
    let start = move |mut commands: Commands| {
        commands.insert_resource(BillboardResources::new(shader.clone()))
    };
    let has_views = any_with_component::<View>;
    // The last emitter's going frees what it used.
    let had_emitters = any_with_component::<Emitter>.or_else(any_component_removed::<Emitter>);
    render_app.world_mut().register_required_components::<View, ViewDraw>();
    render_app.add_systems(RenderStartup, start).add_systems(
        Render,
        (
            (billboards::prepare.run_if(had_emitters), plan::plan.run_if(has_views))
                .chain()
                .in_set(Prepare::Draws),
            plan::bind
                .run_if(has_views)
                .after(prepare_material_bind_groups)
                .in_set(RenderSystems::PrepareBindGroups),
        ),
    );
}
