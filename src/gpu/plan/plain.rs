//! Picks the algorithm for keys of one word, or of two.

use super::{
    radix,
    steps::{Planner, Workgroups, share_scratch},
};
use crate::{
    SortSpec,
    gpu::{
        buffers::{Slot, WORD, check_bindable},
        tuning::{SampleTuning, Shape, Tuning},
    },
};

/// Up to this count, one dispatch does the whole sort.
pub(super) fn small_count(spec: &SortSpec, tuning: &Tuning) -> u32 {
    match spec.segments {
        Some(_) => tuning.segmented[0].stretch(),
        None => tuning.small.last().map_or(0, |shape| shape.tile()),
    }
}

impl<'a> Planner<'a> {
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

    fn small_shape(&self) -> Option<Shape> {
        self.tuning.small.iter().copied().find(|shape| shape.tile() >= self.spec.capacity)
    }

    fn sample_row(&self) -> Option<&'a SampleTuning> {
        let row = self.tuning.sample.iter().find(|row| self.spec.capacity <= row.up_to);
        row.filter(|_| self.can_sample())
    }

    /// Sorts 32-bit keys with at most a 32-bit value each. All other sorts but the merge sort build on it.
    pub(super) fn plain_sort(&mut self) {
        let (spec, tuning) = (self.spec, self.tuning);
        match (self.small_shape(), self.sample_row()) {
            _ if spec.segments.is_some() => self.segmented_sort(),
            (Some(shape), _) => self.small_sort(shape),
            (_, Some(row)) if radix::passes(spec) >= row.beats_passes => {
                match tuning.ranked.iter().find(|row| spec.capacity <= row.up_to) {
                    Some(row) => self.ranked_merge(row),
                    None => self.sample_sort(row),
                }
            }
            _ => self.radix_sort(),
        }
    }

    fn small_sort(&mut self, shape: Shape) {
        let variant = (self.sorting_variant("kernels/small.wgsl", shape))
            .number("SORT_SURE_ROWS", shape.items.div_ceil(2));
        let buffers = vec![("keys", Slot::Keys), ("values", Slot::Values)];
        self.push(variant, buffers, Workgroups::fixed(1));
    }

    /// Radix passes gain nothing from two words, and no index would replace those outside all segments.
    pub(super) fn can_sort_two_words(&self) -> bool {
        self.spec.segments.is_none()
            && (self.small_shape().is_some() || self.sample_row().is_some())
    }

    /// Adds a sort by the high and the low `words` of keys, which leaves indices in place of the low ones.
    pub(super) fn sort_two_words(&mut self, words: [Slot; 2]) {
        let spec = SortSpec::pairs::<u32>(self.spec.capacity);
        let mut inner = Planner::new(&spec, self.context);
        match inner.small_shape() {
            Some(shape) => inner.small_sort(shape),
            None => inner.sample_sort(inner.sample_row().expect("that it can sort two words")),
        }
        for step in &mut inner.steps {
            step.variant = step.variant.clone().flag("SORT_TWO_WORDS", true);
        }
        self.include(inner, words, self.scratch.len());
    }

    /// Adds a plain sort of other buffers than the caller's, with the scratch from `first_scratch` on.
    pub(super) fn sort_within(
        &mut self,
        spec: &SortSpec,
        buffers: [Slot; 2],
        first_scratch: usize,
    ) {
        let mut inner = Planner::new(spec, self.context);
        inner.plain_sort();
        self.include(inner, buffers, first_scratch);
    }

    fn include(&mut self, mut inner: Planner, [keys, values]: [Slot; 2], first_scratch: usize) {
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
