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
    @group(0) @binding(1) var<storage, read_write> counts: array<u32>;

    @compute @workgroup_size(128)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    #if CELL_ORDER == 1
        var query = neighbours_begin(grid_position(id.x), 1.0);
    #else
        var query = neighbours_begin(points[id.x].xyz, 1.0);
    #endif
        var count = 0u;
        while neighbours_next(&query) { count += 1u; }
        counts[id.x] = count;
    }";

/// Points to a unit cube, for about 30 within a radius of 1.
const DENSITY: f32 = 7.2;

pub fn run(bench: &mut Bench, count: usize) {
    let (gpu, mut rng) = (&bench.gpu, Rng::with_seed(1));
    for (job, clumps) in [("grid-even", 1), ("grid-clumped", 16)] {
        let side = (count as f32 / clumps as f32 / DENSITY).cbrt();
        let mut corner = || [(); 4].map(|()| 1_000.0 * rng.f32());
        let corners: Vec<_> = (0..clumps).map(|_| corner()).collect();
        let points: Vec<_> =
            (0..count).map(|index| corners[index % clumps].map(|x| x + side * rng.f32())).collect();
        let (points, counts) = (gpu.upload(&points), gpu.upload(&vec![0u32; count]));
        let spec = GridSpec::new::<[f32; 4]>(count as u32, CellSize::new(1.0).unwrap());
        let grid = bench.sorter.prepare_grid(&spec, GridBuffers::new(&points)).unwrap();
        report(job, count, [("build", bench.time(8, |_| (), |pass, _| grid.record(pass)))]);
        for (name, cell_order) in [("query", 0), ("query-in-cell-order", 1)] {
            let shader = UserShader::new(
                gpu,
                QUERY,
                &[("CELL_ORDER", cell_order)],
                &[&points, &counts],
                Some(&grid),
            );
            report(
                job,
                count,
                [(name, bench.time(4, |_| (), |pass, _| shader.record(pass, count as u32 / 128)))],
            );
        }
        let found: f64 = gpu.download::<u32>(&counts).into_iter().map(f64::from).sum();
        report(job, count, [("(neighbours a point)", found / count as f64)]);
    }
    let keys = [(); 4].map(|()| (0..count).map(|_| rng.u32(..count as u32)).collect());
    report(
        "cell-keys",
        count,
        bench.cub.iter_mut().flat_map(|cub| cub.time(&keys, count.ilog2(), true, &[])),
    );
}
