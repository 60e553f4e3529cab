//! What one view draws in this frame.

use bevy::{ecs::query::QueryData, prelude::*};

use super::{sequence::Sequence, strategy::Strategy};
use crate::plugin::lanes::{billboards::BillboardLane, cuts::Cuts, lane::Lanes, meshes::MeshLanes};

#[derive(Component, Default)]
#[require(MeshLanes, BillboardLane)]
pub(crate) struct ViewDraw {
    pub(super) strategy: Strategy,
    /// The members that are in no lane, kept so that the others cost nothing.
    pub(super) laneless_ids: Vec<u32>,
    pub(super) sequence: Sequence,
    /// If there are lanes.
    pub cuts: Option<Cuts>,
}

/// Everything of a view that has lanes.
#[derive(QueryData)]
#[query_data(mutable)]
pub(super) struct AllLanes {
    pub meshes: &'static mut MeshLanes,
    pub billboards: &'static mut BillboardLane,
}

impl AllLanesItem<'_, '_> {
    /// In the order in which they are drawn within a part.
    pub fn list(&mut self) -> [&mut Lanes; 2] {
        [&mut self.meshes.lanes, &mut self.billboards.lanes]
    }
}

impl<'w> AllLanesReadOnlyItem<'w, '_> {
    pub fn list(&self) -> [&'w Lanes; 2] {
        [&self.meshes.lanes, &self.billboards.lanes]
    }
}
