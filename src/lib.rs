#![doc = include_str!("crate.md")]

mod cell;
pub mod cpu;
mod error;
pub mod gpu;
mod key;
#[cfg(feature = "bevy")]
#[cfg_attr(
    not(all(feature = "draw", feature = "draw_2d")),
    expect(dead_code, reason = "only drawing in both 3D and 2D uses all of it")
)]
mod plugin;
mod shaders;
mod spec;
#[cfg(test)]
mod twins;
pub mod wgsl;

pub use cell::{CellSize, GridAxes};
pub use error::SortError;
pub use key::{Order, SortKey};
#[cfg(feature = "bevy")]
#[doc(hidden)]
pub use plugin::engine::CustomSorter;
#[cfg(feature = "bevy")]
pub use plugin::{
    GpuSortPlugin,
    buffer_sort::{BufferSort, BuffersSorted},
    diagnostics::GpuSortDiagnostics,
    errors::SortErrors,
    gameplay::{EntityOrder, SortOrigin, SortedEntities, SortedEntity},
    grids::{SpatialGrid, SpatialGrids},
    nearby::{Nearby, NearbyPlugin, Neighbour},
    orders::sorted_indices::{NoOrder, SortedIds, SortedIndices},
    ruler::Metric,
    schedule::GpuSortSystems,
    sources::{
        cameras::{DrawBudget, SortCamera, TriangleBudget},
        control::{SortBias, SortGroup, SortPoint},
        ids::SortId,
        marks::{DepthSorted, SortTriangles},
        particles::{
            BillboardBlend, Billboards, Facing, ParticleKey, ParticleLook, ParticleSource,
        },
    },
};
pub use spec::SortSpec;

/// What most Bevy apps need.
#[cfg(feature = "bevy")]
pub mod prelude {
    pub use crate::{
        BillboardBlend, Billboards, BufferSort, CellSize, DepthSorted, DrawBudget, Facing,
        GpuSortPlugin, GpuSortSystems, GridAxes, Metric, Nearby, NearbyPlugin, Order, ParticleKey,
        ParticleLook, ParticleSource, SortBias, SortCamera, SortErrors, SortGroup, SortOrigin,
        SortPoint, SortSpec, SortTriangles, SortedEntities, SortedIndices, SpatialGrid,
        SpatialGrids, TriangleBudget,
    };
}
