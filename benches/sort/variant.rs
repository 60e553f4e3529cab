//! The crate's sort as a contender, with any changes to its tuning or shaders.

use std::path::Path;

use bevy_gpu_sort::gpu::{
    Sorter,
    tuning::{
        FinishTuning, LevelTuning, RankedTuning, SampleTuning, SegmentedTuning, Shape, Subgroups,
        Tuning,
    },
};

/// Builds a sorter from a name and then words that change the device's tuning:
///
/// - `radix`: radix passes only; `portable`: the tuning for default limits, without subgroups
/// - `padded=true`, `radix_items=15`, `radix_blocks=1024`, `max_workgroups=4096`, `small=1024x4`,
///   `merge=256x9`
/// - `seed=0`: the sample that the crafted keys are made for, in place of a random one
/// - `blind`: no use of the sample, which is the worst case
/// - `ranked=1024x1,256x4`: one ranked merge for all sizes
/// - `first=LEVEL second=LEVEL finish=FINISH`: one sample sort for all sizes. A level lists the fields
///   of `LevelTuning`, as in `1024x1,512x4,1024,4,8`, and `FINISH` those of `FinishTuning`
/// - `long=LEVEL long_finish=FINISH max_leaves=512`: the same for long segments
/// - `shaders=DIR`: files there replace those at the same path under `assets/shaders`
pub fn sorter(device: &wgpu::Device, description: &str) -> Sorter {
    let mut tuning = Tuning::for_device(device);
    let mut shaders = None;
    for word in description.split_whitespace() {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        match name {
            "default" => {}
            "radix" => tuning.sample.clear(),
            "portable" => tuning = Tuning::baseline(Subgroups::None),
            "padded" => tuning.padded = value.parse().unwrap(),
            "radix_items" => tuning.radix_items = value.parse().unwrap(),
            "radix_blocks" => tuning.radix_blocks = value.parse().unwrap(),
            "max_workgroups" => tuning.max_workgroups = value.parse().unwrap(),
            "merge" => tuning.merge = shape(value),
            "small" => tuning.small = vec![shape(value)],
            "ranked" => {
                let (tiles, join) = value.split_once(',').expect("two shapes");
                tuning.ranked =
                    vec![RankedTuning { up_to: u32::MAX, tiles: shape(tiles), join: shape(join) }];
            }
            "first" => {
                tuning.ranked.clear();
                tuning.sample = vec![SampleTuning {
                    up_to: u32::MAX,
                    beats_passes: 1,
                    first: level(value),
                    second: None,
                    finish: tuning.sample[0].finish,
                }];
            }
            "second" => tuning.sample[0].second = Some(level(value)),
            "finish" => tuning.sample[0].finish = finish(value),
            "long" => {
                tuning.segmented = vec![SegmentedTuning {
                    up_to: u32::MAX,
                    level: level(value),
                    ..tuning.segmented[0]
                }]
            }
            "long_finish" => tuning.segmented[0].finish = finish(value),
            "max_leaves" => tuning.segmented[0].max_leaves = value.parse().unwrap(),
            "blind" => tuning.blind = true,
            "seed" => tuning.seed = value.parse().unwrap(),
            "shaders" => shaders = Some(Path::new(value)),
            _ => panic!("`{name}` is no sorter and no tuning value"),
        }
    }
    let edit = |path: &str, source: &str| match shaders.map(|folder| folder.join(path)) {
        Some(file) if file.exists() => std::fs::read_to_string(file).unwrap(),
        _ => source.to_owned(),
    };
    // SAFETY: whoever passes shaders to the benchmark vouches for them.
    unsafe { Sorter::customized(device, tuning, edit) }.unwrap_or_else(|error| panic!("{error}"))
}

fn shape(text: &str) -> Shape {
    let (threads, items) = text.split_once('x').expect("a shape such as 512x4");
    Shape { threads: threads.parse().unwrap(), items: items.parse().unwrap() }
}

fn level(text: &str) -> LevelTuning {
    let parts: Vec<_> = text.split(',').collect();
    LevelTuning {
        choose: shape(parts[0]),
        partition: shape(parts[1]),
        leaf_size: parts[2].parse().unwrap(),
        samples_per_leaf: parts[3].parse().unwrap(),
        cells_per_leaf: parts[4].parse().unwrap(),
    }
}

fn finish(text: &str) -> FinishTuning {
    let parts: Vec<_> = text.split(',').collect();
    FinishTuning {
        sort: shape(parts[0]),
        window: parts[1].parse().unwrap(),
        merge: shape(parts[2]),
    }
}
