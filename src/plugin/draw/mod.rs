//! Draws marked meshes and particles in order, in Bevy's transparent pass.
//!
//! Each frame, `plan` has `strategy` choose the lanes and `sequence` merge them with what the CPU
//! orders. That leaves proxy items in Bevy's list, which `render` turns into draws.

mod items;
mod plan;
mod render;
mod sequence;
mod strategy;
mod view;

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    pbr::prepare_material_bind_groups,
    platform::collections::HashMap,
    prelude::*,
    render::{Render, RenderSystems, render_phase::DrawFunctions},
};
pub(super) use view::ViewDraw;

use super::{lanes::particles, schedule::Prepare, sources::cameras::View};

/// `shaders` are by their paths.
pub(super) fn finish(render_app: &mut SubApp, shaders: HashMap<&'static str, Handle<Shader>>) {
    particles::finish(render_app, shaders);
    render_app.world().resource::<DrawFunctions<Transparent3d>>().write().add(render::DrawSorted);
    render_app.world_mut().register_required_components::<View, ViewDraw>();
    let bind =
        plan::bind.after(prepare_material_bind_groups).in_set(RenderSystems::PrepareBindGroups);
    let had_items = |moved: Res<items::MovedMeshes>| moved.items > 0;
    render_app
        .init_resource::<items::MovedMeshes>()
        .add_systems(ExtractSchedule, items::extract_moved.run_if(had_items));
    render_app.add_systems(
        Render,
        (plan::plan.in_set(Prepare::Draws), bind).distributive_run_if(any_with_component::<View>),
    );
}
