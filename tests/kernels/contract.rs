//! The ordering contract, on every engine.

use bevy_gpu_sort::{
    Order, SortSpec,
    gpu::{SortBuffers, tuning::Tuning},
};
use fastrand::Rng;

use crate::{
    case::{Case, Count, KeyType, Options, PAIRS, Values, random_keys},
    engines::{self, DEFAULTS, Engine, FULL},
};

const SPECIAL_KEYS: [u32; 14] = [
    0,
    0x8000_0000, // −0.0 and `i32::MIN`
    0,
    0x7fc0_0001, // NaN
    0xffc0_0002, // −NaN
    0x7f80_0001, // signalling NaN
    0x7f80_0000, // ∞
    0xff80_0000, // −∞
    u32::MAX,
    0x7fff_ffff,
    1,
    0x8000_0001,
    0x3f80_0000, // 1.0
    0xbf80_0000, // −1.0
];

/// The sample sort is not forced on a device that never gets it, as with FXC.
fn every_path() -> impl Iterator<Item = &'static Engine> {
    let has_sample_sort = !Tuning::for_device(&FULL.device).sample.is_empty();
    engines::all().filter(move |engine| has_sample_sort || engine.name.ends_with("radix"))
}

#[test]
fn zeros_tie_and_nans_come_last_in_both_directions() {
    let keys = [f32::NAN, 0.0, -0.0, 0.0, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    for (order, indices) in
        [(Order::Ascending, [6, 1, 2, 3, 5, 0, 4]), (Order::Descending, [5, 1, 2, 3, 6, 0, 4])]
    {
        let options = Options { key: KeyType::F32, values: Values::Indices, order, ..PAIRS };
        let case = Case::new(options, keys.map(f32::to_bits).to_vec());
        assert_eq!(case.expected.values, indices);
        case.check(&*DEFAULTS);
    }
}

#[test]
fn special_keys_come_back_bit_for_bit_on_every_path() {
    let mut rng = Rng::with_seed(1);
    for key in [KeyType::U32, KeyType::I32, KeyType::F32] {
        for order in [Order::Ascending, Order::Descending] {
            let keys = (0..9_000).map(|_| rng.choice(SPECIAL_KEYS).unwrap()).collect();
            Case::new(Options { key, order, ..PAIRS }, keys).check(every_path());
        }
    }
}

fn random_case(rng: &mut Rng, capacity: u32) -> Case {
    let start = rng.u32(0..32);
    let count = rng.u32(..=capacity) >> rng.choice([0, 0, 3, 7]).unwrap();
    let options = Options {
        key: rng.choice([KeyType::U32, KeyType::I32, KeyType::F32]).unwrap(),
        values: rng.choice([Values::None, Values::Given, Values::Indices]).unwrap(),
        order: rng.choice([Order::Ascending, Order::Descending]).unwrap(),
        bits: if rng.bool() { 0..32 } else { start..rng.u32(start + 1..=32) },
        count: rng.choice([Count::All, Count::Cpu(count), Count::Gpu(count)]).unwrap(),
    };
    let rarity = rng.choice([1, 1, 2, 3, 5, 8]).unwrap();
    Case::new(options, random_keys(rng, capacity, rarity))
}

#[test]
fn random_sorts_equal_the_standard_stable_sort() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..40 {
        for capacities in [0..=256, 9_000..=16_000] {
            let capacity = rng.u32(capacities);
            random_case(&mut rng, capacity).check(every_path());
        }
    }
}

#[test]
#[ignore = "minutes on a real GPU, and far longer without one"]
fn ten_thousand_random_sorts_of_any_size() {
    std::thread::scope(|scope| {
        for seed in 0..16 {
            scope.spawn(move || {
                let mut rng = Rng::with_seed(100 + seed);
                for _ in 0..625 {
                    let capacity = (rng.f32().powi(2) * 13.5 + 9.0).exp2() as u32;
                    let case = random_case(&mut rng, capacity);
                    case.check(&DEFAULTS[rng.usize(..2)..][..1]);
                }
            });
        }
    });
}

#[test]
fn counts_at_every_tile_edge_leave_the_tail_untouched() {
    let mut rng = Rng::with_seed(3);
    let keys = random_keys(&mut rng, 12_000, 2);
    // All tiles are multiples of 256.
    let edges = (0..=30).flat_map(|tiles| [256 * tiles, 256 * tiles + 1, 256 * tiles + 255]);
    for edge in edges {
        let count = if rng.bool() { Count::Cpu(edge) } else { Count::Gpu(edge) };
        Case::new(Options { count, ..PAIRS }, keys.clone()).check(every_path());
    }
}

#[test]
fn large_and_small_capacities_at_each_change_of_plan() {
    let mut rng = Rng::with_seed(4);
    for engine in &*DEFAULTS {
        let tuning = Tuning::for_device(&engine.gpu.device);
        let small = tuning.small.iter().map(|shape| shape.tile());
        let large = tuning.sample.iter().map(|row| row.up_to).filter(|&edge| edge <= 1 << 20);
        for capacity in small.chain(large).flat_map(|edge| [edge, edge + 1]).chain([0, 1, 2]) {
            Case::new(PAIRS, random_keys(&mut rng, capacity, 1)).check([engine]);
        }
    }
}

#[test]
fn a_gpu_count_past_the_capacity_is_clamped() {
    let mut rng = Rng::with_seed(5);
    for (capacity, count) in [(100, 101), (10_000, 10_001), (10_000, u32::MAX)] {
        let options = Options { count: Count::Gpu(count), ..PAIRS };
        Case::new(options, random_keys(&mut rng, capacity, 1)).check(every_path());
    }
}

#[test]
fn patterned_keys_sort_on_every_path() {
    let patterns: [fn(u32) -> u32; 8] = [
        |_| 7,
        |index| index % 2 * 1000,
        |index| index,
        |index| !index,
        |index| index % 256,
        |index| if index == 77 { u32::MAX } else { 5000 + index % 999 },
        |index| 1 << (index % 32),
        |index| index.reverse_bits() >> (index % 31),
    ];
    for pattern in patterns {
        for length in [250, 1_700, 15_000] {
            Case::new(PAIRS, (0..length).map(pattern).collect()).check(every_path());
        }
    }
}

#[test]
fn large_tied_input_sorts_alike_every_time() {
    let engine = &DEFAULTS[0];
    let case = Case::new(PAIRS, random_keys(&mut Rng::with_seed(6), 1_000_000, 4));
    // Repeats look for races, which a software driver hardly has and is slow to look for.
    let is_software = engine.gpu.device.adapter_info().device_type == wgpu::DeviceType::Cpu;
    for _ in 0..if is_software { 3 } else { 100 } {
        case.assert_right(engine.name, &case.run(engine));
    }
}

#[test]
fn large_input_past_65535_workgroups_of_256() {
    let options = Options { values: Values::Indices, ..PAIRS };
    let case = Case::new(options, random_keys(&mut Rng::with_seed(7), (1 << 24) + 5, 1));
    for engine in &*DEFAULTS {
        case.assert_right(engine.name, &case.run(engine));
    }
}

#[test]
fn two_sorts_with_different_counts_in_one_pass_are_both_right() {
    let mut rng = Rng::with_seed(8);
    for engine in every_path() {
        let counts = [11_000, 7_001];
        let cases = counts.map(|count| {
            Case::new(
                Options { count: Count::Cpu(count), ..PAIRS },
                random_keys(&mut rng, 12_000, 1),
            )
        });
        let prepared = cases.each_ref().map(|case| case.prepare(engine));
        engine.gpu.run(|encoder| {
            let pass = &mut encoder.begin_compute_pass(&Default::default());
            for ((sort, _), count) in prepared.iter().zip(counts) {
                sort.record_first(pass, count).unwrap();
                // A later, shorter recording of the same sort must not shorten the first.
                sort.record_first(pass, 10).unwrap();
            }
        });
        for (case, (_, buffers)) in cases.iter().zip(prepared) {
            let [keys, values] = buffers.map(|buffer| engine.gpu.download(&buffer));
            case.assert_right(engine.name, &crate::case::Data { keys, values });
        }
    }
}

#[test]
fn buffers_larger_than_the_capacity_keep_their_tail() {
    let Engine { gpu, sorter, .. } = Engine::new("full", &FULL, |_| ());
    let keys = gpu.upload(&[3u32, 2, 1, 0]);
    let sort = sorter.prepare(&SortSpec::keys::<u32>(3), SortBuffers::new(&keys)).unwrap();
    gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
    assert_eq!(gpu.download::<u32>(&keys), [1, 2, 3, 0]);
}
