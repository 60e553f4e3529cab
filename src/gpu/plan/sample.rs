//! The sample sort: one or two levels that choose splitters and partition, then a sort of each bucket.

use super::{Grid, Planner, Slot, Step};
use crate::{
    gpu::{
        compile::Variant,
        tuning::{LevelTuning, SampleTuning},
    },
    spec::Values,
};

/// The sizes of `Segment` and `TileJob` in `segment.wgsl`.
const SEGMENT_WORDS: u32 = 3;
const TILE_JOB_WORDS: u32 = 4;
/// `CANDIDATES` in `choose_first.wgsl`.
const CANDIDATES: u32 = 32;

type Buffers = Vec<(&'static str, Slot)>;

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
        // A merge needs somewhere to keep indices even if the caller has no values.
        let (values, saved_values) = match self.spec.values {
            Values::None => (self.reserve(capacity, 1), Slot::Values),
            Values::Given => (Slot::Values, self.reserve(capacity, 1)),
            Values::Indices => (Slot::Values, Slot::Values),
        };
        let callers =
            vec![("keys", Slot::Keys), ("values", values), ("saved_values", saved_values)];

        let segments = capacity.div_ceil(row.first.bucket_size);
        let first = self.level(row.first, 1, segments);
        self.first_level(first, &callers);
        let (last, extra) = match row.second {
            Some(tuning) => {
                // By chance, some segments are well above the mean.
                let buckets = (row.first.bucket_size * 3 / 2).div_ceil(tuning.bucket_size);
                let second = self.level(tuning, segments, buckets);
                let bucket_segments = self.second_level(first, second);
                (second, vec![("spill", first.elements), ("bucket_segments", bucket_segments)])
            }
            None => (first, vec![("spill", self.reserve(capacity, 2))]),
        };
        let finish = (self.sorting_variant("kernels/sample/finish.wgsl", row.finish))
            .flag("SECOND_LEVEL", row.second.is_some());
        let grid = self.grid(last.tuning.bucket_size, last.segments - 1);
        self.push(finish, [callers, last.as_source(), extra].concat(), grid);

        for step in &mut self.steps {
            step.variant = (step.variant.clone())
                .number("FIRST_TILE", first.tile())
                .number("FIRST_BUCKET_SIZE", first.tuning.bucket_size)
                .number("FIRST_TREE_DEPTH", first.leaves.ilog2())
                .number("LAST_TILE", last.tile())
                .number("LAST_BUCKET_SIZE", last.tuning.bucket_size)
                .number("LAST_TREE_DEPTH", last.leaves.ilog2())
                .number("SMALL_COUNT", row.first.choose.tile());
        }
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
        self.push(choose, buffers.clone(), Grid::fixed(samples.div_ceil(CANDIDATES)));

        let partition =
            self.partition_variant(level).flag("READ_VALUES", self.spec.values == Values::Given);
        self.push(partition, buffers, self.grid(level.tile(), 0));
    }

    /// Returns the buffer that gives each bucket's segment.
    fn second_level(&mut self, source: Level, level: Level) -> Slot {
        let LevelTuning { choose, bucket_size, samples_per_bucket, .. } = level.tuning;
        let capacity = self.spec.capacity;
        let tile_jobs = self.reserve(capacity / level.tile() + level.segments, TILE_JOB_WORDS);
        let bucket_segments = self.reserve(capacity / bucket_size + level.segments, SEGMENT_WORDS);
        let jobs = vec![("tile_jobs", tile_jobs), ("bucket_segments", bucket_segments)];
        let buffers = [source.as_source(), level.as_output(), jobs].concat();

        let choose =
            (self.variant("kernels/sample/choose_second.wgsl", choose, choose.scanned_tile()))
                .number("SAMPLES_PER_BUCKET", samples_per_bucket);
        self.push(
            choose,
            buffers.clone(),
            Grid::one_for_every(source.tuning.bucket_size, level.segments),
        );

        let partition = self.partition_variant(level).flag("SECOND_LEVEL", true);
        self.push(partition, buffers, self.grid(level.tile(), level.segments));
        bucket_segments
    }

    fn partition_variant(&self, level: Level) -> Variant {
        let words = level.tuning.partition.scanned_tile().max(3 * level.leaves);
        self.variant("kernels/sample/partition.wgsl", level.tuning.partition, words)
    }

    fn push(&mut self, variant: Variant, buffers: Buffers, grid: Grid) {
        self.steps.push(Step { variant, params: self.params, buffers, grid });
    }

    fn grid(&self, elements_each: u32, extra: u32) -> Grid {
        Grid { elements_each, extra, at_most: self.tuning.max_workgroups }
    }
}
