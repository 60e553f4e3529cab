//! The CPU time of setting up and recording a GPU sort.

use bevy_gpu_sort::{
    SortSpec,
    gpu::{SortBuffers, Sorter},
};

use crate::{Bench, cpu::time, report, timer::median};

pub fn run(Bench { gpu, .. }: &Bench, count: usize) {
    let [keys, values] = [(); 2].map(|()| gpu.upload(&vec![0u32; count]));
    let (spec, buffers) =
        (SortSpec::pairs::<f32>(count as u32), SortBuffers::new(&keys).values(&values));
    let (new, sorter) = time(|| Sorter::new(&gpu.device).unwrap());
    let prepare = || time(|| sorter.prepare(&spec, buffers).unwrap());
    let (first, sort) = prepare();
    let again = median((0..9).map(|_| prepare().0).collect());
    // wgpu puts off most of the work until the encoder is finished.
    let record = |_| {
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let (time, _) = time(|| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            (0..10).for_each(|_| sort.record(&mut pass));
            drop(pass);
            encoder.finish()
        });
        time / 10.0
    };
    let record = median((0..9).map(record).collect());
    report(
        "calls",
        count,
        [
            ("new", new),
            ("first-prepare", first),
            ("prepare", again),
            ("record", record),
            ("(scratch bytes)", sorter.scratch_size(&spec).unwrap() as f64),
        ],
    );
}
