//! A frame's GPU work as a list, which becomes one compute pass.

use std::hash::{BuildHasher, Hash, Hasher};

use bevy::{
    platform::{collections::HashMap, hash::FixedHasher},
    prelude::*,
};
use wgpu::{BufferBinding, CommandEncoder};

use super::kernels::{Engine, KernelName, SHAPE};
use crate::gpu::{PreparedSort, compile::Kernel};

/// By their names in WGSL. A kernel may leave some out.
pub(crate) type Buffers<'a> = Vec<(&'static str, BufferBinding<'a>)>;

/// Those of this frame and the last, by a hash of what they bind.
#[derive(Resource, Default)]
pub(crate) struct BindGroups(HashMap<u64, Bound>);

struct Bound {
    pipeline: wgpu::ComputePipeline,
    ranges: Vec<(wgpu::Buffer, u64, Option<wgpu::BufferSize>)>,
    bind_group: wgpu::BindGroup,
    is_used: bool,
}

impl BindGroups {
    /// Finding one allocates and clones nothing, since a frame may have hundreds.
    fn get(
        &mut self,
        device: &wgpu::Device,
        kernel: &Kernel,
        buffers: &[(&str, BufferBinding)],
    ) -> &wgpu::BindGroup {
        let ranges = || buffers.iter().map(|(_, it)| (it.buffer, it.offset, it.size));
        let mut hasher = FixedHasher.build_hasher();
        kernel.pipeline.hash(&mut hasher);
        ranges().for_each(|range| range.hash(&mut hasher));
        let bind = || Bound {
            pipeline: kernel.pipeline.clone(),
            ranges: ranges().map(|(buffer, offset, size)| (buffer.clone(), offset, size)).collect(),
            bind_group: kernel.bind(device, buffers),
            is_used: true,
        };
        let bound = self.0.entry(hasher.finish()).or_insert_with(bind);
        let known = bound.ranges.iter().map(|(buffer, offset, size)| (buffer, *offset, *size));
        if bound.pipeline != kernel.pipeline || !known.eq(ranges()) {
            *bound = bind();
        }
        bound.is_used = true;
        &bound.bind_group
    }

    pub fn end_frame(&mut self) {
        self.0.retain(|_, bound| std::mem::take(&mut bound.is_used));
    }
}

enum Job<'a> {
    Dispatch { pipeline: &'a wgpu::ComputePipeline, bind_group: wgpu::BindGroup, workgroups: UVec2 },
    Sort { sort: &'a PreparedSort, count: u32 },
}

type Encode<'a> = Box<dyn FnOnce(&mut CommandEncoder) + 'a>;

pub(crate) struct Recording<'a> {
    pub engine: &'a Engine,
    bind_groups: &'a mut BindGroups,
    before: Vec<Encode<'a>>,
    jobs: Vec<Job<'a>>,
    after: Vec<Encode<'a>>,
}

impl<'a> Recording<'a> {
    pub fn new(engine: &'a Engine, bind_groups: &'a mut BindGroups) -> Self {
        Self { engine, bind_groups, before: Vec::new(), jobs: Vec::new(), after: Vec::new() }
    }

    /// Runs a kernel that was required, on at least this many threads.
    pub fn dispatch(&mut self, name: KernelName, buffers: &[(&str, BufferBinding)], threads: u32) {
        self.dispatch_kernel(self.engine.required(name), buffers, threads);
    }

    /// More workgroups than one dimension allows continue in the second.
    pub fn dispatch_kernel(
        &mut self,
        kernel: &'a Kernel,
        buffers: &[(&str, BufferBinding)],
        threads: u32,
    ) {
        let bind_group = self.bind_groups.get(&self.engine.device, kernel, buffers).clone();
        let workgroups = threads.div_ceil(SHAPE.threads);
        let rows =
            workgroups.div_ceil(self.engine.limits.max_compute_workgroups_per_dimension).max(1);
        let workgroups = UVec2::new(workgroups.div_ceil(rows), rows);
        self.jobs.push(Job::Dispatch { pipeline: &kernel.pipeline, bind_group, workgroups });
    }

    /// `count` must be within the sort's capacity.
    pub fn sort(&mut self, sort: &'a PreparedSort, count: u32) {
        self.jobs.push(Job::Sort { sort, count });
    }

    pub fn before_pass(&mut self, encode: impl FnOnce(&mut CommandEncoder) + 'a) {
        self.before.push(Box::new(encode));
    }

    pub fn after_pass(&mut self, encode: impl FnOnce(&mut CommandEncoder) + 'a) {
        self.after.push(Box::new(encode));
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.jobs.is_empty() && self.after.is_empty()
    }

    pub fn encode(self, encoder: &mut CommandEncoder) {
        self.before.into_iter().for_each(|encode| encode(encoder));
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some("gpu_sort"),
            ..default()
        });
        for job in self.jobs {
            match job {
                Job::Dispatch { pipeline, bind_group, workgroups } => {
                    pass.set_pipeline(pipeline);
                    pass.set_bind_group(0, &bind_group, &[]);
                    pass.dispatch_workgroups(workgroups.x, workgroups.y, 1);
                }
                Job::Sort { sort, count } => {
                    sort.record_first(&mut pass, count).expect("a count within the capacity")
                }
            }
        }
        drop(pass);
        self.after.into_iter().for_each(|encode| encode(encoder));
    }
}
