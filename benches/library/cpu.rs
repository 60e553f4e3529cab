//! The CPU engine, on pairs with several kinds of keys.

use std::{cmp::Ordering, time::Instant};

use bevy_gpu_sort::{SortKey, SortSpec, cpu};
use fastrand::Rng;

use crate::{report, timer::median};

fn time(sort: impl FnOnce()) -> f64 {
    let start = Instant::now();
    sort();
    start.elapsed().as_secs_f64() * 1e6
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
        let ours = time(|| cpu::sort_by_key(&spec, &mut keys, &mut values).unwrap());
        let mut copy = pairs.clone();
        let radsort = time(|| radsort::sort_by_key(&mut copy, |pair| pair.0));
        let standard = time(|| pairs.sort_by(|a, b| order(&a.0, &b.0)));
        assert!(keys.into_iter().zip(values).eq(pairs), "wrong order");
        [ours, radsort, standard]
    };
    let turns: Vec<_> = (0..((1 << 22) / count).clamp(3, 31)).map(turn).collect();
    let medians = (0..3).map(|sorter| median(turns.iter().map(|turn| turn[sorter]).collect()));
    report(job, count, ["ours", "radsort", "std"].into_iter().zip(medians));
}

pub fn run(count: usize) {
    compare("cpu-uniform", count, |rng| rng.u32(..), Ord::cmp);
    // A few clusters, each far deeper than the one before.
    let depth = |rng: &mut Rng| 3f32.powi(rng.i32(0..6)) + rng.f32() * rng.f32();
    compare("cpu-depth", count, depth, f32::total_cmp);
    compare("cpu-64-bit", count, |rng| rng.u64(..), Ord::cmp);
    compare("cpu-1000-values", count, |rng| rng.u32(..1_000), Ord::cmp);
}
