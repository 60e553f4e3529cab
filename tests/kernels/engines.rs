//! The devices and tunings that tests sort on.

use std::sync::LazyLock;

use bevy_gpu_sort::gpu::{
    Sorter,
    tuning::{LevelTuning, SampleTuning, Shape, Tuning},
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

/// A sample sort with tiny tiles and few workgroups, whose levels have buckets of these sizes.
pub fn shrunken(first: u32, second: Option<u32>) -> impl Fn(&mut Tuning) {
    let level = |bucket_size| LevelTuning {
        choose: SHRUNKEN_TILE,
        partition: SHRUNKEN_TILE,
        bucket_size,
        samples_per_bucket: 8,
    };
    move |tuning| {
        tuning.small = vec![SHRUNKEN_TILE];
        tuning.max_workgroups = 61;
        tuning.padded ^= true;
        tuning.sample = vec![SampleTuning {
            up_to: u32::MAX,
            beats_passes: 1,
            first: level(first),
            second: second.map(level),
            finish: SHRUNKEN_TILE,
        }];
    }
}

/// What users get.
pub static DEFAULTS: LazyLock<[Engine; 2]> = LazyLock::new(|| {
    [Engine::new("full", &FULL, |_| ()), Engine::new("baseline", &BASELINE, |_| ())]
});

/// The paths that users get only at sizes too large to test often.
pub static FORCED: LazyLock<[Engine; 4]> = LazyLock::new(|| {
    [
        Engine::new("full radix", &FULL, radix_only),
        Engine::new("baseline radix", &BASELINE, radix_only),
        Engine::new("full two-level", &FULL, shrunken(2048, Some(128))),
        Engine::new("baseline two-level", &BASELINE, shrunken(2048, Some(128))),
    ]
});

pub fn all() -> impl Iterator<Item = &'static Engine> {
    DEFAULTS.iter().chain(&*FORCED)
}
