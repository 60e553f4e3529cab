//! What the shaders know of emitters, in all views.

mod atlas;
mod packing;
mod styles;

pub(crate) use atlas::Atlas;
use bevy::{
    core_pipeline::{Core3d, Core3dSystems},
    prelude::*,
    render::{GpuResourceAppExt, Render},
};
pub(crate) use styles::Styles;

use crate::plugin::{schedule::Prepare, sources::particles::has_or_had_emitters};

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<Styles>()
        .add_systems(Render, styles::prepare.run_if(has_or_had_emitters).in_set(Prepare::Lanes))
        .add_systems(Core3d, atlas::copy.run_if(atlas::has_copies).before(Core3dSystems::MainPass));
}
