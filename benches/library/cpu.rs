//! The CPU engine, on uniformly random 32-bit pairs.

use std::time::Instant;

use bevy_gpu_sort::{SortSpec, cpu};

use crate::{report, timer::median};

fn time<T: Clone>(input: &T, sort: impl Fn(&mut T)) -> (f64, T) {
    let mut data = input.clone();
    let once = |_| {
        data.clone_from(input);
        let start = Instant::now();
        sort(&mut data);
        start.elapsed().as_secs_f64() * 1e6
    };
    (median((0..5).map(once).collect()), data)
}

pub fn run(count: usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    let pairs: Vec<_> = (0..count as u32).map(|value| (rng.u32(..), value)).collect();
    let (spec, apart): (_, (Vec<_>, Vec<_>)) =
        (SortSpec::pairs::<u32>(count as u32), pairs.iter().copied().unzip());
    let (ours, sorted) =
        time(&apart, |(keys, values)| cpu::sort_by_key(&spec, keys, values).unwrap());
    let (standard, expected) = time(&pairs, |pairs| pairs.sort_by_key(|pair| pair.0));
    let (radsort, _) = time(&pairs, |pairs| radsort::sort_by_key(pairs, |pair| pair.0));
    assert!(sorted == expected.into_iter().unzip(), "wrong order");
    report("cpu", count, [("ours", ours), ("std", standard), ("radsort", radsort)]);
}
