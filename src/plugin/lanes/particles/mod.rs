//! The lanes that draw a view's particles: one for each pipeline, material bind group and mesh.

mod atlas;
mod packing;
mod pipelines;
mod rounds;
mod styles;
mod view;

use bevy::{
    core_pipeline::{Core3d, Core3dSystems},
    platform::collections::HashMap,
    prelude::*,
    render::{GpuResourceAppExt, Render, RenderStartup, RenderSystems},
};
pub(crate) use view::ParticleLanes;

use crate::plugin::{
    schedule::Prepare,
    sources::particles::{Emitter, has_or_had_emitters},
};

/// `shaders` are by their paths.
pub(crate) fn finish(render_app: &mut SubApp, shaders: HashMap<&'static str, Handle<Shader>>) {
    let start = move |mut commands: Commands| {
        commands.insert_resource(pipelines::Pipelines::new(&shaders));
        commands.insert_resource(atlas::Atlas::new(&shaders));
    };
    let bind = view::bind
        .run_if(any_with_component::<Emitter>)
        .after(bevy::pbr::prepare_material_bind_groups);
    render_app
        .init_gpu_resource::<styles::Styles>()
        .add_systems(RenderStartup, start)
        .add_systems(
            Render,
            (styles::prepare, view::prepare)
                .chain()
                .run_if(has_or_had_emitters)
                .in_set(Prepare::Lanes),
        )
        .add_systems(Render, bind.in_set(RenderSystems::PrepareBindGroups))
        .add_systems(Core3d, atlas::copy.run_if(atlas::has_copies).before(Core3dSystems::MainPass));
}
