//! GPU timestamps for benchmarks.

use wgpu::BufferUsages;

use crate::gpu::Gpu;

pub struct Timer {
    gpu: Gpu,
    pub queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
}

impl Timer {
    pub const FEATURES: wgpu::Features =
        wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
    const MAX_SPANS: u32 = 32;

    pub fn new(gpu: &Gpu) -> Self {
        let count = 2 * Self::MAX_SPANS;
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        Self {
            gpu: gpu.clone(),
            queries: gpu.device.create_query_set(&descriptor),
            resolved: gpu
                .buffer(u64::from(count) * 8, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
        }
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

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
