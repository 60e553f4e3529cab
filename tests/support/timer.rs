//! GPU timestamps for benchmarks.

use std::{sync::Mutex, time::Instant};

use wgpu::BufferUsages;

use crate::gpu::Gpu;

pub struct Timer {
    gpu: Gpu,
    pub queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    spinner: (wgpu::ComputePipeline, wgpu::BindGroup),
}

impl Timer {
    pub const FEATURES: wgpu::Features =
        wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
    const MAX_SPANS: u32 = 32;

    /// A device that can be timed, with all that makes sorts fast.
    pub fn device(adapter: &wgpu::Adapter) -> Gpu {
        let features = Self::FEATURES | (adapter.features() & wgpu::Features::SUBGROUP);
        Gpu::new(adapter, features, adapter.limits())
    }

    pub fn new(gpu: &Gpu) -> Self {
        let count = 2 * Self::MAX_SPANS;
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let timer = Self {
            gpu: gpu.clone(),
            spinner: spinner(gpu),
            queries: gpu.device.create_query_set(&descriptor),
            resolved: gpu
                .buffer(u64::from(count) * 8, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
        };
        // A new device is at full speed, which sets the bar.
        (0..5).for_each(|_| _ = timer.is_at_full_speed());
        timer
    }

    /// Keeps the GPU from overlapping what comes before and after, as a CUDA stream does. wgpu puts
    /// a barrier before a dispatch that may write a buffer again, even one of no workgroups.
    pub fn fence(&self, pass: &mut wgpu::ComputePass) {
        self.spin(pass, 0);
    }

    fn spin(&self, pass: &mut wgpu::ComputePass, workgroups: u32) {
        pass.set_pipeline(&self.spinner.0);
        pass.set_bind_group(0, &self.spinner.1, &[]);
        pass.dispatch_workgroups(workgroups, 1, 1);
    }

    /// Whether a fixed job takes about as long as it ever did at best.
    fn is_at_full_speed(&self) -> bool {
        static BEST: Mutex<f64> = Mutex::new(f64::INFINITY);
        let time = self.time(1, |encoder, _| {
            self.spin(&mut encoder.begin_compute_pass(&Default::default()), 1024)
        })[0];
        let mut best = BEST.lock().unwrap();
        *best = best.min(time);
        time < 1.2 * *best
    }

    /// An idle GPU lowers its clocks severalfold. This keeps it busy until they are up, or for a second.
    pub fn warm_up(&self) {
        let start = Instant::now();
        while !self.is_at_full_speed() && start.elapsed().as_secs() < 1 {}
    }

    /// Repeats `measure`, a few times at most, if the clocks fell while it ran.
    pub fn at_full_speed(&self, mut measure: impl FnMut() -> f64) -> f64 {
        let mut best = f64::INFINITY;
        for _ in 0..3 {
            self.warm_up();
            best = best.min(measure());
            if self.is_at_full_speed() {
                break;
            }
        }
        best
    }

    /// The microseconds that the GPU spends on what `record` records, for each of `spans` calls.
    pub fn time(
        &self,
        spans: u32,
        mut record: impl FnMut(&mut wgpu::CommandEncoder, usize),
    ) -> Vec<f64> {
        self.gpu.run(|encoder| {
            for span in 0..spans {
                encoder.write_timestamp(&self.queries, 2 * span);
                record(encoder, span as usize);
                encoder.write_timestamp(&self.queries, 2 * span + 1);
            }
        });
        self.read(spans)
    }

    /// The microseconds between each pair of timestamps that were written to `queries`.
    pub fn read(&self, spans: u32) -> Vec<f64> {
        self.gpu.run(|encoder| {
            encoder.resolve_query_set(&self.queries, 0..2 * spans, &self.resolved, 0)
        });
        let ticks: Vec<u64> = self.gpu.download(&self.resolved);
        let micros_per_tick = f64::from(self.gpu.queue.get_timestamp_period()) / 1e3;
        (ticks.chunks(2).take(spans as usize))
            .map(|span| (span[1] - span[0]) as f64 * micros_per_tick)
            .collect()
    }
}

fn spinner(gpu: &Gpu) -> (wgpu::ComputePipeline, wgpu::BindGroup) {
    let source = "@group(0) @binding(0) var<storage, read_write> word: u32;
        @compute @workgroup_size(32) fn main() {
            var value = word;
            for (var round = 0u; round < 30000u; round++) { value = value * value + round; }
            word = value;
        }";
    let module = gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(source.into()),
    });
    let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let bind_group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry {
            binding: 0,
            resource: gpu.upload(&[0u32]).as_entire_binding(),
        }],
    });
    (pipeline, bind_group)
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
