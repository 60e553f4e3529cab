//! The ranked merge, for a few tiles: each is sorted, and then every element looks up its rank in all.

use super::steps::{Planner, Workgroups};
use crate::gpu::{buffers::Slot, tuning::RankedTuning};

impl Planner<'_> {
    pub(super) fn ranked_merge(&mut self, row: &RankedTuning) {
        let (capacity, run) = (self.spec.capacity, row.tiles.tile());
        let runs = capacity.div_ceil(run);
        let buffers = vec![
            ("keys", Slot::Keys),
            ("values", Slot::Values),
            ("ordered_keys", self.reserve(runs, run)),
            ("pairs", self.reserve(capacity, 2)),
        ];
        let tiles = self.sorting_variant("kernels/ranked/tiles.wgsl", row.tiles);
        self.push(tiles, buffers.clone(), Workgroups::one_for_every(run, runs));

        let threads_for_each = runs.div_ceil(row.join.items).next_power_of_two();
        let elements = row.join.threads / threads_for_each;
        let join = (self.sorting_variant("kernels/ranked/join.wgsl", row.join))
            .number("RUN", run)
            .number("ELEMENTS", elements);
        self.push(join, buffers, Workgroups::one_for_every(elements, capacity.div_ceil(elements)));
    }
}
