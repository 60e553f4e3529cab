//! The sample sort: one or two levels that choose splitters and partition, a sort of each bucket, and
//! merges for any cell that was too large for that.

use super::steps::{Buffers, Params, Planner, Step, Workgroups};
use crate::gpu::{
    buffers::Slot,
    tuning::{FinishTuning, LevelTuning, SampleTuning},
    variant::Variant,
};

/// The sizes of `Job` in `segment.wgsl` and of `Chunk` in `chunks.wgsl`.
const JOB_WORDS: u32 = 7;
const CHUNK_WORDS: u32 = 3;
/// About as many as a large GPU has cores for.
const FILLING_WORKGROUPS: u32 = 132;
/// Merging workgroups usually find nothing to do, so there are few, which take up to this many chunks.
const CHUNKS_EACH: u32 = 8;

#[derive(Clone, Copy)]
struct Level {
    tuning: LevelTuning,
    /// There is a segment number for every so many elements, unless the input is the only segment.
    spacing: Option<u32>,
    segments: u32,
    /// The most leaves in a segment: a power of two.
    leaves: u32,
    elements: Slot,
    /// The caller's, if there are none or they are regrouped in place.
    values: Slot,
    table: Slot,
    splitters: Slot,
}

impl Level {
    fn tile(&self) -> u32 {
        self.tuning.partition.tile()
    }

    /// One for each number that the segments have when they are cut into parts of `size`.
    fn workgroups(&self, size: u32, at_most: u32) -> Workgroups {
        let each =
            self.spacing.map_or(size, |spacing| size - (size * size).div_ceil(size + spacing));
        Workgroups::one_for_every(each, at_most)
    }

    fn as_output(&self) -> Buffers {
        vec![
            ("splitters", self.splitters),
            ("elements_out", self.elements),
            ("values_out", self.values),
            ("table_out", self.table),
        ]
    }

    fn as_source(&self) -> Buffers {
        vec![
            ("source_elements", self.elements),
            ("source_values", self.values),
            ("source_table", self.table),
        ]
    }

    /// Gives a `Level` of `segment.wgsl` its numbers, which have these names.
    fn define(&self, variant: Variant, names: [&'static str; 4]) -> Variant {
        let LevelTuning { leaf_size, cells_per_leaf, .. } = self.tuning;
        let numbers = [self.tile(), leaf_size, self.leaves.ilog2(), cells_per_leaf];
        names.into_iter().zip(numbers).fold(variant, |all, (name, number)| all.number(name, number))
    }
}

impl Planner<'_> {
    pub(super) fn sample_sort(&mut self, row: &SampleTuning) {
        let capacity = self.spec.capacity;
        let mut shared = self.shared_buffers(row.finish);
        let leaves = capacity.div_ceil(row.first.leaf_size);
        let first = self.level(row.first, None, leaves, row.second.is_none());
        self.first_level(first, &shared);
        let (last, spare) = match row.second {
            Some(tuning) => {
                assert_eq!(row.first.cells_per_leaf, 1, "a leaf is a segment of the second level");
                // By chance, some segments are well above the mean.
                let most = (row.first.leaf_size * 3 / 2).div_ceil(tuning.leaf_size);
                let second = self.level(tuning, Some(row.first.leaf_size), most, true);
                shared.push(self.jobs(second, row.finish));
                self.second_level(first, second, &shared);
                (second, Some(first.elements))
            }
            None => (first, None),
        };
        self.finish(last, row.finish, spare, &shared);
        self.define_levels([first, last], row.finish, row.first.choose.tile());
    }

    /// Short segments are sorted at once, and long ones go through one level of the sample sort.
    pub(super) fn segmented_sort(&mut self) {
        let (capacity, rows) = (self.spec.capacity, &self.tuning.segmented);
        let row = rows.iter().find(|row| capacity <= row.up_to).expect("a row for any capacity");
        let stretch = row.stretch();
        let leaves = capacity.div_ceil(row.level.leaf_size).min(row.max_leaves);
        let level = self.level(row.level, Some(stretch), leaves, true);
        let mut buffers = self.shared_buffers(row.finish);
        buffers.extend([self.jobs(level, row.finish), ("offsets", Slot::Named("offsets"))]);
        buffers.extend(level.as_output());

        let stretches = (self
            .sorting_variant("kernels/segmented/stretches.wgsl", row.level.choose))
        .number("SORT_SURE_ROWS", row.level.choose.items / 2)
        .number("SAMPLES_PER_LEAF", row.level.samples_per_leaf);
        self.push(stretches, buffers.clone(), self.workgroups(stretch, 0));
        if capacity > stretch {
            self.partition(level, buffers.clone(), false);
            self.finish(level, row.finish, None, &buffers);
        }
        self.define_levels([level; 2], row.finish, 0);
    }

    /// The caller's buffers, and the scratch that belongs to no level.
    fn shared_buffers(&mut self, finish: FinishTuning) -> Buffers {
        let capacity = self.spec.capacity;
        // An overfull cell is longer than a window, so at least half of its chunks are whole.
        let chunks = self.reserve(2 * capacity.div_ceil(finish.window) + 1, CHUNK_WORDS);
        vec![
            ("keys", Slot::Keys),
            ("values", Slot::Values),
            ("chunks", chunks),
            ("chunks_out", chunks),
        ]
    }

    fn level(
        &mut self,
        tuning: LevelTuning,
        spacing: Option<u32>,
        max_leaves: u32,
        is_last: bool,
    ) -> Level {
        let capacity = self.spec.capacity;
        let segments = spacing.map_or(1, |spacing| capacity.div_ceil(spacing));
        let leaves = max_leaves.next_power_of_two();
        let tiles = capacity / tuning.partition.tile() + segments;
        let leaf_numbers = capacity / tuning.leaf_size + 2 * segments;
        let offsets = tiles * (leaves * tuning.cells_per_leaf / 2 + 1);
        Level {
            tuning,
            spacing,
            segments,
            leaves,
            elements: self.reserve(capacity, 2),
            // The last step reads these while it writes the caller's.
            values: match is_last && self.spec.values.are_given() {
                true => self.reserve(capacity, 1),
                false => Slot::Values,
            },
            table: self.reserve(offsets + leaf_numbers * tuning.cells_per_leaf, 1),
            splitters: self.reserve(leaf_numbers, 4),
        }
    }

    fn jobs(&mut self, level: Level, finish: FinishTuning) -> (&'static str, Slot) {
        let numbers = self.spec.capacity / level.tile().min(finish.window) + level.segments;
        ("jobs", self.reserve(numbers + 1, JOB_WORDS))
    }

    fn first_level(&mut self, level: Level, shared: &Buffers) {
        let LevelTuning { choose, leaf_size, samples_per_leaf, .. } = level.tuning;
        let buffers = [shared.clone(), level.as_output()].concat();
        let max_samples = level.leaves * samples_per_leaf;
        let candidates = (max_samples / FILLING_WORKGROUPS).next_power_of_two().clamp(8, 32);
        // `STEP` in `choose_first.wgsl`.
        let step = choose.threads / candidates * 4;
        let choose = (self.sorting_variant("kernels/sample/choose_first.wgsl", choose))
            .number("SAMPLES_PER_LEAF", samples_per_leaf)
            .number("SORT_SURE_ROWS", 1)
            .number("CANDIDATES", candidates)
            .number("MAX_SAMPLES", max_samples.next_multiple_of(candidates.max(step)));
        let samples = self.spec.capacity.div_ceil(leaf_size) * samples_per_leaf;
        self.push(choose, buffers.clone(), Workgroups::fixed(samples.div_ceil(candidates)));
        self.partition(level, buffers, false);
    }

    fn second_level(&mut self, source: Level, level: Level, shared: &Buffers) {
        let LevelTuning { choose, samples_per_leaf, .. } = level.tuning;
        let buffers = [shared.clone(), source.as_source(), level.as_output()].concat();

        let choose = (self.sorting_variant("kernels/sample/choose_second.wgsl", choose))
            .number("SAMPLES_PER_LEAF", samples_per_leaf);
        let segments = Workgroups::one_for_every(source.tuning.leaf_size, level.segments);
        self.push(choose, buffers.clone(), segments);
        self.partition(level, buffers, true);
    }

    fn partition(&mut self, level: Level, buffers: Buffers, is_second: bool) {
        let LevelTuning { partition, cells_per_leaf, .. } = level.tuning;
        // `SHARE` in `partition.wgsl`. The counters follow the three words of each node of the tree.
        let share = (level.leaves * cells_per_leaf / partition.threads + 1) | 1;
        let words = partition.scanned_tile().max(3 * level.leaves + share * partition.threads);
        let has_values = self.spec.values.are_given();
        let variant = (self.variant("kernels/sample/partition.wgsl", partition, words))
            .flag("HAS_JOBS", level.spacing.is_some())
            .flag("SECOND_LEVEL", is_second)
            .flag("READ_VALUES", has_values)
            .flag("VALUES_IN_PLACE", has_values && level.values == Slot::Values);
        self.push(variant, buffers, level.workgroups(level.tile(), self.tuning.max_workgroups));
    }

    /// Sorts the buckets, and merges overfull cells. Any `spare` buffer has two words an element.
    fn finish(&mut self, last: Level, tuning: FinishTuning, spare: Option<Slot>, shared: &Buffers) {
        let (passes, fan_in) = self.merge_passes(tuning);
        let addresses = spare.unwrap_or_else(|| self.reserve(self.spec.capacity, passes.min(2)));
        let buffers =
            [shared.clone(), last.as_source(), vec![("sorted_addresses", addresses)]].concat();

        let finish = (self.sorting_variant("kernels/sample/finish.wgsl", tuning.sort))
            .flag("HAS_JOBS", last.spacing.is_some())
            .number("SORT_SURE_ROWS", tuning.window.div_ceil(tuning.sort.threads));
        self.push(
            finish,
            buffers.clone(),
            last.workgroups(tuning.window, self.tuning.max_workgroups),
        );

        let merge = self.sorting_variant("kernels/sample/merge.wgsl", tuning.merge);
        let merging = FILLING_WORKGROUPS.max(self.runs(tuning) / CHUNKS_EACH);
        for earlier_passes in 0..passes {
            let run_length = tuning.window * fan_in.pow(earlier_passes);
            self.steps.push(Step {
                variant: merge.clone(),
                params: Params { run_length, fan_in, earlier_passes, ..self.params },
                buffers: buffers.clone(),
                workgroups: Workgroups::one_for_every(tuning.window, merging),
            });
        }
    }

    /// The most in an overfull cell. Rounding up lets many capacities share a kernel.
    fn runs(&self, tuning: FinishTuning) -> u32 {
        self.spec.capacity.next_power_of_two().div_ceil(tuning.window)
    }

    /// A chunk costs about the same whatever its length, so it is long if there are enough of them.
    fn merged_windows(&self, tuning: FinishTuning) -> u32 {
        let fitting = tuning.merge.tile() * 2 / 3 / tuning.window;
        fitting.min(self.runs(tuning) / FILLING_WORKGROUPS).max(1)
    }

    /// The fewest passes that merge an overfull cell, and the runs that each must join for that. Those
    /// make whole chunks.
    fn merge_passes(&self, tuning: FinishTuning) -> (u32, u32) {
        // A round of `merge.wgsl` keeps two strides of each run besides the chunk. They must fit the
        // tile for the rounds to end, and be a small part of it for the rounds to be few.
        let (tile, windows) = (tuning.merge.tile(), self.merged_windows(tuning));
        let most = tuning.merge.threads.min((tile - windows * tuning.window) / 2 - 1).min(tile / 8);
        let most = if self.tuning.slow_merge { windows.max(2) } else { most };
        let fan_ins = (2..=most).filter(|fan_in| fan_in.is_multiple_of(windows));
        let runs = self.runs(tuning);
        let least = |passes| fan_ins.clone().find(|fan_in| fan_in.saturating_pow(passes) >= runs);
        (1..32).find_map(|passes| Some((passes, least(passes)?))).expect("room to merge two runs")
    }

    /// Gives all steps the constants of `segment.wgsl`.
    fn define_levels(&mut self, [first, last]: [Level; 2], finish: FinishTuning, small_count: u32) {
        const FIRST: [&str; 4] =
            ["FIRST_TILE", "FIRST_LEAF_SIZE", "FIRST_TREE_DEPTH", "FIRST_CELLS_PER_LEAF"];
        const LAST: [&str; 4] =
            ["LAST_TILE", "LAST_LEAF_SIZE", "LAST_TREE_DEPTH", "LAST_CELLS_PER_LEAF"];
        let merged = finish.window * self.merged_windows(finish);
        for step in &mut self.steps {
            step.variant = (last.define(first.define(step.variant.clone(), FIRST), LAST))
                .number("WINDOW", finish.window)
                .number("MERGED", merged)
                .number("SMALL_COUNT", small_count)
                .number("SEGMENT_SPACING", last.spacing.unwrap_or(1));
        }
    }
}
