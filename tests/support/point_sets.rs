//! Points and queries that are hard on a hash grid with cells of side 1.

use fastrand::Rng;

pub type Point = [f32; 3];

pub struct PointSet {
    pub name: &'static str,
    pub points: Vec<Point>,
    /// Centres and radii.
    pub queries: Vec<(Point, f32)>,
}

/// Coordinates are multiples of 1/8, so distances that matter are exact however a device rounds.
fn cloud(rng: &mut Rng, count: usize, middle: f32, eighths: i32) -> Vec<Point> {
    (0..count)
        .map(|_| [(); 3].map(|()| middle + rng.i32(-eighths..=eighths) as f32 / 8.0))
        .collect()
}

pub fn all() -> Vec<PointSet> {
    let rng = &mut Rng::with_seed(1);
    let broken = [[f32::NAN, 0.0, 0.0], [f32::INFINITY; 3], [0.0, f32::NEG_INFINITY, 0.0]];
    let far = [1e6, -3e9, 1e18].map(|middle| cloud(rng, 200, middle, 16)).concat();
    let sets = [
        ("across zero", vec![[-0.3, 0.0, 0.0]]),
        ("even", cloud(rng, 6_000, 0.0, 70)),
        (
            "on borders",
            cloud(rng, 3_000, 0.0, 8).iter().map(|point| point.map(|x| x * 8.0)).collect(),
        ),
        ("more cells than buckets", cloud(rng, 120, 0.0, 24)),
        ("one cell", cloud(rng, 5_000, -7.5, 3)),
        ("far out", far),
        ("not finite", [&broken[..], &cloud(rng, 300, 0.0, 20), &broken].concat()),
    ];
    let radii = [0.0, 0.5, 1.0, 1.0, 1.5, 2.0, 4.25, 1e30, f32::INFINITY, -1.0, f32::NAN];
    let with_queries = |(name, points): (_, Vec<Point>)| {
        let mut queries = vec![([0.2, 0.0, 0.0], 0.6)];
        queries.extend(
            radii.repeat(8).into_iter().map(|radius| (*rng.choice(&points).unwrap(), radius)),
        );
        PointSet { name, points, queries }
    };
    sets.into_iter().map(with_queries).collect()
}

/// Along the axes whose weight is 1. `None` unless both are finite.
pub fn distance_squared(a: Point, b: Point, weights: Point) -> Option<f32> {
    let is_finite = a.iter().chain(&b).all(|coordinate| coordinate.is_finite());
    is_finite.then(|| {
        (0..3).map(|axis| (a[axis] * weights[axis] - b[axis] * weights[axis]).powi(2)).sum()
    })
}

/// By brute force.
pub fn within(points: &[Point], center: Point, radius: f32, weights: Point) -> Vec<u32> {
    let is_near = |point| {
        distance_squared(point, center, weights)
            .is_some_and(|square| radius >= 0.0 && square <= radius * radius)
    };
    (0..points.len() as u32).filter(|&index| is_near(points[index as usize])).collect()
}
