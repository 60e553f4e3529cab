//! The sample sort: one or two levels that choose splitters and partition, then a sort of each bucket.

use super::{Grid, Level, Params, Planner, Slot, Step};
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

/// What a level leaves for the next step.
#[derive(Clone, Copy)]
struct Partitioned {
    level: Level,
    elements: Slot,
    table: Slot,
}

impl Partitioned {
    fn as_source(&self) -> [(&'static str, Slot); 2] {
        [("source_elements", self.elements), ("source_table", self.table)]
    }
}

impl Planner<'_> {
    pub(super) fn sample_sort(&mut self, row: &SampleTuning) {
        let capacity = self.spec.capacity;
        self.params.small_count = row.first.choose.tile();
        // A merge needs somewhere to keep indices even if the caller has no values.
        let (values, saved_values) = match self.spec.values {
            Values::None => (self.reserve(capacity, 1), Slot::Values),
            Values::Given => (Slot::Values, self.reserve(capacity, 1)),
            Values::Indices => (Slot::Values, Slot::Values),
        };
        let callers = [("keys", Slot::Keys), ("values", values), ("saved_values", saved_values)];

        let first = self.first_level(&row.first, &callers);
        let mut buffers = callers.to_vec();
        let (last, segments) = match &row.second {
            Some(tuning) => {
                let (second, bucket_segments) = self.second_level(tuning, first);
                buffers.extend([("spill", first.elements), ("bucket_segments", bucket_segments)]);
                (second, first.level.max_buckets)
            }
            None => {
                buffers.push(("spill", self.reserve(capacity, 2)));
                (first, 0)
            }
        };
        buffers.extend(last.as_source());
        self.steps.push(Step {
            variant: (self.sorting_variant("kernels/sample/finish.wgsl", row.finish))
                .flag("SECOND_LEVEL", row.second.is_some()),
            params: self.level_params(first.level, last.level),
            buffers,
            grid: self.grid(last.level.bucket_size, segments),
        });
    }

    fn first_level(
        &mut self,
        tuning: &LevelTuning,
        callers: &[(&'static str, Slot)],
    ) -> Partitioned {
        let buckets = self.spec.capacity.div_ceil(tuning.bucket_size);
        let (output, mut buffers) = self.level_output(tuning, buckets, 1);
        buffers.extend(callers);
        let params = self.level_params(output.level, Level::default());
        self.steps.push(Step {
            variant: self.sorting_variant("kernels/sample/choose.wgsl", tuning.choose),
            params,
            buffers: buffers.clone(),
            grid: Grid::fixed(1),
        });
        self.steps.push(Step {
            variant: (self.partition_variant(tuning, buckets))
                .flag("READ_VALUES", self.spec.values == Values::Given),
            params,
            buffers,
            grid: self.grid(output.level.tile, 0),
        });
        output
    }

    /// Also returns the buffer that gives each bucket's segment.
    fn second_level(&mut self, tuning: &LevelTuning, source: Partitioned) -> (Partitioned, Slot) {
        let capacity = self.spec.capacity;
        let segments = source.level.max_buckets;
        // By chance, some segments are well above the mean.
        let buckets =
            (source.level.bucket_size * 4 / 3).div_ceil(tuning.bucket_size).next_power_of_two();
        let (output, mut buffers) = self.level_output(tuning, buckets, segments);
        let tile_jobs = self.reserve(capacity / output.level.tile + segments, TILE_JOB_WORDS);
        let bucket_segments = self.reserve(capacity / tuning.bucket_size + segments, SEGMENT_WORDS);
        buffers.extend([("tile_jobs", tile_jobs), ("bucket_segments", bucket_segments)]);
        buffers.extend(source.as_source());
        let params = self.level_params(output.level, source.level);
        self.steps.push(Step {
            variant: (self.variant(
                "kernels/sample/choose.wgsl",
                tuning.choose,
                2 * tuning.choose.tile(),
            ))
            .flag("SECOND_LEVEL", true),
            params,
            buffers: buffers.clone(),
            grid: Grid::one_for_every(source.level.bucket_size, segments),
        });
        self.steps.push(Step {
            variant: self.partition_variant(tuning, buckets).flag("SECOND_LEVEL", true),
            params,
            buffers,
            grid: self.grid(output.level.tile, segments),
        });
        (output, bucket_segments)
    }

    /// Reserves what a level writes, for `segments` segments of up to `max_buckets` buckets.
    fn level_output(
        &mut self,
        tuning: &LevelTuning,
        max_buckets: u32,
        segments: u32,
    ) -> (Partitioned, Vec<(&'static str, Slot)>) {
        let capacity = self.spec.capacity;
        let level = Level {
            tile: tuning.partition.tile(),
            bucket_size: tuning.bucket_size,
            max_buckets,
            samples_per_bucket: tuning.samples_per_bucket,
        };
        let output = Partitioned {
            level,
            elements: self.reserve(capacity, 2),
            table: self.reserve(capacity / level.tile + segments, max_buckets + 1),
        };
        let buffers = vec![
            ("splitters", self.reserve(capacity / level.bucket_size + segments, 2)),
            ("elements_out", output.elements),
            ("table_out", output.table),
        ];
        (output, buffers)
    }

    fn partition_variant(&self, tuning: &LevelTuning, buckets: u32) -> Variant {
        let leaves = buckets.next_power_of_two();
        let words = (2 * tuning.partition.tile()).max(3 * leaves);
        self.variant("kernels/sample/partition.wgsl", tuning.partition, words)
            .number("TREE_DEPTH", leaves.ilog2())
    }

    fn level_params(&self, level: Level, source: Level) -> Params {
        Params { level, source, ..self.params }
    }

    fn grid(&self, elements_each: u32, extra: u32) -> Grid {
        Grid { elements_each, extra, at_most: self.tuning.max_workgroups }
    }
}
