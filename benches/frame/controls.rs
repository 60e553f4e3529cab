//! What sort points, biases and groups add to a frame of still meshes.

use bevy::prelude::*;
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{eye, headless, orbit, probe::Probe, random_point, report};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    Stock,
    Marked,
    PointsAndBiases,
    /// This many meshes are in groups of two.
    Grouped(usize),
}

fn probe(case: Case, count: usize) -> Probe {
    let mut probe = Probe::new(default(), (case != Case::Stock).then(default));
    let (world, rng) = (probe.world_mut(), &mut Rng::with_seed(7));
    headless::camera(world, 256, eye());
    let glass = StandardMaterial { unlit: true, ..Color::WHITE.with_alpha(0.5).into() };
    let look = (
        Mesh3d(world.add_asset(Rectangle::from_length(0.01))),
        MeshMaterial3d::<StandardMaterial>(world.add_asset(glass)),
    );
    let mut group = None;
    for number in 0..count {
        let mut mesh = world.spawn((look.clone(), Transform::from_translation(random_point(rng))));
        match (case, group.take()) {
            (Case::Stock, _) => {}
            (_, Some(parent)) => {
                _ = mesh.insert((ChildOf(parent), Transform::from_xyz(0.0, 0.01, 0.0)))
            }
            (Case::Grouped(grouped), _) if number < grouped => {
                group = Some(mesh.insert(SortGroup).id())
            }
            (Case::PointsAndBiases, _) => {
                _ = mesh.insert((SortPoint(random_point(rng)), SortBias(rng.f32())))
            }
            _ => _ = mesh.insert(DepthSorted),
        }
    }
    (0..2).for_each(|_| probe.settle());
    probe
}

pub fn run(count: usize) {
    use Case::*;
    let cases = [Stock, Marked, PointsAndBiases, Grouped(count / 100), Grouped(count)];
    let mut probes = cases.map(|case| probe(case, count));
    for (case, measurement) in
        cases.iter().zip(Probe::measure_in_turns(&mut probes, |_, world| orbit(world)))
    {
        report("controls", count, &format!("{case:?}"), &measurement);
    }
}
