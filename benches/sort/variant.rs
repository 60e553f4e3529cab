//! The crate's sort as a contender, with any changes to its tuning or shaders.

use std::path::Path;

use bevy_gpu_sort::gpu::{
    Sorter,
    tuning::{LevelTuning, SampleTuning, Shape, Subgroups, Tuning},
};

/// Builds a sorter from a name and then words that change the device's tuning:
///
/// - `radix`: radix passes only; `portable`: the tuning for default limits, without subgroups
/// - `padded=true`, `radix_items=15`, `radix_blocks=1024`, `max_workgroups=4096`, `small=1024x4`
/// - `first=LEVEL second=LEVEL finish=512x5`: one sample sort for all sizes, where a level is
///   `choose,partition,bucket size,samples per bucket`, as in `1024x2,512x4,1024,8`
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
            "small" => tuning.small = vec![shape(value)],
            "first" => {
                let first = level(value);
                tuning.sample = vec![SampleTuning {
                    up_to: u32::MAX,
                    beats_passes: 1,
                    first,
                    second: None,
                    finish: first.choose,
                }];
            }
            "second" => tuning.sample[0].second = Some(level(value)),
            "finish" => tuning.sample[0].finish = shape(value),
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
        bucket_size: parts[2].parse().unwrap(),
        samples_per_bucket: parts[3].parse().unwrap(),
    }
}
