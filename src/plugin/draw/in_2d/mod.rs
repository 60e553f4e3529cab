//! Orders the items of Bevy's transparent pass for 2D, and draws particles among them.
//!
//! Bevy draws the sprites, so the CPU orders them: by layer, and then along the camera's axis.

mod lanes;
mod marks;
mod order;
mod pipelines;
mod plan;
mod solids;

use bevy::{
    core_pipeline::core_2d::{AlphaMask2d, Opaque2d, Transparent2d},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Render, RenderStartup, RenderSystems,
        batching::no_gpu_preprocessing::batch_and_prepare_sorted_render_phase,
        render_phase::DrawFunctions,
    },
    sprite_render::{Mesh2dPipeline, queue_sprites},
};
pub(crate) use lanes::FlatLanes;

use crate::plugin::{
    schedule::{IntoStep, Prepare, Step},
    sources::cameras::{View, has_views},
};

/// `shaders` are by their paths.
pub(crate) fn finish(render_app: &mut SubApp, shaders: HashMap<&'static str, Handle<Shader>>) {
    solids::finish::<Opaque2d>(render_app);
    solids::finish::<AlphaMask2d>(render_app);
    let world = render_app.world_mut();
    world.resource::<DrawFunctions<Transparent2d>>().write().add(lanes::DrawParticles);
    world.register_required_components::<View, FlatLanes>();
    world.register_required_components::<View, order::SpriteOrder>();

    let start = move |world: &mut World| {
        world.insert_resource(pipelines::Pipelines::new(shaders["render/flat.wgsl"].clone()))
    };
    let presort = order::presort.after(RenderSystems::ExtractCommands).before(queue_sprites);
    let batch = batch_and_prepare_sorted_render_phase::<Transparent2d, Mesh2dPipeline>;
    render_app
        .init_resource::<marks::Marks2d>()
        .configure_sets(Render, Prepare.before(batch))
        .add_systems(RenderStartup, start)
        .add_systems(Render, presort.run_if(order::should_presort));
}

pub(crate) fn extract() -> impl Step {
    marks::extract.when(resource_exists::<marks::Marks2d>)
}

pub(crate) fn prepare() -> impl Step {
    plan::plan.when(has_views::<true>).when(resource_exists::<marks::Marks2d>)
}

pub(crate) fn clean_up() -> impl Step {
    let steps =
        order::clear.then(solids::put_back::<Opaque2d>).then(solids::put_back::<AlphaMask2d>);
    steps.when(has_views::<true>).when(resource_exists::<marks::Marks2d>)
}
