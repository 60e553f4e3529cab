//! A frame's work on the CPU from top to bottom. Each list is one system, and each line in it costs
//! next to nothing if the app has no use for it.

use bevy::prelude::*;

#[cfg(feature = "draw_2d")]
use super::draw::in_2d;
#[cfg(feature = "draw")]
use super::draw::in_3d;
use super::{
    buffer_sort, diagnostics, errors, frame,
    gameplay::{SortOrigin, readback},
    grids::{self, SpatialGrid},
    misplaced,
    orders::{self, sorted_indices},
    schedule::{IntoStep, Step},
    sources::{cameras, particles, sort_groups, table},
};

/// In the main world, takes in what the render world has sent.
pub(super) fn begin() -> impl Step {
    // What `Startup` has spawned has the first frame to become whole.
    misplaced::report()
        .when(not(run_once))
        .then(errors::publish())
        .then(diagnostics::report)
        .then(buffer_sort::receive())
        .then(readback::receive())
}

pub(super) fn extract() -> impl Step {
    let steps = cameras::extract()
        .then(table::extract::<Or<(With<Camera3d>, With<SortOrigin>, With<SpatialGrid>)>>())
        .then(sort_groups::extract())
        .then(particles::extract())
        .then(buffer_sort::extract())
        .then(grids::extract())
        .then(readback::extract());
    #[cfg(feature = "draw")]
    let steps = steps.then(in_3d::extract());
    #[cfg(feature = "draw_2d")]
    let steps = steps.then(in_2d::extract());
    steps
}

/// Compiles, allocates, uploads and decides. `frame.rs` then lists the GPU's work.
pub(super) fn prepare() -> impl Step {
    let steps = table::prepare()
        .then(particles::prepare())
        .then(buffer_sort::prepare())
        .then(grids::prepare())
        .then(readback::prepare())
        .then(orders::prepare());
    #[cfg(feature = "any_draw")]
    let steps = steps.then(super::lanes::particles::prepare());
    #[cfg(feature = "draw")]
    let steps = steps.then(in_3d::prepare());
    #[cfg(feature = "draw_2d")]
    let steps = steps.then(in_2d::prepare());
    steps.then(sorted_indices::publish())
}

pub(super) fn end() -> impl Step {
    let steps = IntoSystem::into_system(frame::end_frame);
    #[cfg(feature = "draw_2d")]
    let steps = steps.then(in_2d::clean_up());
    steps
}
