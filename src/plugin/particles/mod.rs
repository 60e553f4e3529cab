//! Particles, which stay in the user's own buffers and layout.

mod batches;
mod custom;
mod emitter;
mod gather;
mod placement;
mod source;

pub(super) use custom::CustomKeys;
pub(super) use gather::{Particles, finish};
pub(super) use placement::placements;
pub use source::{BillboardBlend, Billboards, ParticleKey, ParticleSource};
