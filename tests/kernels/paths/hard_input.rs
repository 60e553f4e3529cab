//! Input that defeats the sample sort's sample or its bins.

use bevy_gpu_sort::{
    SortSpec,
    gpu::{SortBuffers, tuning::Tuning},
};
use fastrand::Rng;

use super::{hard_keys, sabotaged};
use crate::{
    case::{Case, Data, Options, PAIRS, Values, random_keys},
    engines::{self, BASELINE, DEFAULTS, Engine, FORCED, FULL, shrunken},
};

const MERGE: [&str; 2] = ["kernels/sample/merge.wgsl", "merge_chunk(chunks.items[index]);"];

fn hard_case(name: &str, count: usize) -> (Case, Vec<u32>) {
    let keys = hard_keys::generate(name, count, &mut Rng::with_seed(1)).unwrap();
    (Case::new(Options { values: Values::Indices, ..PAIRS }, keys.clone()), keys)
}

fn sort_as_one_segment(Engine { gpu, sorter, .. }: &Engine, keys: &[u32]) -> Data {
    let count = keys.len() as u32;
    let [keys, values, offsets] = [keys, keys, &[0, count]].map(|words| gpu.upload(words));
    let buffers = SortBuffers::new(&keys).values(&values).offsets(&offsets);
    let sort = sorter.prepare(&SortSpec::indices::<u32>(count).segments(1), buffers).unwrap();
    gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
    Data { keys: gpu.download(&keys), values: gpu.download(&values) }
}

#[test]
fn hard_keys_sort_on_every_path() {
    for name in hard_keys::NAMES.split(',') {
        let (case, keys) = hard_case(name, 1 << 14);
        case.check(engines::all());
        case.assert_right(name, &sort_as_one_segment(&DEFAULTS[0], &keys));
    }
}

#[test]
fn a_million_crafted_keys_need_no_long_loop() {
    // Lavapipe would end one after 65,535 iterations, and lose elements.
    let (case, keys) = hard_case("crafted", 1 << 20);
    case.assert_right("whole", &case.run(&DEFAULTS[0]));
    case.assert_right("one segment", &sort_as_one_segment(&DEFAULTS[0], &keys));
}

#[test]
fn hard_keys_sort_at_each_size_that_has_its_own_tuning() {
    let check = |name: &str, power: u32| {
        let (case, keys) = hard_case(name, (1 << power) - 3);
        // Given values take another way through the merge.
        let pairs = (name == "crafted-runs").then(|| Case::new(PAIRS, keys.clone()));
        for engine in &*DEFAULTS {
            pairs.iter().chain([&case]).for_each(|case| case.assert_right(name, &case.run(engine)));
            if name.starts_with("crafted") {
                case.assert_right(name, &sort_as_one_segment(engine, &keys));
            }
        }
    };
    // A software driver would take very long over the larger ones.
    let is_software = FULL.device.adapter_info().device_type == wgpu::DeviceType::Cpu;
    let powers = 16..=if is_software { 16 } else { 23 };
    for name in hard_keys::NAMES.split(',') {
        powers.clone().for_each(|power| check(name, power));
    }
}

#[test]
fn crafted_keys_need_the_merge_and_ordinary_ones_do_not() {
    let no_merge = sabotaged(|_| (), MERGE[0], MERGE[1], "");
    for name in ["half-zero", "far-outliers", "sawtooth"] {
        hard_case(name, 1 << 16).0.check([&no_merge]);
    }
    let (crafted, _) = hard_case("crafted", 1 << 16);
    assert!(crafted.run(&no_merge) != crafted.expected);
}

#[test]
fn keys_crafted_for_one_seed_are_ordinary_for_the_others() {
    let seeds = [(); 4].map(|()| Tuning::for_device(&FULL.device).seed);
    assert!(seeds.iter().any(|&seed| seed != seeds[0]));
    let no_merge = sabotaged(|tuning| tuning.seed = 0x5eed_5eed, MERGE[0], MERGE[1], "");
    hard_case("crafted", 1 << 18).0.check([&no_merge]);
}

#[test]
fn keys_crafted_for_one_run_are_ordinary_in_the_next() {
    let engine = sabotaged(|_| (), MERGE[0], MERGE[1], "");
    let (case, _) = hard_case("crafted", 1 << 18);
    let (sort, buffers) = case.prepare(&engine);
    engine.gpu.run(|encoder| {
        let pass = &mut encoder.begin_compute_pass(&Default::default());
        sort.record_first(pass, 0).unwrap();
        sort.record(pass);
    });
    let [keys, values] = buffers.map(|buffer| engine.gpu.download(&buffer));
    case.assert_right("second run", &Data { keys, values });
}

#[test]
fn hard_keys_sort_as_either_word_of_64_bits() {
    const LENGTH: usize = 9_000;
    let blind = Engine::new("blind", &FULL, |tuning| {
        shrunken(2_048, Some(128))(tuning);
        tuning.blind = true;
    });
    let words = |name| hard_case(name, LENGTH).1;
    let columns = [vec![5; LENGTH], words("ties"), words("half-zero"), words("nested")];
    for (highs, lows) in
        columns.iter().flat_map(|highs| columns.iter().map(move |lows| (highs, lows)))
    {
        let input = Vec::from_iter(
            highs.iter().zip(lows).map(|(&high, &low)| u64::from(high) << 32 | u64::from(low)),
        );
        let mut expected = Vec::from_iter(0..LENGTH as u32);
        expected.sort_by_key(|&index| input[index as usize]);
        for Engine { name, gpu, sorter } in [&DEFAULTS[0], &FORCED[3], &blind] {
            let [keys, indices] = [gpu.upload(&input), gpu.upload(lows)];
            let buffers = SortBuffers::new(&keys).values(&indices);
            let sort = sorter.prepare(&SortSpec::indices::<u64>(LENGTH as u32), buffers).unwrap();
            gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
            assert!(gpu.download::<u32>(&indices) == expected, "{name}: {:x?}", &input[..3]);
        }
    }
}

#[test]
fn overfull_cells_of_any_size_are_merged_in_the_same_sort() {
    let keys = random_keys(&mut Rng::with_seed(2), 12_000, 2);
    // Cells from under a tile up to more runs than one pass merges.
    for (first, second) in [(1_500, None), (12_000, None), (6_000, Some(1_000))] {
        let engines =
            [&*FULL, &*BASELINE].map(|gpu| Engine::new("overfull", gpu, shrunken(first, second)));
        for values in [Values::None, Values::Given, Values::Indices] {
            Case::new(Options { values, ..PAIRS }, keys.clone()).check(&engines);
        }
        let case = Case::new(PAIRS, keys.clone());
        let no_merge = sabotaged(shrunken(first, second), MERGE[0], MERGE[1], "");
        assert!(case.run(&no_merge) != case.expected);
    }
}

#[test]
fn the_worst_possible_sample_still_gives_the_right_order() {
    // Every splitter is the least possible, so the last cell of each level gets everything.
    let engines = [None, Some(128)].map(|second| {
        Engine::new("blind", &FULL, |tuning| {
            shrunken(1_000, second)(tuning);
            tuning.blind = true;
        })
    });
    let random = random_keys(&mut Rng::with_seed(3), 16_000, 1);
    for keys in [random, vec![9; 16_000], (9..16_000).collect(), (9..16_000).rev().collect()] {
        Case::new(PAIRS, keys).check(&engines);
    }
}

#[test]
fn neighbours_that_tie_among_far_spread_keys_keep_their_order() {
    // Such keys leave no room for the low bits of their indices in the word that `sort.wgsl` ranks.
    let keys = random_keys(&mut Rng::with_seed(4), 20_000, 1).into_iter().flat_map(|key| [key; 2]);
    let case = Case::new(PAIRS, keys.collect());
    case.check(&*DEFAULTS);
    let trusting =
        sabotaged(|_| (), "workgroup/sort.wgsl", "(&shortfall, missing)", "(&shortfall, 0u)");
    assert!(case.run(&trusting) != case.expected);
}
