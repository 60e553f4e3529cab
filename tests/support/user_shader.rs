//! Runs a user's compute shader on plain wgpu.

use bevy_gpu_sort::{gpu::Grid, wgsl::compose};

use crate::gpu::Gpu;

pub struct UserShader {
    pipeline: wgpu::ComputePipeline,
    buffers: wgpu::BindGroup,
    grid: Option<wgpu::BindGroup>,
}

impl UserShader {
    /// `buffers` are read-write storage in group 0, and `grid` is group 1.
    pub fn new(
        gpu: &Gpu,
        source: &str,
        defs: &[(&str, u32)],
        buffers: &[&wgpu::Buffer],
        grid: Option<&Grid>,
    ) -> Self {
        let module = compose(source, &[defs, &[("GRID_BIND_GROUP", 1)]].concat())
            .unwrap_or_else(|error| panic!("{error}"));
        let source = wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(module));
        Self::composed(gpu, source, buffers, grid)
    }

    pub fn composed(
        gpu: &Gpu,
        source: wgpu::ShaderSource,
        buffers: &[&wgpu::Buffer],
        grid: Option<&Grid>,
    ) -> Self {
        let (device, label) = (&gpu.device, None);
        let ty = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: false },
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let (own, entries): (Vec<_>, Vec<_>) = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| {
                (
                    wgpu::BindGroupLayoutEntry { binding, ty, ..Grid::LAYOUT[0] },
                    wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() },
                )
            })
            .unzip();
        let [own, grid_layout] = [&own, &Grid::LAYOUT[..]].map(|entries| {
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries })
        });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&own), grid.map(|_| &grid_layout)],
            ..Default::default()
        });
        Self {
            pipeline: device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&layout),
                module: &device
                    .create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    // As `WorkgroupSort` advises.
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            }),
            buffers: device.create_bind_group(&wgpu::BindGroupDescriptor {
                label,
                layout: &own,
                entries: &entries,
            }),
            grid: grid.map(|grid| grid.bind_group().clone()),
        }
    }

    pub fn record(&self, pass: &mut wgpu::ComputePass, workgroups: u32) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.buffers, &[]);
        pass.set_bind_group(1, self.grid.as_ref(), &[]);
        pass.dispatch_workgroups(workgroups, 1, 1);
    }
}
