//! When the plugin's systems run.

use bevy::prelude::*;

/// Where the plugin's work happens, and where yours can go.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub enum GpuSortSystems {
    /// In `RenderGraph`: builds the [`SpatialGrids`](crate::SpatialGrids).
    BuildGrids,
    /// In `RenderGraph`: for your passes that write particles.
    Simulate,
    /// In `RenderGraph`: runs each [`BufferSort`](crate::BufferSort), then makes keys, culls and sorts for
    /// all views.
    Sort,
    /// In `RenderGraph`: for your passes that read [`SortedIndices`](crate::SortedIndices). Cameras
    /// render after it.
    Consume,
    /// In `PostUpdate`, after transforms are propagated: updates
    /// [`SortedEntities`](crate::SortedEntities) and [`Nearby`](crate::Nearby).
    Gameplay,
}

/// The start of [`GpuSortSystems::Gameplay`], after which every entity has the id that it should.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SettleIds;

/// The steps in `Render` that compile, allocate and decide. `frame.rs` then lists the GPU's work.
///
/// Each system costs a task a frame, so it has a condition under which it is skipped.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Prepare {
    Entities,
    Particles,
    BufferSorts,
    Grids,
    Origins,
    Views,
    Lanes,
    Draws,
    FlatDraws,
    Publish,
}
