//! The same triangles unsorted, sorted, and with Bevy's order-independent transparency.
//!
//! Here `bytes` is all that the device has allocated beyond what it has in the stock app.

use bevy::{
    core_pipeline::oit::OrderIndependentTransparencySettings,
    mesh::{Indices, PrimitiveTopology},
    pbr::{ExtendedMaterial, MaterialExtension},
    prelude::*,
};
use bevy_gpu_sort::{GpuSortDiagnostics as Counts, prelude::*};
use fastrand::Rng;

use crate::{headless, orbit, probe::Probe, random_point, report};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Stock,
    Sorted,
    Oit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Look {
    Standard,
    /// Each mesh is sorted within itself.
    Extended,
}

#[derive(Asset, bevy::render::render_resource::AsBindGroup, Clone, TypePath)]
struct Plain {}

impl MaterialExtension for Plain {}

type Extended = ExtendedMaterial<StandardMaterial, Plain>;

/// Squares so small that a million triangles fit in the default buffer of Bevy's OIT.
fn specks(triangles: usize, spread: f32, rng: &mut Rng) -> Mesh {
    let corners = [Vec2::ZERO, Vec2::X, Vec2::ONE, Vec2::Y];
    let square = |_| {
        let origin = spread * random_point(rng);
        corners.map(|corner| origin + 0.008 * corner.extend(0.0))
    };
    let positions = Vec::from_iter((0..triangles / 2).flat_map(square));
    let firsts = (0..positions.len() as u32).step_by(4);
    let indices = firsts.flat_map(|first| [0, 1, 2, 0, 2, 3].map(|corner| first + corner));
    Mesh::new(PrimitiveTopology::TriangleList, default())
        .with_inserted_indices(Indices::U32(indices.collect()))
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, vec![Vec3::Z; positions.len()])
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, corners.repeat(triangles / 2))
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, positions)
}

/// A new app each time, since an old one would keep its buffers.
fn probe(mode: Mode, look: Look, meshes: &[Mesh], places: &[Vec3]) -> Probe {
    let mut app = headless::app(default(), false);
    if look == Look::Extended {
        app.add_plugins(MaterialPlugin::<Extended>::default());
    }
    let mut probe = Probe::of(app, (mode == Mode::Sorted).then(default));
    let world = probe.world_mut();
    let camera = headless::camera(world, 256, crate::eye());
    if mode == Mode::Oit {
        world.entity_mut(camera).insert(OrderIndependentTransparencySettings::default());
    }

    let base =
        StandardMaterial { unlit: true, cull_mode: None, ..Color::WHITE.with_alpha(0.5).into() };
    let extended = (look == Look::Extended)
        .then(|| world.add_asset::<Extended>(Extended { base: base.clone(), extension: Plain {} }));
    let standard = world.add_asset::<StandardMaterial>(base);
    let meshes = Vec::from_iter(meshes.iter().map(|mesh| Mesh3d(world.add_asset(mesh.clone()))));
    for (&place, mesh) in places.iter().zip(meshes.iter().cycle()) {
        let mut entity = world.spawn((mesh.clone(), Transform::from_translation(place)));
        match &extended {
            Some(extended) => entity.insert(MeshMaterial3d(extended.clone())),
            None => entity.insert(MeshMaterial3d(standard.clone())),
        };
        if mode == Mode::Sorted {
            entity.insert(SortTriangles);
        }
    }
    (0..3).for_each(|_| probe.settle());
    probe
}

/// Without wgpu's own buffers, which validate indirect draws in debug builds.
fn allocated(probe: &Probe) -> Option<u64> {
    let all = headless::gpu(probe.world()).device.generate_allocator_report()?.allocations;
    Some(all.iter().filter(|it| !it.name.starts_with("(wgpu internal)")).map(|it| it.size).sum())
}

pub fn run(most: usize) {
    let rng = &mut Rng::with_seed(3);
    let many = most.div_ceil(1_000);
    for (scene, each, entities, distinct) in [
        ("triangles-ten-meshes", 1_000, 10, 10),
        ("triangles-one-mesh", 1_000 * many, 1, 1),
        ("triangles-instances", 1_000, many, 1),
        ("triangles-distinct", 1_000, many, many),
    ] {
        let spread = if entities == 1 { 1.0 } else { 0.2 };
        let meshes = Vec::from_iter((0..distinct).map(|_| specks(each, spread, rng)));
        let places = Vec::from_iter((0..entities).map(|_| (1.0 - spread) * random_point(rng)));
        for look in [Look::Standard, Look::Extended] {
            let modes = [Mode::Stock, Mode::Sorted, Mode::Oit];
            let mut probes = modes.map(|mode| probe(mode, look, &meshes, &places));
            let measurements = Probe::measure_in_turns(&mut probes, |_, world| orbit(world));
            for ((mode, probe), mut measurement) in modes.iter().zip(&probes).zip(measurements) {
                let both = allocated(probe).zip(allocated(&probes[0]));
                measurement.bytes = both.map(|(own, stock)| own.saturating_sub(stock));
                report(scene, each * entities, &format!("{look:?} {mode:?}"), &measurement);
            }
            for (path, expected) in [
                (Counts::TRIANGLES, each * entities),
                (Counts::PAST_TRIANGLE_BUDGET, 0),
                (Counts::MESHES_WITHOUT_GPU, 0),
                (Counts::MESHES_SORTED_WITHIN, if look == Look::Extended { entities } else { 0 }),
            ] {
                assert_eq!(probes[1].count(path.clone()), expected, "{path}");
            }
        }
    }
}
