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

    /// The words that `sort.wgsl` needs: it reads `FEW` past the tile.
    pub(crate) fn sorted_tile(self) -> u32 {
        self.tile() + 5
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subgroups {
    None,
    AnyWidth,
    AtLeast32,
}

/// The ranked merge for capacities up to `up_to`.
#[derive(Clone, Copy, Debug)]
pub struct RankedTuning {
    pub up_to: u32,
    /// Its tile is a power of two.
    pub tiles: Shape,
    /// Its items are the tiles that a thread searches.
    pub join: Shape,
}

/// One level of the sample sort.
#[derive(Clone, Copy, Debug)]
pub struct LevelTuning {
    pub choose: Shape,
    pub partition: Shape,
    /// The mean number of elements between two splitters. A leaf that spans a gap in the keys may put
    /// them all in one cell, so the last level's should be under half of the finishing tile.
    pub leaf_size: u32,
    pub samples_per_leaf: u32,
    pub cells_per_leaf: u32,
}

/// The steps after the sample sort's last level.
#[derive(Clone, Copy, Debug)]
pub struct FinishTuning {
    pub sort: Shape,
    /// The mean size of a bucket. It should leave the tile of `sort` room for a large cell.
    pub window: u32,
    pub merge: Shape,
}

/// The sample sort for capacities up to `up_to`.
#[derive(Clone, Copy, Debug)]
pub struct SampleTuning {
    pub up_to: u32,
    /// Bit ranges that take fewer radix passes than this are left to those.
    pub beats_passes: u32,
    pub first: LevelTuning,
    pub second: Option<LevelTuning>,
    pub finish: FinishTuning,
}

/// The segmented sort for capacities up to `up_to`.
#[derive(Clone, Copy, Debug)]
pub struct SegmentedTuning {
    pub up_to: u32,
    /// For long segments. Its `choose` also sorts the short ones.
    pub level: LevelTuning,
    pub max_leaves: u32,
    pub finish: FinishTuning,
}

impl SegmentedTuning {
    /// The longest short segment. All that start within this many elements fit one tile.
    pub fn stretch(&self) -> u32 {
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
    /// These take the place of the sample sort at the smallest capacities.
    pub ranked: Vec<RankedTuning>,
    /// From the smallest capacity to the largest. Radix passes take all beyond.
    pub sample: Vec<SampleTuning>,
    /// From the smallest capacity to the largest there can be.
    pub segmented: Vec<SegmentedTuning>,
    /// With the number of the run, this chooses the sample. It is random, so that nobody can make an
    /// input that the sample misjudges.
    pub seed: u32,
    /// Ignores the sample, so that nearly all keys fall in one cell. This is the sample sort's worst
    /// case, which hardly any input reaches by itself.
    pub blind: bool,
    /// Merges an overfull cell in as many passes as can be, and not in as few.
    pub slow_merge: bool,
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

const fn ranked(log_capacity: u32, tiles: Shape, join: Shape) -> RankedTuning {
    RankedTuning { up_to: 1 << log_capacity, tiles, join }
}

const fn level(
    choose: Shape,
    partition: Shape,
    leaf_size: u32,
    samples_per_leaf: u32,
    cells_per_leaf: u32,
) -> LevelTuning {
    LevelTuning { choose, partition, leaf_size, samples_per_leaf, cells_per_leaf }
}

const fn finish(sort: Shape, window: u32, merge: Shape) -> FinishTuning {
    FinishTuning { sort, window, merge }
}

const fn row(
    log_capacity: u32,
    beats_passes: u32,
    first: LevelTuning,
    second: Option<LevelTuning>,
    finish: FinishTuning,
) -> SampleTuning {
    SampleTuning { up_to: 1 << log_capacity, beats_passes, first, second, finish }
}

const fn segmented(
    log_capacity: u32,
    level: LevelTuning,
    max_leaves: u32,
    finish: FinishTuning,
) -> SegmentedTuning {
    SegmentedTuning { up_to: 1 << log_capacity, level, max_leaves, finish }
}

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
fn random_seed() -> u32 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(0) as u32
}

/// In a browser, the standard library has no randomness.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
fn random_seed() -> u32 {
    (js_sys::Math::random() * f64::from(u32::MAX)) as u32
}

impl Tuning {
    /// For 48 KiB of workgroup memory and 1,024 threads.
    #[rustfmt::skip]
    pub fn roomy(subgroups: Subgroups) -> Self {
        // A scan without subgroups takes more of the memory.
        let largest = shape(1024, if subgroups == Subgroups::None { 8 } else { 11 });
        Self {
            subgroups,
            padded: false,
            small: vec![shape(256, 1), shape(1024, 1), shape(1024, 2), shape(1024, 5)],
            ranked: vec![ranked(14, shape(1024, 1), shape(256, 2)), ranked(15, shape(1024, 1), shape(256, 4))],
            sample: vec![
                row(16, 2, level(shape(256, 4), shape(512, 2), 512, 4, 4), None, finish(shape(256, 5), 500, shape(256, 9))),
                row(18, 2, level(shape(512, 2), shape(512, 4), 512, 4, 2), None, finish(shape(256, 7), 1000, shape(512, 9))),
                row(19, 2, level(shape(512, 2), shape(1024, 4), 2048, 4, 5), None, finish(shape(512, 13), 3975, shape(512, 13))),
                SampleTuning { up_to: 3 << 18, ..row(20, 2, level(shape(512, 2), shape(1024, 6), 2048, 4, 4), None, finish(shape(512, 16), 5960, shape(512, 16))) },
                row(20, 2, level(shape(512, 2), shape(1024, 8), 2048, 4, 3), None, finish(shape(768, 13), 7950, shape(768, 13))),
                row(21, 3, level(shape(1024, 1), shape(1024, 8), 4096, 6, 4), None, finish(shape(768, 13), 7950, shape(768, 13))),
                row(22, 3, level(shape(1024, 1), largest, 4096, 4, 4), None, finish(shape(768, 13), 7950, shape(768, 13))),
                row(24, 3, level(shape(1024, 1), shape(512, 8), 1 << 18, 16, 1), Some(level(shape(512, 7), shape(512, 7), 4096, 16, 8)), finish(shape(768, 13), 9000, shape(640, 17))),
                row(26, 4, level(shape(1024, 1), shape(512, 8), 1 << 19, 16, 1), Some(level(shape(512, 7), shape(512, 7), 4096, 16, 6)), finish(shape(768, 13), 9000, shape(640, 17))),
            ],
            segmented: vec![
                segmented(16, level(shape(512, 8), shape(512, 2), 512, 8, 2), 128, finish(shape(256, 7), 800, shape(256, 9))),
                segmented(18, level(shape(512, 8), shape(512, 4), 1024, 8, 3), 256, finish(shape(256, 11), 2000, shape(512, 9))),
                segmented(22, level(shape(512, 8), shape(512, 4), 2048, 8, 4), 512, finish(shape(512, 7), 3000, shape(1024, 9))),
                segmented(31, level(shape(512, 8), shape(1024, 8), 4096, 8, 3), 1024, finish(shape(768, 13), 7950, shape(640, 17))),
            ],
            seed: random_seed(),
            blind: false,
            slow_merge: false,
            merge: shape(256, 9),
            radix_items: 14,
            radix_blocks: 2048,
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
            ranked: vec![ranked(14, shape(256, 2), shape(256, 4)), ranked(15, shape(256, 4), shape(256, 4))],
            sample: vec![
                row(16, 2, level(shape(256, 4), shape(256, 4), 512, 4, 3), None, finish(shape(256, 7), 512, shape(256, 9))),
                row(17, 2, level(shape(256, 4), shape(256, 4), 512, 4, 2), None, finish(shape(256, 7), 1000, shape(256, 13))),
                row(18, 2, level(shape(256, 4), shape(256, 8), 1024, 4, 3), None, finish(shape(256, 13), 2000, shape(256, 13))),
                row(19, 2, level(shape(256, 2), shape(256, 8), 1024, 4, 3), None, finish(shape(256, 13), 2050, shape(256, 13))),
                row(22, 3, level(shape(256, 4), shape(256, 8), 1 << 15, 16, 1), Some(level(shape(256, 3), shape(256, 7), 2048, 16, 5)), finish(shape(256, 13), 2700, shape(256, 13))),
                row(24, 3, level(shape(256, 2), shape(256, 8), 1 << 16, 12, 1), Some(level(shape(256, 3), shape(256, 7), 2048, 16, 5)), finish(shape(256, 13), 2700, shape(256, 13))),
            ],
            segmented: vec![
                segmented(16, level(shape(256, 12), shape(256, 4), 512, 8, 2), 128, finish(shape(256, 7), 800, shape(256, 9))),
                segmented(31, level(shape(256, 12), shape(256, 8), 1024, 8, 3), 512, finish(shape(256, 13), 2400, shape(256, 13))),
            ],
            seed: random_seed(),
            blind: false,
            slow_merge: false,
            merge: shape(256, 7),
            radix_items: 11,
            radix_blocks: 1024,
            max_workgroups: 2112,
        }
    }
}
