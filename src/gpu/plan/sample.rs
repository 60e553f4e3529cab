//! The sample sort: one or two levels that choose splitters and partition, then a sort of each bucket.

use super::steps::{Buffers, ELEMENTWISE, Planner, Workgroups};
use crate::{
    gpu::{
        buffers::Slot,
        tuning::{LevelTuning, SampleTuning, Shape},
        variant::Variant,
    },
    spec::Values,
};

/// The sizes of `Segment` and `TileJob` in `segment.wgsl`.
const SEGMENT_WORDS: u32 = 3;
const TILE_JOB_WORDS: u32 = 4;
/// `CANDIDATES` in `choose_first.wgsl`.
const CANDIDATES: u32 = 32;

#[derive(Clone, Copy)]
struct Level {
    tuning: LevelTuning,
    segments: u32,
    /// The most buckets in a segment: a power of two.
    leaves: u32,
    elements: Slot,
    table: Slot,
    splitters: Slot,
}

impl Level {
    fn tile(&self) -> u32 {
        self.tuning.partition.tile()
    }

    fn as_output(&self) -> Buffers {
        vec![
            ("splitters", self.splitters),
            ("elements_out", self.elements),
            ("table_out", self.table),
        ]
    }

    fn as_source(&self) -> Buffers {
        vec![("source_elements", self.elements), ("source_table", self.table)]
    }
}

impl Planner<'_> {
    pub(super) fn sample_sort(&mut self, row: &SampleTuning) {
        let capacity = self.spec.capacity;
        let callers = self.callers_buffers();
        let segments = capacity.div_ceil(row.first.bucket_size);
        let first = self.level(row.first, 1, segments);
        self.first_level(first, &callers);
        let (last, extra) = match row.second {
            Some(tuning) => {
                // By chance, some segments are well above the mean.
                let buckets = (row.first.bucket_size * 3 / 2).div_ceil(tuning.bucket_size);
                let second = self.level(tuning, segments, buckets);
                let jobs = self.second_level(first, second);
                (second, [jobs, vec![("spill", first.elements)]].concat())
            }
            None => (first, vec![("spill", self.reserve(capacity, 2))]),
        };
        self.finish(last, row.finish, row.second.is_some(), [callers, extra].concat());
        self.define_levels(first, last, row.first.choose.tile());
    }

    /// Short segments are sorted at once, and long ones go through one level of the sample sort.
    pub(super) fn segmented_sort(&mut self) {
        let (capacity, tuning) = (self.spec.capacity, self.tuning.segmented);
        let window = tuning.window();
        let level = self.level(tuning.level, capacity.div_ceil(window).max(1), tuning.max_buckets);
        let offsets = vec![("offsets", Slot::Named("offsets"))];
        let mut buffers =
            [self.callers_buffers(), self.job_lists(level), level.as_output(), offsets].concat();
        let with_samples = |variant: Variant| {
            variant.number("SAMPLES_PER_BUCKET", tuning.level.samples_per_bucket)
        };
        let may_be_long = capacity > window;

        if may_be_long {
            let jobs = capacity / level.tile().min(tuning.level.bucket_size) + level.segments;
            let clear = with_samples(self.variant("kernels/segmented/clear.wgsl", ELEMENTWISE, 1));
            self.push(
                clear,
                buffers.clone(),
                Workgroups::fixed(jobs.div_ceil(ELEMENTWISE.threads)),
            );
        }
        let windows = with_samples(
            self.sorting_variant("kernels/segmented/windows.wgsl", tuning.level.choose),
        );
        self.push(windows, buffers.clone(), self.workgroups(window, 0));
        if may_be_long {
            let partition = self
                .partition_variant(level)
                .flag("HAS_JOBS", true)
                .flag("READ_VALUES", self.spec.values.are_given());
            self.push(partition, buffers.clone(), self.workgroups(level.tile(), level.segments));
            buffers.push(("spill", self.reserve(capacity, 2)));
            self.finish(level, tuning.finish, true, buffers);
        }
        self.define_levels(level, level, 0);
        self.define(|variant| variant.flag("SEGMENTED", true).number("WINDOW", window));
    }

    fn callers_buffers(&mut self) -> Buffers {
        // A merge needs somewhere to keep indices even if the caller has no values.
        let (values, saved_values) = match self.spec.values {
            Values::None => (self.reserve(self.spec.capacity, 1), Slot::Values),
            Values::Given(_) => (Slot::Values, self.reserve(self.spec.capacity, 1)),
            Values::Indices => (Slot::Values, Slot::Values),
        };
        vec![("keys", Slot::Keys), ("values", values), ("saved_values", saved_values)]
    }

    fn job_lists(&mut self, level: Level) -> Buffers {
        let capacity = self.spec.capacity;
        vec![
            ("tile_jobs", self.reserve(capacity / level.tile() + level.segments, TILE_JOB_WORDS)),
            (
                "bucket_segments",
                self.reserve(capacity / level.tuning.bucket_size + level.segments, SEGMENT_WORDS),
            ),
        ]
    }

    fn finish(&mut self, last: Level, shape: Shape, has_jobs: bool, buffers: Buffers) {
        let variant =
            self.sorting_variant("kernels/sample/finish.wgsl", shape).flag("HAS_JOBS", has_jobs);
        self.push(
            variant,
            [buffers, last.as_source()].concat(),
            self.workgroups(last.tuning.bucket_size, last.segments - 1),
        );
    }

    /// Gives all steps the constants of `segment.wgsl`.
    fn define_levels(&mut self, first: Level, last: Level, small_count: u32) {
        self.define(|variant| {
            variant
                .number("FIRST_TILE", first.tile())
                .number("FIRST_BUCKET_SIZE", first.tuning.bucket_size)
                .number("FIRST_TREE_DEPTH", first.leaves.ilog2())
                .number("LAST_TILE", last.tile())
                .number("LAST_BUCKET_SIZE", last.tuning.bucket_size)
                .number("LAST_TREE_DEPTH", last.leaves.ilog2())
                .number("SMALL_COUNT", small_count)
        });
    }

    fn define(&mut self, define: impl Fn(Variant) -> Variant) {
        self.steps.iter_mut().for_each(|step| step.variant = define(step.variant.clone()));
    }

    fn level(&mut self, tuning: LevelTuning, segments: u32, max_buckets: u32) -> Level {
        let capacity = self.spec.capacity;
        let leaves = max_buckets.next_power_of_two();
        Level {
            tuning,
            segments,
            leaves,
            elements: self.reserve(capacity, 2),
            table: self.reserve(capacity / tuning.partition.tile() + segments, leaves + 1),
            splitters: self.reserve(capacity / tuning.bucket_size + segments, 2),
        }
    }

    fn first_level(&mut self, level: Level, callers: &Buffers) {
        let LevelTuning { choose, bucket_size, samples_per_bucket, .. } = level.tuning;
        let buffers = [callers.clone(), level.as_output()].concat();
        let max_samples = (level.leaves * samples_per_bucket).next_multiple_of(CANDIDATES);
        let choose = (self.sorting_variant("kernels/sample/choose_first.wgsl", choose))
            .number("SAMPLES_PER_BUCKET", samples_per_bucket)
            .number("MAX_SAMPLES", max_samples);
        let samples = self.spec.capacity.div_ceil(bucket_size) * samples_per_bucket;
        self.push(choose, buffers.clone(), Workgroups::fixed(samples.div_ceil(CANDIDATES)));

        let partition =
            self.partition_variant(level).flag("READ_VALUES", self.spec.values.are_given());
        self.push(partition, buffers, self.workgroups(level.tile(), 0));
    }

    /// Returns its lists of jobs.
    fn second_level(&mut self, source: Level, level: Level) -> Buffers {
        let LevelTuning { choose, samples_per_bucket, .. } = level.tuning;
        let jobs = self.job_lists(level);
        let buffers = [source.as_source(), level.as_output(), jobs.clone()].concat();

        let choose =
            (self.variant("kernels/sample/choose_second.wgsl", choose, choose.scanned_tile()))
                .number("SAMPLES_PER_BUCKET", samples_per_bucket);
        self.push(
            choose,
            buffers.clone(),
            Workgroups::one_for_every(source.tuning.bucket_size, level.segments),
        );

        let partition =
            self.partition_variant(level).flag("SECOND_LEVEL", true).flag("HAS_JOBS", true);
        self.push(partition, buffers, self.workgroups(level.tile(), level.segments));
        jobs
    }

    fn partition_variant(&self, level: Level) -> Variant {
        let words = level.tuning.partition.scanned_tile().max(3 * level.leaves);
        self.variant("kernels/sample/partition.wgsl", level.tuning.partition, words)
    }
}
