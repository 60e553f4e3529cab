//! A frame's GPU work as a list, which mostly becomes one compute pass.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bevy::{
    platform::{collections::HashMap, hash::FixedHasher},
    prelude::*,
    render::renderer::RenderContext,
};
use wgpu::{BufferBinding, CommandEncoder};

use super::{
    ahead::{Ahead, Dispatch, Job},
    kernels::{Engine, KernelName, SHAPE},
};
use crate::gpu::{PreparedSort, compile::Kernel};

/// By their names in WGSL. A kernel may leave some out.
pub(crate) type Buffers<'a> = Vec<(&'static str, BufferBinding<'a>)>;

/// What one frame's recording leaves for the next.
#[derive(Resource, Default)]
pub(crate) struct Reusable {
    bind_groups: BindGroups,
    series: Cache<Series, Arc<[Dispatch]>>,
    ahead: Ahead,
}

impl Reusable {
    pub fn end_frame(&mut self) {
        self.ahead.end_frame();
        self.series.end_frame(|_| false);
        // When a series changes, the next one has many of its bind groups.
        self.bind_groups.end_frame(|bind_group| Arc::strong_count(bind_group) > 1);
    }
}

/// Names a list of dispatches that changes only with the buffers that they share. Each default is a new one.
#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Series(u64);

impl Default for Series {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// What has been made for an owner and some buffers, by a hash of those.
struct Cache<Owner, T>(HashMap<u64, Made<Owner, T>>);

type BindGroups = Cache<wgpu::ComputePipeline, Arc<wgpu::BindGroup>>;

struct Made<Owner, T> {
    owner: Owner,
    ranges: Vec<(wgpu::Buffer, u64, Option<wgpu::BufferSize>)>,
    value: T,
    /// How many frames have ended since it was used.
    age: u8,
}

impl<Owner, T> Default for Cache<Owner, T> {
    fn default() -> Self {
        Self(default())
    }
}

impl<Owner: Clone + PartialEq + Hash, T: Clone> Cache<Owner, T> {
    /// Finding one allocates nothing, since a frame may have hundreds.
    fn get(
        &mut self,
        owner: &Owner,
        buffers: &[(&str, BufferBinding)],
        make: impl FnOnce() -> T,
    ) -> T {
        let ranges = || buffers.iter().map(|(_, it)| (it.buffer, it.offset, it.size));
        let mut hasher = FixedHasher.build_hasher();
        owner.hash(&mut hasher);
        ranges().for_each(|range| range.hash(&mut hasher));
        if let Some(made) = self.0.get_mut(&hasher.finish())
            && made.owner == *owner
            && made
                .ranges
                .iter()
                .map(|(buffer, offset, size)| (buffer, *offset, *size))
                .eq(ranges())
        {
            made.age = 0;
            return made.value.clone();
        }
        let ranges =
            ranges().map(|(buffer, offset, size)| (buffer.clone(), offset, size)).collect();
        let value = make();
        self.0.insert(
            hasher.finish(),
            Made { owner: owner.clone(), ranges, value: value.clone(), age: 0 },
        );
        value
    }

    /// They outlast a frame without use, since Bevy has two buffers of joints take turns.
    fn end_frame(&mut self, is_held: impl Fn(&T) -> bool) {
        self.0.retain(|_, made| {
            made.age = made.age.saturating_add(1);
            made.age <= 2 || is_held(&made.value)
        });
    }
}

/// Makes dispatches.
pub(crate) struct Binder<'a> {
    engine: &'a Engine,
    bind_groups: &'a mut BindGroups,
}

impl Binder<'_> {
    /// On at least this many threads. More workgroups than one dimension allows continue in the second.
    pub fn bind(
        &mut self,
        kernel: &Kernel,
        buffers: &[(&str, BufferBinding)],
        threads: u32,
    ) -> Dispatch {
        let Engine { device, limits, .. } = self.engine;
        let bind_group =
            self.bind_groups.get(&kernel.pipeline, buffers, || kernel.bind(device, buffers).into());
        let workgroups = threads.div_ceil(SHAPE.threads);
        let rows = workgroups.div_ceil(limits.max_compute_workgroups_per_dimension).max(1);
        let workgroups = UVec2::new(workgroups.div_ceil(rows), rows);
        Dispatch { pipeline: kernel.pipeline.clone(), bind_group, workgroups }
    }
}

type Encode<'a> = Box<dyn FnOnce(&mut CommandEncoder) + 'a>;

pub(crate) struct Recording<'a> {
    pub engine: &'a Engine,
    reusable: &'a mut Reusable,
    before: Vec<Encode<'a>>,
    jobs: Vec<Job>,
    after: Vec<Encode<'a>>,
}

impl<'a> Recording<'a> {
    pub fn new(engine: &'a Engine, reusable: &'a mut Reusable) -> Self {
        Self { engine, reusable, before: Vec::new(), jobs: Vec::new(), after: Vec::new() }
    }

    /// Runs a kernel that was required, on at least this many threads.
    pub fn dispatch(&mut self, name: KernelName, buffers: &[(&str, BufferBinding)], threads: u32) {
        let mut binder =
            Binder { engine: self.engine, bind_groups: &mut self.reusable.bind_groups };
        self.jobs.push(Job::Dispatch(binder.bind(self.engine.required(name), buffers, threads)));
    }

    /// `list` is called only if the series has not run with these `shared` buffers lately.
    pub fn series(
        &mut self,
        series: &Series,
        shared: &Buffers,
        list: impl FnOnce(Binder) -> Arc<[Dispatch]>,
    ) {
        let binder = Binder { engine: self.engine, bind_groups: &mut self.reusable.bind_groups };
        self.jobs.push(Job::Series(self.reusable.series.get(series, shared, || list(binder))));
    }

    /// `count` must be within the sort's capacity.
    pub fn sort(&mut self, sort: &Arc<PreparedSort>, count: u32) {
        self.jobs.push(Job::Sort(sort.clone(), count));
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
        self.reusable.ahead.encode(self.jobs, context);
        self.after.into_iter().for_each(|encode| encode(context.command_encoder()));
    }
}
