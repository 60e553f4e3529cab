//! Particles, which stay in the user's own buffers and layout.

mod batches;
mod emitter;
mod extract;
mod gather;
mod layout;
pub(crate) mod look;
mod roster;
pub(super) mod source;
mod surfaces;

#[cfg(feature = "any_draw")]
pub(crate) use emitter::Drawing;
#[cfg(feature = "draw")]
pub(crate) use emitter::Surface;
pub(crate) use emitter::{DrawKind, Emitter, Stance};
pub(crate) use gather::Particles;
pub use look::{BillboardBlend, Billboards, Facing, ParticleLook};
#[cfg(feature = "any_draw")]
pub(crate) use roster::Admitted;
pub(crate) use roster::Lengths;
pub use source::{ParticleKey, ParticleSource};
pub(crate) use surfaces::{Space, Surfaces};

use bevy::{prelude::*, render::GpuResourceAppExt};

use crate::plugin::{
    followers::in_use,
    schedule::{IntoStep, Step},
};

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app.world_mut().register_required_components::<Emitter, gather::Admission>();
    render_app.init_gpu_resource::<Particles>();
}

pub(crate) fn extract() -> impl Step {
    extract::extract_emitters.when(in_use::<ParticleSource, Emitter>)
}

pub(crate) fn prepare() -> impl Step {
    gather::prepare.when(has_or_had_emitters)
}

/// The last emitter's going frees what it used.
pub(crate) fn has_or_had_emitters(
    emitters: Query<(), With<Emitter>>,
    mut gone: RemovedComponents<Emitter>,
) -> bool {
    gone.read().count() > 0 || !emitters.is_empty()
}
