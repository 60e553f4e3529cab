//! Which path a sort takes, what it costs, and that each fallback works.

mod hard_input;
#[path = "../support/hard_keys.rs"]
mod hard_keys;

use bevy_gpu_sort::{SortSpec, gpu::tuning::Tuning};
use fastrand::Rng;

use crate::{
    case::{Case, Options, PAIRS, random_keys},
    engines::{BASELINE, DEFAULTS, Engine, FORCED, FULL},
};

/// An engine in which `statement` does `instead`. If that spoils a result, the statement ran.
fn sabotaged(
    retune: impl FnOnce(&mut Tuning),
    file: &str,
    statement: &str,
    instead: &str,
) -> Engine {
    Engine::edited("sabotaged", &FULL, retune, |path, source| {
        if path != file {
            return source.to_owned();
        }
        assert!(source.contains(statement));
        source.replace(statement, instead)
    })
}

#[test]
fn an_input_that_fits_one_workgroup_takes_one_dispatch() {
    for engine in &*DEFAULTS {
        for capacity in [1_700, 100_000] {
            let (sort, _) = Case::new(PAIRS, vec![0; capacity]).prepare(engine);
            assert_eq!(sort.kernels(1_700), ["kernels/small.wgsl"]);
        }
    }
}

#[test]
fn a_bit_range_skips_radix_passes() {
    for (bits, passes) in [(0..32, 4), (4..24, 3), (16..32, 2), (3..4, 1)] {
        let case =
            Case::new(Options { bits, ..PAIRS }, random_keys(&mut Rng::with_seed(1), 20_000, 1));
        assert_eq!(case.prepare(&FORCED[0]).0.kernels(20_000).len(), 3 * passes);
        case.check(&FORCED[..2]);
    }
}

#[test]
fn scratch_stays_within_its_stated_bounds() {
    const CONSTANT: u64 = 64 << 10;
    for gpu in [&*FULL, &*BASELINE] {
        let default = Engine::new("default", gpu, |_| ());
        let radix = Engine::new("radix", gpu, |tuning| tuning.sample.clear());
        for capacity in (10..=24).flat_map(|log| [1 << log, (1 << log) + 1]) {
            for (spec, bytes_each) in
                [(SortSpec::keys::<u32>(capacity), 4), (SortSpec::pairs::<u32>(capacity), 8)]
            {
                let input = u64::from(capacity) * bytes_each;
                assert!(radix.sorter.scratch_size(&spec).unwrap() <= input + input / 10 + CONSTANT);
                assert!(
                    default.sorter.scratch_size(&spec).unwrap()
                        <= 24 * u64::from(capacity) + CONSTANT
                );
            }
        }
    }
}

#[test]
fn crowded_bins_are_split_and_others_are_not() {
    let spoiled_split = sabotaged(
        |_| (),
        "workgroup/sort.wgsl",
        "((fractions[item] >> 1u)",
        "((~fractions[item] >> 1u)",
    );
    let mut keys: Vec<u32> = (0..1_000).rev().collect();
    Case::new(PAIRS, keys.clone()).check([&spoiled_split]);

    keys[500] = u32::MAX;
    let with_outlier = Case::new(PAIRS, keys);
    with_outlier.check(&*DEFAULTS);
    assert!(with_outlier.run(&spoiled_split) != with_outlier.expected);
}

#[test]
fn no_kernel_uses_a_subgroup_reduction() {
    // They are miscompiled on a driver that most test runs never see: `scan.wgsl` says which.
    Engine::edited(
        "inspected",
        &BASELINE,
        |_| (),
        |path, source| {
            for operation in ["Add", "Mul", "Min", "Max", "And", "Or", "Xor"] {
                assert!(!source.contains(&format!("subgroup{operation}(")), "{path}");
            }
            source.to_owned()
        },
    );
}
