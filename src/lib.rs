#![doc = include_str!("crate.md")]

pub mod cpu;
mod error;
pub mod gpu;
mod key;
#[cfg(feature = "bevy")]
mod plugin;
mod shaders;
mod spec;

pub use error::SortError;
pub use key::SortKey;
#[cfg(feature = "bevy")]
pub use plugin::{
    GpuSortPlugin, GpuSortSystems,
    diagnostics::GpuSortDiagnostics,
    entities::{DepthSorted, SortId},
    gameplay::{EntityOrder, SortOrigin, SortedEntities, SortedEntity},
    particles::{BillboardBlend, Billboards, ParticleKey, ParticleSource},
    viewpoint::{Metric, SortCamera},
    views::{NoOrder, SortedIds, SortedIndices},
};
pub use spec::{Order, SortSpec};

/// What most Bevy apps need.
#[cfg(feature = "bevy")]
pub mod prelude {
    pub use crate::{
        BillboardBlend, Billboards, DepthSorted, GpuSortPlugin, GpuSortSystems, Metric,
        ParticleKey, ParticleSource, SortCamera, SortOrigin, SortedEntities, SortedIndices,
    };
}
