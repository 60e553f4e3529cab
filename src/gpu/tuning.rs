//! The one table of tile sizes. Nothing here changes a result, only how fast it comes.
//!
//! This module is public for the crate's benchmarks and tests, and is no stable interface.

/// Threads in a workgroup, and elements for each thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub threads: u32,
    pub items: u32,
}

impl Shape {
    pub fn tile(self) -> u32 {
        self.threads * self.items
    }

    /// The words that a scan over a tile fills.
    pub(crate) fn scanned_tile(self) -> u32 {
        self.tile() + 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subgroups {
    None,
    AnyWidth,
    AtLeast32,
}

/// One level of the sample sort.
#[derive(Clone, Copy, Debug)]
pub struct LevelTuning {
    pub choose: Shape,
    pub partition: Shape,
    /// The mean size of a bucket. The last level's must leave the finishing tile room for chance.
    pub bucket_size: u32,
    pub samples_per_bucket: u32,
}

/// The sample sort for capacities up to `up_to`.
#[derive(Clone, Copy, Debug)]
pub struct SampleTuning {
    pub up_to: u32,
    /// Bit ranges that take fewer radix passes than this are left to those.
    pub beats_passes: u32,
    pub first: LevelTuning,
    pub second: Option<LevelTuning>,
    pub finish: Shape,
}

#[derive(Clone, Copy, Debug)]
pub struct SegmentedTuning {
    /// For long segments. Its `choose` also sorts the short ones.
    pub level: LevelTuning,
    pub max_buckets: u32,
    pub finish: Shape,
}

impl SegmentedTuning {
    /// The longest short segment. All that start within this many elements fit one tile.
    pub fn window(&self) -> u32 {
        self.level.choose.tile() / 2
    }
}

#[derive(Clone, Debug)]
pub struct Tuning {
    pub subgroups: Subgroups,
    /// Pads workgroup arrays against bank conflicts.
    pub padded: bool,
    /// For sorts in one workgroup, from the smallest tile to the largest.
    pub small: Vec<Shape>,
    /// From the smallest capacity to the largest. Radix passes take all beyond.
    pub sample: Vec<SampleTuning>,
    pub segmented: SegmentedTuning,
    /// For 4-byte elements.
    pub merge: Shape,
    pub radix_items: u32,
    pub radix_blocks: u32,
    /// Workgroups take several tiles each rather than exceed this.
    pub max_workgroups: u32,
}

const fn shape(threads: u32, items: u32) -> Shape {
    Shape { threads, items }
}

const fn level(
    choose: Shape,
    partition: Shape,
    bucket_size: u32,
    samples_per_bucket: u32,
) -> LevelTuning {
    LevelTuning { choose, partition, bucket_size, samples_per_bucket }
}

const fn row(
    log_capacity: u32,
    beats_passes: u32,
    first: LevelTuning,
    second: Option<LevelTuning>,
    finish: Shape,
) -> SampleTuning {
    SampleTuning { up_to: 1 << log_capacity, beats_passes, first, second, finish }
}

impl Tuning {
    /// For 48 KiB of workgroup memory and 1,024 threads.
    #[rustfmt::skip]
    pub fn roomy(subgroups: Subgroups) -> Self {
        Self {
            subgroups,
            padded: false,
            small: vec![shape(256, 1), shape(1024, 1), shape(1024, 2), shape(1024, 5)],
            sample: vec![
                row(16, 2, level(shape(1024, 1), shape(256, 2), 512, 8), None, shape(512, 5)),
                row(18, 2, level(shape(1024, 1), shape(512, 2), 1024, 8), None, shape(512, 7)),
                row(19, 2, level(shape(1024, 1), shape(512, 4), 2048, 12), None, shape(512, 10)),
                row(20, 3, level(shape(1024, 1), shape(512, 4), 2048, 8), None, shape(512, 10)),
                row(22, 3, level(shape(1024, 1), shape(256, 8), 1 << 15, 24), Some(level(shape(1024, 4), shape(256, 8), 800, 64)), shape(256, 5)),
                row(24, 3, level(shape(1024, 1), shape(256, 8), 1 << 17, 32), Some(level(shape(1024, 5), shape(256, 8), 1100, 40)), shape(256, 7)),
                row(26, 4, level(shape(1024, 1), shape(256, 8), 1 << 18, 32), Some(level(shape(1024, 8), shape(256, 8), 1600, 50)), shape(256, 10)),
            ],
            segmented: SegmentedTuning { level: level(shape(512, 8), shape(256, 8), 1400, 24), max_buckets: 1024, finish: shape(512, 7) },
            merge: shape(256, 9),
            radix_items: 14,
            radix_blocks: 1024,
            max_workgroups: 2112,
        }
    }

    /// For WebGPU's default limits: 16 KiB of workgroup memory and 256 threads.
    #[rustfmt::skip]
    pub fn baseline(subgroups: Subgroups) -> Self {
        Self {
            subgroups,
            padded: false,
            small: vec![shape(256, 1), shape(256, 7)],
            sample: vec![
                row(16, 2, level(shape(256, 4), shape(256, 2), 512, 8), None, shape(256, 7)),
                row(18, 2, level(shape(256, 4), shape(256, 4), 1024, 8), None, shape(256, 12)),
                row(19, 2, level(shape(256, 2), shape(256, 8), 1024, 6), None, shape(256, 14)),
                row(22, 3, level(shape(256, 4), shape(256, 8), 1 << 15, 16), Some(level(shape(256, 10), shape(256, 8), 900, 48)), shape(256, 7)),
                row(24, 3, level(shape(256, 2), shape(256, 8), 1 << 16, 12), Some(level(shape(256, 14), shape(256, 8), 1100, 48)), shape(256, 8)),
            ],
            segmented: SegmentedTuning { level: level(shape(256, 12), shape(256, 8), 1024, 24), max_buckets: 1024, finish: shape(256, 10) },
            merge: shape(256, 7),
            radix_items: 11,
            radix_blocks: 1024,
            max_workgroups: 2112,
        }
    }
}
