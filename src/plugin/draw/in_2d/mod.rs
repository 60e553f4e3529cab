//! Orders the items of Bevy's transparent pass for 2D, and draws particles among them.
//!
//! Bevy draws the sprites, so the CPU orders them: by layer, and then along the camera's axis.

mod lane;
mod marks;
mod order;
mod plan;
mod solids;

use bevy::{
    core_pipeline::core_2d::{AlphaMask2d, Opaque2d, Transparent2d},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, Render, RenderStartup, RenderSystems,
        batching::no_gpu_preprocessing::batch_and_prepare_sorted_render_phase,
        render_phase::DrawFunctions,
    },
    sprite_render::{Mesh2dPipeline, queue_sprites},
};
pub(crate) use lane::FlatLane;

use crate::plugin::{schedule::Prepare, sources::cameras::View};

/// `shaders` are by their paths.
pub(crate) fn finish(render_app: &mut SubApp, shaders: HashMap<&'static str, Handle<Shader>>) {
    solids::finish::<Opaque2d>(render_app);
    solids::finish::<AlphaMask2d>(render_app);
    let world = render_app.world_mut();
    world.resource::<DrawFunctions<Transparent2d>>().write().add(lane::DrawParticles);
    world.register_required_components::<View, FlatLane>();
    world.register_required_components::<View, order::SpriteOrder>();

    let start = move |world: &mut World| {
        world.insert_resource(lane::Pipelines::new(shaders["render/flat.wgsl"].clone()))
    };
    let may_be_wanted = |marks: Res<marks::Marks2d>,
                         cameras: Extract<Query<(), With<Camera2d>>>| {
        !(marks.is_empty() && cameras.is_empty())
    };
    let has_views = |views: Query<&View>| views.iter().any(|view| view.flat.is_some());
    let presort = order::presort.after(RenderSystems::ExtractCommands).before(queue_sprites);
    let plan =
        plan::plan.before(batch_and_prepare_sorted_render_phase::<Transparent2d, Mesh2dPipeline>);
    render_app
        .init_resource::<marks::Marks2d>()
        .add_systems(RenderStartup, start)
        .add_systems(ExtractSchedule, marks::extract.run_if(may_be_wanted))
        .add_systems(
            Render,
            (
                presort,
                plan.in_set(Prepare::FlatDraws),
                order::clear.in_set(RenderSystems::PostCleanup),
            )
                .distributive_run_if(has_views),
        );
}
