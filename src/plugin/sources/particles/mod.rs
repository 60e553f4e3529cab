//! Particles, which stay in the user's own buffers and layout.

mod batches;
mod emitter;
mod extract;
mod gather;
mod layout;
pub(crate) mod look;
mod source;

pub(crate) use emitter::Emitter;
#[cfg(feature = "draw")]
pub(crate) use emitter::{Drawing, Surface};
pub(crate) use gather::{Lengths, Particles};
pub use look::{BillboardBlend, Billboards, Facing, ParticleLook};
pub use source::{ParticleKey, ParticleSource};

use bevy::{
    prelude::*,
    render::{GpuResourceAppExt, Render},
};

use crate::plugin::{followers::in_use, schedule::Prepare};

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<Particles>()
        .add_systems(
            ExtractSchedule,
            extract::extract_emitters.run_if(in_use::<ParticleSource, Emitter>),
        )
        .add_systems(
            Render,
            (
                gather::prepare.run_if(any_with_component::<Emitter>),
                gather::free.run_if(any_component_removed::<Emitter>),
            )
                .chain()
                .in_set(Prepare::Particles),
        );
}
