//! Building a grid, and finding each point's neighbours in it.

use bevy_gpu_sort::{
    CellSize,
    gpu::{GridBuffers, GridSpec},
};
use fastrand::Rng;

use crate::{Bench, report, user_shader::UserShader};

const QUERY: &str = "
    #import bevy_gpu_sort::api::grid::{grid_position, neighbours_begin, neighbours_next}
    @group(0) @binding(0) var<storage, read_write> points: array<vec4<f32>>;
    @group(0) @binding(1) var<storage, read_write> results: array<f32>;

    @compute @workgroup_size(128)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    #if CELL_ORDER == 1
        var query = neighbours_begin(grid_position(id.x), 1.0);
    #else
        var query = neighbours_begin(points[id.x].xyz, 1.0);
    #endif
        var result = 0.0;
    #if WEIGHS == 1
        while neighbours_next(&query) { result += 1.0 - query.distance_squared; }
    #else
        while neighbours_next(&query) { result += 1.0; }
    #endif
        results[id.x] = result;
    }";

/// Points to a unit cube, for about 30 within a radius of 1.
const DENSITY: f32 = 7.2;

pub fn run(bench: &mut Bench, count: usize) {
    let (gpu, mut rng) = (&bench.gpu, Rng::with_seed(1));
    for (job, clumps, density, cell_size) in [
        ("grid-even", 1, DENSITY, 1.0),
        ("grid-clumped", 16, DENSITY, 1.0),
        ("grid-sparse", 1, 0.5, 1.0),
        ("grid-small-cells", 1, DENSITY, 0.4),
        ("grid-large-cells", 1, DENSITY, 2.5),
    ] {
        let side = (count as f32 / clumps as f32 / density).cbrt();
        let mut corner = || [(); 4].map(|()| 1_000.0 * rng.f32());
        let corners: Vec<_> = (0..clumps).map(|_| corner()).collect();
        let points: Vec<_> =
            (0..count).map(|index| corners[index % clumps].map(|x| x + side * rng.f32())).collect();
        let (points, results) = (gpu.upload(&points), gpu.upload(&vec![0f32; count]));
        let spec = GridSpec::new::<[f32; 4]>(count as u32, CellSize::new(cell_size).unwrap());
        let grid = bench.sorter.prepare_grid(&spec, GridBuffers::new(&points)).unwrap();
        report(job, count, [("build", bench.time(8, |_| (), |pass, _| grid.record(pass)))]);
        for (name, cell_order, weighs) in [
            ("weigh", 0, 1),
            ("weigh-in-cell-order", 1, 1),
            ("query", 0, 0),
            ("query-in-cell-order", 1, 0),
        ] {
            let defs = [("CELL_ORDER", cell_order), ("WEIGHS", weighs)];
            let shader = UserShader::new(gpu, QUERY, &defs, &[&points, &results], Some(&grid));
            report(
                job,
                count,
                [(name, bench.time(4, |_| (), |pass, _| shader.record(pass, count as u32 / 128)))],
            );
        }
        let found: f64 = gpu.download::<f32>(&results).into_iter().map(f64::from).sum();
        report(job, count, [("(neighbours a point)", found / count as f64)]);
    }
    let keys = [(); 4].map(|()| (0..count).map(|_| rng.u32(..count as u32)).collect());
    report(
        "cell-keys",
        count,
        bench.cub.iter_mut().flat_map(|cub| cub.time(&keys, count.ilog2(), true, &[])),
    );
}
