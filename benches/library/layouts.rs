//! Sorts that CUB has no counterpart for, on uniformly random keys.

use bevy_gpu_sort::{SortSpec, gpu::SortBuffers, wgsl::WorkgroupSort};
use fastrand::Rng;

use crate::{Bench, report, user_shader::UserShader};

const FRAMES: usize = 4;
const IN_WORKGROUPS: &str = "
    #import bevy_gpu_sort::api::workgroup_sort::{sort_load, sort_store, workgroup_sort}
    #import bevy_gpu_sort::workgroup::thread::Invocation
    @group(0) @binding(0) var<storage, read_write> pairs: array<vec2<u32>>;

    @compute @workgroup_size(256)
    fn main(invocation: Invocation, @builtin(global_invocation_id) id: vec3<u32>) {
        sort_store(id.x % 256u, pairs[id.x].x, pairs[id.x].y);
        workgroup_sort(invocation, 256u, 0u, 32u);
        pairs[id.x] = sort_load(id.x % 256u);
    }";

type Record = Box<dyn Fn(&mut wgpu::ComputePass)>;

/// Times what `prepare` makes for a buffer of elements, which must sort each `run` by the first word.
fn time<const WORDS: usize>(
    bench: &Bench,
    job: &str,
    [count, run]: [usize; 2],
    prepare: impl Fn(&wgpu::Buffer) -> Record,
) {
    let (gpu, mut rng) = (&bench.gpu, Rng::with_seed(1));
    let mut elements: Vec<_> = (0..count).map(|_| [(); WORDS].map(|()| rng.u32(..))).collect();
    let [input, buffers @ ..] = [(); 1 + FRAMES].map(|()| gpu.upload(elements.as_flattened()));
    let sorts = buffers.each_ref().map(prepare);
    let restore = |encoder: &mut wgpu::CommandEncoder| {
        buffers.iter().for_each(|buffer| encoder.copy_buffer_to_buffer(&input, 0, buffer, 0, None))
    };
    let time = bench.time(FRAMES, restore, |pass, frame| sorts[frame](pass));
    elements.chunks_mut(run).for_each(|run| run.sort_by_key(|element| element[0]));
    assert!(gpu.download::<u32>(&buffers[0]) == elements.as_flattened(), "{job}: wrong order");
    report(job, count, [("ours", time)]);
}

pub fn run(bench: &Bench, count: usize) {
    let (gpu, keys) = (&bench.gpu, SortSpec::keys::<u32>(count as u32));
    let sort = |spec: SortSpec| {
        move |elements: &wgpu::Buffer| -> Record {
            let sort = bench.sorter.prepare(&spec, SortBuffers::new(elements)).unwrap();
            Box::new(move |pass| sort.record(pass))
        }
    };
    let key = "alias Element = vec4<u32>; fn key(e: Element) -> u32 { return e.x; }";
    time::<2>(bench, "8-byte-records", [count; 2], sort(keys.clone().in_records(8, 0)));
    time::<16>(bench, "64-byte-records", [count; 2], sort(keys.clone().in_records(64, 0)));
    time::<4>(bench, "key-function", [count; 2], sort(keys.key_function(key)));

    let defs = WorkgroupSort::new(&gpu.device, 256, 256).unwrap().shader_defs();
    time::<2>(bench, "workgroups-of-256", [count, 256], |pairs| {
        let shader = UserShader::new(gpu, IN_WORKGROUPS, &defs, &[pairs], None);
        Box::new(move |pass| shader.record(pass, count as u32 / 256))
    });
}
