//! Picks the algorithm for 32-bit keys.

use super::{
    radix,
    steps::{Planner, Workgroups, share_scratch},
};
use crate::{
    SortSpec,
    gpu::{
        buffers::{Slot, WORD, check_bindable},
        tuning::Tuning,
    },
};

/// Up to this count, one dispatch does the whole sort.
pub(super) fn small_count(spec: &SortSpec, tuning: &Tuning) -> u32 {
    match spec.segments {
        Some(_) => tuning.segmented[0].stretch(),
        None => tuning.small.last().map_or(0, |shape| shape.tile()),
    }
}

impl Planner<'_> {
    /// Whether the tuning has the sample sort, and its pairs of key and index fit one binding.
    fn can_sample(&self) -> bool {
        let pairs = u64::from(self.spec.capacity) * 2 * WORD;
        !self.tuning.sample.is_empty()
            && check_bindable("scratch", pairs, self.context.limits).is_ok()
    }

    /// Whether there are segments that `plain_sort` cannot take, since it samples the long ones.
    pub(super) fn needs_segment_round(&self) -> bool {
        self.spec.segments.is_some() && !self.can_sample()
    }

    /// Sorts 32-bit keys with at most a 32-bit value each. All other sorts but the merge sort build on it.
    pub(super) fn plain_sort(&mut self) {
        let (spec, tuning) = (self.spec, self.tuning);
        let small = tuning.small.iter().find(|shape| shape.tile() >= spec.capacity);
        match (small, tuning.sample.iter().find(|row| spec.capacity <= row.up_to)) {
            _ if spec.segments.is_some() => self.segmented_sort(),
            (Some(&shape), _) => {
                let variant = self.sorting_variant("kernels/small.wgsl", shape);
                self.push(
                    variant,
                    vec![("keys", Slot::Keys), ("values", Slot::Values)],
                    Workgroups::fixed(1),
                );
            }
            (_, Some(row)) if self.can_sample() && radix::passes(spec) >= row.beats_passes => {
                match tuning.ranked.iter().find(|row| spec.capacity <= row.up_to) {
                    Some(row) => self.ranked_merge(row),
                    None => self.sample_sort(row),
                }
            }
            _ => self.radix_sort(),
        }
    }

    /// Adds a plain sort of other buffers than the caller's, with the scratch from `first_scratch` on.
    pub(super) fn sort_within(
        &mut self,
        spec: &SortSpec,
        [keys, values]: [Slot; 2],
        first_scratch: usize,
    ) {
        let mut inner = Planner::new(spec, self.context);
        inner.plain_sort();
        for (_, slot) in inner.steps.iter_mut().flat_map(|step| &mut step.buffers) {
            *slot = match *slot {
                Slot::Keys => keys,
                Slot::Values => values,
                Slot::Scratch(index) => Slot::Scratch(first_scratch + index),
                named => named,
            };
        }
        share_scratch(&mut self.scratch, first_scratch, &inner.scratch);
        self.steps.extend(inner.steps);
    }
}
