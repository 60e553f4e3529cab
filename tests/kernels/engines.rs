//! The devices and tunings that tests sort on.

use std::sync::LazyLock;

use bevy_gpu_sort::gpu::{
    Sorter,
    tuning::{FinishTuning, LevelTuning, SampleTuning, Shape, Tuning},
};
use wgpu::{Features, Limits};

use crate::gpu::{Gpu, adapter};

/// Everything that the adapter has.
pub static FULL: LazyLock<Gpu> = LazyLock::new(|| {
    let adapter = adapter();
    Gpu::new(&adapter, Features::SUBGROUP, adapter.limits())
});

/// What any WebGPU device has: no subgroups, and default limits.
pub static BASELINE: LazyLock<Gpu> =
    LazyLock::new(|| Gpu::new(&adapter(), Features::empty(), Limits::default()));

pub struct Engine {
    pub name: &'static str,
    pub gpu: Gpu,
    pub sorter: Sorter,
}

impl Engine {
    pub fn new(name: &'static str, gpu: &Gpu, retune: impl FnOnce(&mut Tuning)) -> Self {
        Self::edited(name, gpu, retune, |_, source| source.to_owned())
    }

    pub fn edited(
        name: &'static str,
        gpu: &Gpu,
        retune: impl FnOnce(&mut Tuning),
        edit: impl Fn(&str, &str) -> String,
    ) -> Self {
        let mut tuning = Tuning::for_device(&gpu.device);
        // Failures repeat, and crafted keys hit the sample.
        tuning.seed = 0;
        retune(&mut tuning);
        Self {
            name,
            gpu: gpu.clone(),
            // SAFETY: tests' edits spoil results, but no index or loop bound.
            sorter: unsafe { Sorter::customized(&gpu.device, tuning, edit) }.unwrap(),
        }
    }
}

pub const SHRUNKEN_TILE: Shape = Shape { threads: 128, items: 2 };

/// Few blocks, so that a block has several tiles at the sizes that tests can afford.
pub fn radix_only(tuning: &mut Tuning) {
    tuning.sample.clear();
    tuning.small.truncate(1);
    tuning.radix_blocks = 3;
}

/// A sample sort with tiny tiles and few workgroups, whose levels have leaves of these sizes.
pub fn shrunken(first: u32, second: Option<u32>) -> impl Fn(&mut Tuning) {
    let level = |leaf_size, cells_per_leaf| LevelTuning {
        choose: SHRUNKEN_TILE,
        partition: SHRUNKEN_TILE,
        leaf_size,
        samples_per_leaf: 8,
        cells_per_leaf,
    };
    let finish = FinishTuning { sort: SHRUNKEN_TILE, window: 200, merge: SHRUNKEN_TILE };
    move |tuning| {
        tuning.small = vec![SHRUNKEN_TILE];
        tuning.ranked.clear();
        tuning.max_workgroups = 61;
        tuning.padded ^= true;
        tuning.sample = vec![SampleTuning {
            up_to: u32::MAX,
            beats_passes: 1,
            first: level(first, if second.is_some() { 1 } else { 3 }),
            second: second.map(|leaf_size| level(leaf_size, 3)),
            finish,
        }];
    }
}

/// What users get.
pub static DEFAULTS: LazyLock<[Engine; 2]> = LazyLock::new(|| {
    [Engine::new("full", &FULL, |_| ()), Engine::new("baseline", &BASELINE, |_| ())]
});

/// The paths that users get only at sizes too large to test often.
pub static FORCED: LazyLock<[Engine; 5]> = LazyLock::new(|| {
    [
        Engine::new("full radix", &FULL, radix_only),
        Engine::new("baseline radix", &BASELINE, radix_only),
        Engine::new("full one-level", &FULL, |tuning| tuning.ranked.clear()),
        Engine::new("full two-level", &FULL, shrunken(2048, Some(128))),
        Engine::new("baseline two-level", &BASELINE, shrunken(2048, Some(128))),
    ]
});

pub fn all() -> impl Iterator<Item = &'static Engine> {
    DEFAULTS.iter().chain(&*FORCED)
}
