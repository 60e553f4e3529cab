//! The keys to sort. Every frame of a workload differs, unless its point is that they cannot.

use std::path::Path;

use fastrand::Rng;

use crate::hard_keys;

/// Depths from an orbiting camera make consecutive frames alike ("warm"); the rest are unrelated.
pub const NAMES: &str = "depth,uniform,cuts,low-entropy,sorted,reversed,equal,two-values,outlier";
/// These need a file of points.
pub const POINT_NAMES: &str = "points-side,points-above";

type Point = [f32; 3];

pub struct Workload {
    /// Whether the keys are `f32`. They are never negative, so peers can sort them as `u32`.
    pub floats: bool,
    pub frames: Vec<Vec<u32>>,
}

pub fn read_points(path: &Path) -> Vec<Point> {
    bytemuck::pod_collect_to_vec(&std::fs::read(path).expect("the file of points"))
}

impl Workload {
    pub fn new(name: &str, count: usize, frames: usize, points: &[Point]) -> Self {
        let scene =
            if name == "depth" { clusters(&mut Rng::with_seed(0), count) } else { Vec::new() };
        let frame = |frame: usize| -> Vec<u32> {
            let rng = &mut Rng::with_seed(frame as u64 + 1);
            let (sin, cos) = (frame as f32).to_radians().sin_cos();
            let mut random = || rng.u32(..);
            let mut keys: Vec<u32> = match name {
                "depth" => depths(&scene, [sin, 0.0, cos]),
                "points-side" => depths(points, [sin, 0.0, cos]),
                "points-above" => depths(points, [0.0, cos, sin]),
                "cuts" | "outlier" => depths(&clusters(rng, count), [0.0, 0.0, 1.0]),
                "uniform" | "sorted" | "reversed" => (0..count).map(|_| random()).collect(),
                "low-entropy" => {
                    (0..count).map(|_| (0..5).fold(!0, |key, _| key & random())).collect()
                }
                "equal" => vec![random(); count],
                "two-values" => (0..count).map(|_| random() & 0x0100_0000).collect(),
                _ => hard_keys::generate(name, count, rng).unwrap_or_else(|| {
                    panic!(
                        "no keys are called `{name}`; choose from {NAMES},{},{POINT_NAMES}",
                        hard_keys::NAMES
                    )
                }),
            };
            match name {
                "sorted" => radsort::sort(&mut keys),
                "reversed" => radsort::sort_by_key(&mut keys, |key| !key),
                "outlier" => keys[count / 3] = 1e30f32.to_bits(),
                _ => {}
            }
            keys
        };
        Self {
            floats: matches!(name, "depth" | "cuts" | "outlier" | "points-side" | "points-above"),
            frames: crate::in_parallel(0..frames, frame),
        }
    }
}

/// Puffs of very different sizes, within a few units of the origin.
fn clusters(rng: &mut Rng, count: usize) -> Vec<Point> {
    let puffs: Vec<(Point, f32)> = (0..24)
        .map(|_| ([(); 3].map(|_| rng.f32() * 4.0 - 2.0), 0.5f32.powf(rng.f32() * 6.0) / 2.0))
        .collect();
    let point = |_| {
        let (centre, radius) = puffs[rng.usize(..puffs.len())];
        centre.map(|axis| axis + radius * (rng.f32() + rng.f32() + rng.f32() - 1.5))
    };
    (0..count).map(point).collect()
}

/// The depths seen from 5 units away, looking along `forward`.
fn depths(points: &[Point], forward: Point) -> Vec<u32> {
    let depth = |point: &Point| 5.0 + (0..3).map(|axis| point[axis] * forward[axis]).sum::<f32>();
    points.iter().map(|point| depth(point).abs().to_bits()).collect()
}
