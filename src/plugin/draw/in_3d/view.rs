//! What one view draws in this frame.

use bevy::{ecs::query::QueryData, prelude::*};

use super::strategy::Strategy;
use crate::plugin::{
    draw::sequence::Sequence,
    lanes::{
        cuts::Cuts,
        meshes::MeshLanes,
        pieces::PieceLanes,
        triangles::{HeldMixings, SortedWithin},
    },
};

#[derive(Component, Default)]
#[require(MeshLanes, PieceLanes, SortedWithin)]
pub(crate) struct ViewDraw {
    pub(super) strategy: Strategy,
    /// The members that are in no lane, kept so that the others cost nothing.
    pub(super) laneless_ids: Vec<u32>,
    pub(super) mixings: HeldMixings,
    pub(super) sequence: Sequence,
    /// Whether Bevy's items were sorted in the last frame.
    pub(super) had_items: bool,
    /// If there are lanes.
    pub cuts: Option<Cuts>,
}

/// Everything of a view that has lanes.
#[derive(QueryData)]
#[query_data(mutable)]
pub(super) struct AllLanes {
    pub meshes: &'static mut MeshLanes,
    pub pieces: &'static mut PieceLanes,
}
