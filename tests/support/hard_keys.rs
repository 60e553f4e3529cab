//! Keys that are hard on a sort which cuts its input by a sample. The crafted ones are zero wherever
//! it looks, in the first run with a seed of 0.

use fastrand::Rng;

pub const NAMES: &str = "ties,half-zero,far-outliers,sawtooth,powers,runs,tied-runs,nested,crafted,crafted-powers,crafted-runs";

pub fn generate(name: &str, count: usize, rng: &mut Rng) -> Option<Vec<u32>> {
    let key: fn(u32, &mut Rng) -> u32 = match name {
        "ties" => |_, rng| rng.u32(..300) * 0x0001_0001,
        "half-zero" => |_, rng| if rng.bool() { 0 } else { (4.0 + rng.f32()).to_bits() },
        "far-outliers" => {
            |_, rng| if rng.u32(..500) == 0 { rng.u32(..) } else { rng.u32(..50_000) }
        }
        "sawtooth" => |index, _| index % 4_096,
        "crafted" => |_, rng| rng.u32(..),
        // Clumps within clumps, at every scale.
        "powers" | "crafted-powers" => |_, rng| rng.u32(..) >> rng.u32(..32),
        // Each run is a crowded bin that only the last bits of its indices can split.
        "runs" | "crafted-runs" => |index, _| Rng::with_seed(u64::from(index / 33)).u32(..),
        // The neighbours that are sampled together all tie, which leaves a quarter of the sample.
        "tied-runs" => |index, _| Rng::with_seed(u64::from(index / 4)).u32(..400) * 0x0001_0001,
        // A few members of each run lie ever further from the rest, so that a split removes only one.
        "nested" => |index, _| {
            let (run, member) = (index / 40, index % 40);
            let (index_bit, key_bit) = match member {
                0..4 => (1 << (5 * member), 0),
                4..7 => (0, 1 << (5 * (member - 4))),
                _ => (0, 0),
            };
            Rng::with_seed(u64::from(run ^ index_bit)).u32(..) ^ key_bit
        },
        _ => return None,
    };
    let mut keys: Vec<_> = (0..count as u32).map(|index| key(index, rng)).collect();
    if name.starts_with("crafted") {
        sampled_places(count as u32).for_each(|place| keys[place as usize] = 0);
    }
    Some(keys)
}

/// The places that `picks.wgsl` samples with a seed of 0, for each size of sample that a tuning is likely to ask for.
fn sampled_places(count: u32) -> impl Iterator<Item = u32> {
    let scramble = |value: u32| {
        let once = (value + 1).wrapping_mul(0x9e37_79b1);
        (once ^ (once >> 15)).wrapping_mul(0x85eb_ca6b)
    };
    let sizes = (5..=13).flat_map(|power| [1 << power, 3 << (power - 1)]);
    sizes.filter(move |&size| size <= count / 16).flat_map(move |size| {
        // A long segment's samples are single keys, and those of a whole input clumps of four.
        [1, 4].into_iter().flat_map(move |clump| {
            let stride = (count / clump).div_ceil(size / clump);
            let jitter = move |index| ((scramble(index) >> 16) * stride.min(0xffff)) >> 16;
            let starts = (0..count / clump / stride)
                .map(move |index| (index * stride + jitter(index)) * clump);
            starts.flat_map(move |start| start..start + clump)
        })
    })
}
