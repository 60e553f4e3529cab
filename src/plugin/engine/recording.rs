//! A frame's GPU work as a list, which becomes one compute pass.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
};

use bevy::{
    platform::{collections::HashMap, hash::FixedHasher},
    prelude::*,
    render::renderer::RenderContext,
};
use wgpu::{BufferBinding, CommandEncoder};

use super::ahead::{Ahead, Dispatch, LONG_RUN, begin_pass};
use super::kernels::{Engine, KernelName, SHAPE};
use crate::gpu::{PreparedSort, compile::Kernel};

/// By their names in WGSL. A kernel may leave some out.
pub(crate) type Buffers<'a> = Vec<(&'static str, BufferBinding<'a>)>;

/// What one frame's recording leaves for the next.
#[derive(Resource, Default)]
pub(crate) struct Reusable {
    bind_groups: BindGroups,
    ahead: Ahead,
}

impl Reusable {
    pub fn end_frame(&mut self) {
        self.bind_groups.0.retain(|_, bound| {
            bound.age += 1;
            bound.age <= 2
        });
        self.ahead.end_frame();
    }
}

/// By a hash of what they bind. They outlast a frame without use, since Bevy has two buffers of joints take turns.
#[derive(Default)]
struct BindGroups(HashMap<u64, Bound>);

type Range = (wgpu::Buffer, u64, Option<wgpu::BufferSize>);

/// Buffers that a dispatch binds frame after frame. Finding its bind group does not go through them.
#[derive(Clone, Default)]
pub(crate) struct Lasting {
    hash: u64,
    buffers: Arc<[(&'static str, Range)]>,
}

impl Lasting {
    pub fn new(buffers: impl Iterator<Item = (&'static str, Range)>) -> Self {
        let buffers = Arc::from_iter(buffers);
        Self { hash: FixedHasher.hash_one(&buffers), buffers }
    }
}

struct Bound {
    pipeline: wgpu::ComputePipeline,
    ranges: Vec<Range>,
    lasting: Lasting,
    bind_group: wgpu::BindGroup,
    /// How many frames have ended since it was used.
    age: u8,
}

impl BindGroups {
    /// Finding one allocates nothing, since a frame may have hundreds.
    fn get(
        &mut self,
        device: &wgpu::Device,
        kernel: &Kernel,
        buffers: &[(&str, BufferBinding)],
        lasting: &Lasting,
    ) -> &wgpu::BindGroup {
        let ranges = || buffers.iter().map(|(_, it)| (it.buffer, it.offset, it.size));
        let mut hasher = FixedHasher.build_hasher();
        (&kernel.pipeline, lasting.hash).hash(&mut hasher);
        ranges().for_each(|range| range.hash(&mut hasher));
        let bind = || {
            let more = lasting.buffers.iter().map(|&(name, (ref buffer, offset, size))| {
                (name, BufferBinding { buffer, offset, size })
            });
            Bound {
                pipeline: kernel.pipeline.clone(),
                ranges: ranges()
                    .map(|(buffer, offset, size)| (buffer.clone(), offset, size))
                    .collect(),
                lasting: lasting.clone(),
                bind_group: kernel
                    .bind(device, &Vec::from_iter(buffers.iter().cloned().chain(more))),
                age: 0,
            }
        };
        let bound = self.0.entry(hasher.finish()).or_insert_with(bind);
        let known = bound.ranges.iter().map(|(buffer, offset, size)| (buffer, *offset, *size));
        let (before, now) = (&bound.lasting.buffers, &lasting.buffers);
        if bound.pipeline != kernel.pipeline
            || !known.eq(ranges())
            || !Arc::ptr_eq(before, now) && before != now
        {
            *bound = bind();
        }
        (bound.lasting, bound.age) = (lasting.clone(), 0);
        &bound.bind_group
    }
}

enum Job<'a> {
    Dispatches(Vec<Dispatch>),
    Sort { sort: &'a PreparedSort, count: u32 },
}

type Encode<'a> = Box<dyn FnOnce(&mut CommandEncoder) + 'a>;

pub(crate) struct Recording<'a> {
    pub engine: &'a Engine,
    reusable: &'a mut Reusable,
    before: Vec<Encode<'a>>,
    jobs: Vec<Job<'a>>,
    after: Vec<Encode<'a>>,
}

impl<'a> Recording<'a> {
    pub fn new(engine: &'a Engine, reusable: &'a mut Reusable) -> Self {
        Self { engine, reusable, before: Vec::new(), jobs: Vec::new(), after: Vec::new() }
    }

    /// Runs a kernel that was required, on at least this many threads.
    pub fn dispatch(&mut self, name: KernelName, buffers: &[(&str, BufferBinding)], threads: u32) {
        self.dispatch_kernel(self.engine.required(name), buffers, &default(), threads);
    }

    /// More workgroups than one dimension allows continue in the second.
    pub fn dispatch_kernel(
        &mut self,
        kernel: &'a Kernel,
        buffers: &[(&str, BufferBinding)],
        lasting: &Lasting,
        threads: u32,
    ) {
        let bind_group =
            self.reusable.bind_groups.get(&self.engine.device, kernel, buffers, lasting).clone();
        let workgroups = threads.div_ceil(SHAPE.threads);
        let rows =
            workgroups.div_ceil(self.engine.limits.max_compute_workgroups_per_dimension).max(1);
        let workgroups = UVec2::new(workgroups.div_ceil(rows), rows);
        let dispatch = Dispatch { pipeline: kernel.pipeline.clone(), bind_group, workgroups };
        match self.jobs.last_mut() {
            Some(Job::Dispatches(run)) => run.push(dispatch),
            _ => self.jobs.push(Job::Dispatches(vec![dispatch])),
        }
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

    pub fn encode(self, context: &mut RenderContext) {
        self.before.into_iter().for_each(|encode| encode(context.command_encoder()));
        let mut pass = begin_pass(context.command_encoder());
        for job in self.jobs {
            match job {
                Job::Dispatches(run) => {
                    let run = Arc::<[_]>::from(run);
                    let ahead = || self.reusable.ahead.commands(&self.engine.device, run.clone());
                    if let Some(commands) = (run.len() >= LONG_RUN).then(ahead).flatten() {
                        drop(pass);
                        context.add_command_buffer(commands);
                        pass = begin_pass(context.command_encoder());
                    } else {
                        run.iter().for_each(|dispatch| dispatch.encode(&mut pass));
                    }
                }
                Job::Sort { sort, count } => {
                    sort.record_first(&mut pass, count).expect("a count within the capacity")
                }
            }
        }
        drop(pass);
        self.after.into_iter().for_each(|encode| encode(context.command_encoder()));
    }
}
