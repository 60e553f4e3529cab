//! The CPU engine, on pairs with several kinds of keys.

use std::{cmp::Ordering, time::Instant};

use bevy_gpu_sort::{SortKey, SortSpec, cpu};
use fastrand::Rng;

use crate::{report, timer::median};

/// The microseconds that `run` takes, and its result.
pub fn time<T>(run: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = run();
    (start.elapsed().as_secs_f64() * 1e6, result)
}

/// The sorters take turns, since a machine's speed drifts, and each turn has new keys.
fn compare<K: SortKey + radsort::Key + PartialEq>(
    job: &str,
    count: usize,
    key: impl Fn(&mut Rng) -> K,
    order: impl Fn(&K, &K) -> Ordering,
) {
    let (rng, spec) = (&mut Rng::with_seed(1), SortSpec::pairs::<K>(count as u32));
    let turn = |_| {
        let mut pairs: Vec<_> = (0..count as u32).map(|value| (key(rng), value)).collect();
        let (mut keys, mut values): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let (ours, ()) = time(|| cpu::sort_by_key(&spec, &mut keys, &mut values).unwrap());
        let mut copy = pairs.clone();
        let (radsort, ()) = time(|| radsort::sort_by_key(&mut copy, |pair| pair.0));
        let (standard, ()) = time(|| pairs.sort_by(|a, b| order(&a.0, &b.0)));
        assert!(keys.into_iter().zip(values).eq(pairs), "wrong order");
        [ours, radsort, standard]
    };
    let turns: Vec<_> = (0..((1 << 22) / count).clamp(3, 31)).map(turn).collect();
    let medians = (0..3).map(|sorter| median(turns.iter().map(|turn| turn[sorter]).collect()));
    report(job, count, ["ours", "radsort", "std"].into_iter().zip(medians));
}

/// Segments of 256 and a closure, beside what they would be with the standard library.
fn other_calls(count: usize) {
    let mut rng = Rng::with_seed(1);
    let offsets: Vec<_> = (0..=count as u32).step_by(256).collect();
    let spec = SortSpec::pairs::<u32>(count as u32).segments(offsets.len() as u32 - 1);
    for (job, run) in [("cpu-segments-256", 256), ("cpu-closure", count)] {
        let turn = |_| {
            let mut pairs: Vec<_> = (0..count as u32).map(|value| (rng.u32(..), value)).collect();
            let (mut keys, mut values): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let (ours, sorted) = time(|| match job {
                "cpu-closure" => cpu::sort_by(&mut keys, &mut values, |a, b| a < b),
                _ => cpu::sort_segments(&spec, &mut keys, &mut values, &offsets),
            });
            let (standard, ()) =
                time(|| pairs.chunks_mut(run).for_each(|run| run.sort_by_key(|pair| pair.0)));
            assert!(sorted.is_ok() && keys.into_iter().zip(values).eq(pairs), "wrong order");
            (ours, standard)
        };
        let (ours, standard) = (0..3).map(turn).unzip();
        report(job, count, [("ours", median(ours)), ("std", median(standard))]);
    }
}

pub fn run(count: usize) {
    other_calls(count);
    compare("cpu-uniform", count, |rng| rng.u32(..), Ord::cmp);
    // A few clusters, each far deeper than the one before.
    let depth = |rng: &mut Rng| 3f32.powi(rng.i32(0..6)) + rng.f32() * rng.f32();
    compare("cpu-depth", count, depth, f32::total_cmp);
    compare("cpu-64-bit", count, |rng| rng.u64(..), Ord::cmp);
    compare("cpu-1000-values", count, |rng| rng.u32(..1_000), Ord::cmp);
}
