//! Neighbour queries from WGSL, against brute force.

use bevy_gpu_sort::{
    CellSize, GridAxes, SortError,
    gpu::{Grid, GridBuffers, GridSpec},
};

use crate::{
    engines::{DEFAULTS, Engine},
    point_sets::{self, Point, within},
    user_shader::UserShader,
};

/// Counts how often each query finds each point.
const TALLY: &str = "
    #import bevy_gpu_sort::api::grid::{neighbours_begin, neighbours_next}
    @group(0) @binding(0) var<storage, read_write> queries: array<vec4<f32>>;
    @group(0) @binding(1) var<storage, read_write> tallies: array<u32>;

    @compute @workgroup_size(1)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {
        let first = id.x * (arrayLength(&tallies) / arrayLength(&queries));
        var query = neighbours_begin(queries[id.x].xyz, queries[id.x].w);
        while neighbours_next(&query) { tallies[first + query.index] += 1u; }
    }";

fn search(engine: &Engine, grid: &Grid, points: usize, queries: &[(Point, f32)]) -> Vec<Vec<u32>> {
    let gpu = &engine.gpu;
    let packed: Vec<_> = queries.iter().map(|&([x, y, z], radius)| [x, y, z, radius]).collect();
    let tallies = gpu.upload(&vec![0u32; points * queries.len()]);
    let shader = UserShader::new(gpu, TALLY, &[], &[&gpu.upload(&packed), &tallies], Some(grid));
    gpu.run(|encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        // Twice, as substeps do.
        grid.record(&mut pass);
        grid.record(&mut pass);
        shader.record(&mut pass, queries.len() as u32);
    });
    let found = |tally: &[u32]| {
        (0..).zip(tally).flat_map(|(index, &times)| vec![index; times as usize]).collect()
    };
    gpu.download::<u32>(&tallies).chunks(points).map(found).collect()
}

fn spec(points: &[Point], side: f32) -> GridSpec {
    GridSpec::new::<Point>(points.len() as u32, CellSize::new(side).unwrap())
}

#[test]
fn every_query_equals_brute_force() {
    for set in point_sets::all() {
        let cases = [
            (0, GridAxes::Xyz, [1.0; 3]),
            (1, GridAxes::Xyz, [1.0; 3]),
            (0, GridAxes::Xz, [1.0, 0.0, 1.0]),
        ];
        for (engine, axes, weights) in cases {
            let engine = &DEFAULTS[engine];
            let elements = engine.gpu.upload(&set.points);
            let spec = GridSpec { axes, ..spec(&set.points, 1.0) };
            let grid = engine.sorter.prepare_grid(&spec, GridBuffers::new(&elements)).unwrap();
            let results = search(engine, &grid, set.points.len(), &set.queries);
            for (found, &(center, radius)) in results.iter().zip(&set.queries) {
                let expected = within(&set.points, center, radius, weights);
                assert!(
                    *found == expected,
                    "{}, {}, {axes:?}: {radius} around {center:?}",
                    engine.name,
                    set.name
                );
            }
        }
    }
}

/// Coordinates of any precision, in elements that the build reads 16 bytes at a time.
#[test]
fn rounding_loses_no_neighbour_at_any_cell_size_or_place() {
    let (engine, rng) = (&DEFAULTS[0], &mut fastrand::Rng::with_seed(2));
    for (side, middle, axes, weights) in [
        (1.0, 0.0, GridAxes::Xyz, [1.0; 3]),
        (0.37, -900.0, GridAxes::Xyz, [1.0; 3]),
        (7.3, 40.0, GridAxes::Xyz, [1.0; 3]),
        (0.9, 3e5, GridAxes::Xyz, [1.0; 3]),
        (0.11, 5.0, GridAxes::Xy, [1.0, 1.0, 0.0]),
    ] {
        let mut random = || [(); 3].map(|()| middle + 8.0 * rng.f32());
        let points: Vec<_> = (0..6_000).map(|_| random()).collect();
        let queries: Vec<_> = (0..150).map(|step| (random(), step as f32 / 100.0)).collect();
        let elements =
            Vec::from_iter(points.iter().map(|&[x, y, z]| [9.0, 9.0, 9.0, 9.0, x, y, z, 9.0]));
        let spec =
            GridSpec { axes, stride: 32, position: 16, gathers: true, ..spec(&points, side) };
        let grid = engine
            .sorter
            .prepare_grid(&spec, GridBuffers::new(&engine.gpu.upload(&elements)))
            .unwrap();
        for (found, &(center, radius)) in
            search(engine, &grid, 6_000, &queries).iter().zip(&queries)
        {
            let [least, most] =
                [0.999_99, 1.000_01].map(|by| within(&points, center, by * radius, weights));
            let is_among =
                |some: &[u32], all: &[u32]| some.iter().all(|it| all.binary_search(it).is_ok());
            assert!(found.is_sorted_by(|a, b| a < b), "one was found twice");
            assert!(
                is_among(&least, found) && is_among(found, &most),
                "{side}: {radius} around {center:?}"
            );
        }
        let by_bits = |mut elements: Vec<[u32; 8]>| {
            elements.sort();
            elements
        };
        assert!(
            by_bits(engine.gpu.download(grid.gathered().unwrap()))
                == by_bits(bytemuck::cast_vec(elements))
        );
    }
}

#[test]
fn a_query_goes_on_after_another_within_it() {
    let shader = "
        #import bevy_gpu_sort::api::grid::{neighbours_begin, neighbours_next}
        @group(0) @binding(0) var<storage, read_write> tallies: array<u32>;

        @compute @workgroup_size(1)
        fn main() {
            var outer = neighbours_begin(vec3(100.0, 0.0, 0.0), 40.5);
            while neighbours_next(&outer) {
                var inner = neighbours_begin(outer.position, 1.5);
                while neighbours_next(&inner) { tallies[outer.index] += inner.index; }
            }
        }";
    let Engine { gpu, sorter, .. } = &DEFAULTS[1];
    let points: Vec<_> = (0..200).map(|x| [x as f32, 0.0, 0.0]).collect();
    let (elements, tallies) = (gpu.upload(&points), gpu.upload(&[0u32; 200]));
    let grid = sorter.prepare_grid(&spec(&points, 30.0), GridBuffers::new(&elements)).unwrap();
    let shader = UserShader::new(gpu, shader, &[], &[&tallies], Some(&grid));
    gpu.run(|encoder| {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        grid.record(&mut pass);
        shader.record(&mut pass, 1);
    });
    let expected = (0..200).map(|x| if (60..=140).contains(&x) { 3 * x } else { 0 });
    assert_eq!(gpu.download::<u32>(&tallies), Vec::from_iter(expected));
}

#[test]
fn only_live_points_are_found_and_gathered() {
    let points: Vec<_> = (0..10).map(|x| [x as f32, 0.0, 0.0]).collect();
    let engine = &DEFAULTS[0];
    let elements = engine.gpu.upload(&points);
    for (count, expected) in [(0, &[][..]), (3, &[1, 5]), (u32::MAX, &[0, 1, 5])] {
        let list = engine.gpu.upload(&[count, 5, 99, 1, 0]);
        let buffers =
            GridBuffers { elements: &elements, alive: Some((&list, 1)), count: Some((&list, 0)) };
        let spec = GridSpec { range: 2..10, gathers: true, ..spec(&points, 1.0) };
        let grid = engine.sorter.prepare_grid(&spec, buffers).unwrap();
        assert_eq!(search(engine, &grid, 8, &[([0.0; 3], 100.0)]), [expected]);
        let gathered = engine.gpu.download::<Point>(grid.gathered().unwrap());
        let gathered = &gathered[..count.min(4) as usize];
        assert!(expected.iter().all(|&index| gathered.contains(&points[2 + index as usize])));
    }
}

#[test]
fn a_bad_cell_size_is_an_error() {
    for side in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        assert_eq!(CellSize::new(side), Err(SortError::BadCellSize(side.to_string())));
    }
}

#[test]
#[ignore = "needs POINTS, the path of a file of little-endian f32 xyz triples"]
fn queries_in_a_scan_equal_brute_force() {
    let points: Vec<Point> =
        bytemuck::pod_collect_to_vec(&std::fs::read(std::env::var("POINTS").unwrap()).unwrap());
    let engine = &DEFAULTS[0];
    let elements = engine.gpu.upload(&points);
    let grid =
        engine.sorter.prepare_grid(&spec(&points, 0.01), GridBuffers::new(&elements)).unwrap();
    let queries: Vec<_> = points
        .iter()
        .step_by(points.len() / 12)
        .flat_map(|&point| [(point, 0.01), (point, 0.04)])
        .collect();
    for (found, &(center, radius)) in
        search(engine, &grid, points.len(), &queries).iter().zip(&queries)
    {
        assert!(*found == within(&points, center, radius, [1.0; 3]), "{radius} around {center:?}");
    }
}
