//! Sorts of uniformly random keys, a new input for each frame.

use bevy_gpu_sort::{SortKey, SortSpec, gpu::SortBuffers};
use fastrand::Rng;

use crate::{Bench, report};

struct Job<'a> {
    name: &'a str,
    spec: SortSpec,
    bits: u32,
    has_values: bool,
    offsets: &'a [u32],
}

pub fn kinds(bench: &mut Bench, count: usize) {
    let length = count as u32;
    let job = |name, spec, bits, has_values| Job { name, spec, bits, has_values, offsets: &[] };
    run(bench, count, job("64-bit", SortSpec::pairs::<u64>(length), 64, true), |rng| rng.u64(..));
    // Like the keys of draws, with one of a few materials above a depth.
    let tied = job("64-bit-tied", SortSpec::pairs::<u64>(length), 64, true);
    run(bench, count, tied, |rng| rng.u64(..100 << 32));
    for job in [
        job("keys-only", SortSpec::keys::<u32>(length), 32, false),
        job("16-bit", SortSpec::pairs::<u32>(length).bits(0..16), 16, true),
    ] {
        run(bench, count, job, |rng| rng.u32(..));
    }
}

pub fn comparator(bench: &mut Bench, count: usize) {
    let less = "alias Element = u32; fn less(a: Element, b: Element) -> bool { return a < b; }";
    let spec = SortSpec::by_comparator(count as u32, less).with_values(4);
    let job = Job { name: "comparator", spec, bits: 32, has_values: true, offsets: &[] };
    run(bench, count, job, |rng| rng.u32(..));
}

pub fn segments(bench: &mut Bench, count: usize) {
    let mut rng = Rng::with_seed(1);
    for even in [Some(32), Some(256), Some(2_048), Some(16_384), Some(65_536), None] {
        let mut offsets = vec![0];
        while let Some(&end) = offsets.last().filter(|&&end| end < count as u32) {
            // Lengths follow a power law: most are a few keys, and a few hold most of the keys.
            let length = even.unwrap_or_else(|| (4.0 / rng.f32()).min(count as f32 / 4.0) as u32);
            offsets.push((end + length).min(count as u32));
        }
        let name = even.map_or("segments-skewed".into(), |length| format!("segments-{length}"));
        let spec = SortSpec::pairs::<u32>(count as u32).segments(offsets.len() as u32 - 1);
        run(
            bench,
            count,
            Job { name: &name, spec, bits: 32, has_values: true, offsets: &offsets },
            |rng| rng.u32(..),
        );
    }
}

fn run<K: SortKey + bytemuck::Pod + Into<u64>>(
    bench: &mut Bench,
    count: usize,
    job: Job,
    key: fn(&mut Rng) -> K,
) {
    let (gpu, mut rng) = (&bench.gpu, Rng::with_seed(1));
    let frames: Vec<Vec<K>> = (0..((1 << 23) / count).clamp(4, 16))
        .map(|_| (0..count).map(|_| key(&mut rng)).collect())
        .collect();
    let mut order = Vec::from_iter(0..count as u32);
    let (indices, offsets) = (gpu.upload(&order), gpu.upload(job.offsets));
    let prepare = |keys: &Vec<K>| {
        let [input, keys, values] = [gpu.upload(keys), gpu.upload(keys), gpu.upload(&order)];
        let mut buffers = SortBuffers::new(&keys);
        if job.has_values {
            buffers = buffers.values(&values);
        }
        if !job.offsets.is_empty() {
            buffers = buffers.offsets(&offsets);
        }
        (bench.sorter.prepare(&job.spec, buffers).unwrap(), [input, keys, values])
    };
    let sorts: Vec<_> = frames.iter().map(prepare).collect();
    let restore = |encoder: &mut wgpu::CommandEncoder| {
        for (_, [input, keys, values]) in &sorts {
            encoder.copy_buffer_to_buffer(input, 0, keys, 0, None);
            encoder.copy_buffer_to_buffer(&indices, 0, values, 0, None);
        }
    };
    let time = bench.time(sorts.len(), restore, |pass, frame| sorts[frame].0.record(pass));

    let (whole, [_, keys, values]) = ([0, count as u32], &sorts[0].1);
    for range in if job.offsets.is_empty() { &whole } else { job.offsets }.windows(2) {
        order[range[0] as usize..range[1] as usize]
            .sort_by_key(|&index| frames[0][index as usize].into() << (64 - job.bits));
    }
    let expected = order.iter().map(|&index| frames[0][index as usize].into());
    assert!(
        gpu.download::<K>(keys).into_iter().map(K::into).eq(expected),
        "{}: wrong keys",
        job.name
    );
    assert!(!job.has_values || gpu.download::<u32>(values) == order, "{}: wrong values", job.name);
    report(job.name, count, [("ours", time)]);
    report(
        job.name,
        count,
        bench
            .cub
            .iter_mut()
            .flat_map(|cub| cub.time(&frames, job.bits, job.has_values, job.offsets)),
    );
}
