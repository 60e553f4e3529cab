//! The frame's GPU work: systems queue it here, and one render-graph node records it in one pass.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use bevy::{
    platform::collections::HashMap,
    prelude::*,
    render::{
        Render, RenderApp, RenderPlugin, RenderStartup,
        diagnostic::RecordDiagnostics,
        renderer::{RenderContext, RenderDevice, RenderGraph, RenderQueue},
    },
    tasks::{AsyncComputeTaskPool, Task, futures::check_ready},
};
use encase::ShaderSize;
use wgpu::BufferBinding;

use super::{GpuSortSystems, Prepare, activity::Feature, order::COUNT_OFFSET};
use crate::gpu::{
    PreparedSort, SortBuffers, Sorter,
    buffers::{WORD, create_storage},
    compile::Kernel,
    plan::Plan,
    tuning::{Shape, Tuning},
    variant::{Checks, Variant},
};
use crate::{SortError, SortSpec};

/// The workgroup of all the plugin's kernels.
pub(super) const SHAPE: Shape = Shape { threads: 256, items: 4 };

/// Whether the GPU can sort. It is in both worlds, and absent without a render app.
#[derive(Resource, Clone, Default)]
pub(super) struct GpuAvailable(Arc<AtomicBool>);

impl GpuAvailable {
    pub fn get(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub(super) fn warn_of_no_gpu(cause: impl std::fmt::Display) {
    warn!(
        "No GPU sorting: {cause}. Particles, `SortedIndices`, `SpatialGrid` and `BufferSort` are unavailable; \
         `SortedEntities` and marked meshes are ordered on the CPU."
    );
}

pub(super) fn finish(app: &mut App) {
    let blocks = app
        .get_added_plugins::<RenderPlugin>()
        .iter()
        .any(|plugin| plugin.synchronous_pipeline_compilation);
    let available = GpuAvailable(Arc::new(true.into()));
    app.insert_resource(available.clone());
    let start = move |world: &mut World| {
        world.remove_resource::<Engine>();
        let device = world.resource::<RenderDevice>().wgpu_device().clone();
        match Sorter::new(&device) {
            Ok(sorter) => {
                world.insert_resource(Engine::new(device, world.resource(), sorter, blocks))
            }
            Err(error) => warn_of_no_gpu(error),
        }
        available.0.store(world.contains_resource::<Engine>(), Ordering::Relaxed);
    };
    app.sub_app_mut(RenderApp)
        .add_systems(RenderStartup, start)
        .add_systems(Render, begin_frame.in_set(Prepare::Begin))
        .add_systems(
            RenderGraph,
            record.run_if(Feature::Any.is_in_use()).in_set(GpuSortSystems::Sort),
        );
}

/// One of the plugin's own kernels: its file, and the flags that are on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct KernelName {
    path: &'static str,
    flags: [Option<&'static str>; 3],
}

impl KernelName {
    pub const fn new(path: &'static str) -> Self {
        Self { path, flags: [None; _] }
    }

    pub fn flag(mut self, name: &'static str, on: bool) -> Self {
        let free = self.flags.iter_mut().find(|flag| flag.is_none());
        *free.expect("room for a flag") = on.then_some(name);
        self
    }
}

enum Job {
    Dispatch { kernel: Arc<Kernel>, bind_group: wgpu::BindGroup, workgroups: UVec2 },
    Sort { sort: Arc<PreparedSort>, count: u32 },
}

type Encode = Box<dyn FnOnce(&mut wgpu::CommandEncoder) + Send + Sync>;
type BindGroupKey = (wgpu::ComputePipeline, Vec<(wgpu::Buffer, u64, Option<wgpu::BufferSize>)>);

/// Exists only on a device that can sort.
#[derive(Resource)]
pub(super) struct Engine {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    #[cfg(feature = "draw")]
    pub backend: wgpu::Backend,
    pub sorter: Sorter,
    /// Stands in for a buffer that a kernel reads but that there is no need for.
    pub zeros: wgpu::Buffer,
    /// Compile at once, as Bevy was told to.
    blocks: bool,
    compiling: Option<Task<()>>,
    may_compile: bool,
    /// Quicker to look up than variants.
    kernels: HashMap<KernelName, Arc<Kernel>>,
    /// This frame's bind groups, and last frame's that this frame has not asked for yet.
    bind_groups: [HashMap<BindGroupKey, wgpu::BindGroup>; 2],
    before: Vec<Encode>,
    jobs: Vec<Job>,
    after: Vec<Encode>,
    counts: Vec<(String, wgpu::Buffer)>,
}

impl Engine {
    fn new(device: wgpu::Device, queue: &RenderQueue, sorter: Sorter, blocks: bool) -> Self {
        Self {
            queue: wgpu::Queue::clone(queue),
            limits: device.limits(),
            #[cfg(feature = "draw")]
            backend: device.adapter_info().backend,
            zeros: create_storage(&device, "gpu_sort zeros", 256, wgpu::BufferUsages::COPY_DST),
            device,
            sorter,
            blocks,
            compiling: None,
            may_compile: true,
            kernels: default(),
            bind_groups: default(),
            before: Vec::new(),
            jobs: Vec::new(),
            after: Vec::new(),
            counts: Vec::new(),
        }
    }

    pub fn variant(&self, path: &'static str) -> Variant {
        Variant::new(path, Checks::Bounds).workgroup(
            self.sorter.tuning(),
            SHAPE,
            SHAPE.scanned_tile(),
        )
    }

    /// The kernel, once it has compiled. Kernels compile in the background and at most one a frame,
    /// since without threads the background is the time between two frames.
    pub fn try_kernel(&mut self, variant: &Variant) -> Option<Result<Arc<Kernel>, SortError>> {
        let compiler = self.sorter.compiler();
        if let Some(outcome) =
            compiler.cached(variant).or_else(|| self.blocks.then(|| compiler.kernel(variant)))
        {
            return Some(outcome);
        }
        if std::mem::take(&mut self.may_compile) {
            let (sorter, variant) = (self.sorter.clone(), variant.clone());
            self.compiling = Some(
                AsyncComputeTaskPool::get()
                    .spawn(async move { drop(sorter.compiler().kernel(&variant)) }),
            );
        }
        None
    }

    /// The same, for a kernel that is all the crate's own.
    pub fn kernel(&mut self, name: KernelName) -> Option<Arc<Kernel>> {
        if let Some(kernel) = self.kernels.get(&name) {
            return Some(kernel.clone());
        }
        let flags = name.flags.into_iter().flatten();
        let variant = flags.fold(self.variant(name.path), |variant, flag| variant.flag(flag, true));
        let kernel = self.try_kernel(&variant)?.unwrap_or_else(|error| panic!("{error}"));
        self.kernels.insert(name, kernel.clone());
        Some(kernel)
    }

    /// `None` until all the plan's kernels have compiled, or failed to.
    pub fn compile_all(&mut self, plan: &Plan) -> Option<()> {
        plan.variants().try_for_each(|variant| self.try_kernel(variant).map(drop))
    }

    /// `None` while a kernel is compiling.
    pub fn prepare_sort(
        &mut self,
        spec: &SortSpec,
        buffers: SortBuffers,
        tuning: &Tuning,
    ) -> Option<Result<Arc<PreparedSort>, SortError>> {
        let (plan, bindings) = match self.sorter.plan_sort(spec, buffers, tuning) {
            Ok(planned) => planned,
            Err(error) => return Some(Err(error)),
        };
        self.compile_all(&plan)?;
        Some(self.sorter.instantiate(&plan, &bindings).map(Arc::new))
    }

    /// Gives a function that says whether the device still works. wgpu reports a buffer as mapped
    /// even if it went with its device, and then panics on reading it; a write fails quietly.
    pub fn life_sign(&self) -> impl Fn() -> bool + use<> {
        let (queue, zeros) = (self.queue.clone(), self.zeros.clone());
        move || {
            let write = queue.write_buffer_with(&zeros, 0, u32::SHADER_SIZE);
            write.map(|mut word| word.copy_from_slice(&[0; 4])).is_some()
        }
    }

    pub fn is_compiling(&self) -> bool {
        self.compiling.as_ref().is_some_and(|task| !task.is_finished())
    }

    /// More workgroups than one dimension allows continue in the second.
    pub fn dispatch(
        &mut self,
        kernel: &Arc<Kernel>,
        buffers: &[(&str, BufferBinding)],
        workgroups: u32,
    ) {
        let ranges = buffers
            .iter()
            .map(|(_, binding)| (binding.buffer.clone(), binding.offset, binding.size));
        let key = (kernel.pipeline.clone(), ranges.collect());
        let [current, previous] = &mut self.bind_groups;
        let bind_group = (current.entry(key))
            .or_insert_with_key(|key| {
                previous.remove(key).unwrap_or_else(|| kernel.bind(&self.device, buffers))
            })
            .clone();
        let rows = workgroups.div_ceil(self.limits.max_compute_workgroups_per_dimension).max(1);
        let workgroups = UVec2::new(workgroups.div_ceil(rows), rows);
        self.jobs.push(Job::Dispatch { kernel: kernel.clone(), bind_group, workgroups });
    }

    /// `count` must be within the sort's capacity.
    pub fn sort(&mut self, sort: &Arc<PreparedSort>, count: u32) {
        self.jobs.push(Job::Sort { sort: sort.clone(), count });
    }

    pub fn before_pass(
        &mut self,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) + Send + Sync + 'static,
    ) {
        self.before.push(Box::new(encode));
    }

    pub fn after_pass(
        &mut self,
        encode: impl FnOnce(&mut wgpu::CommandEncoder) + Send + Sync + 'static,
    ) {
        self.after.push(Box::new(encode));
    }

    /// Reports the count in `draw_args` to Bevy's render diagnostics.
    pub fn report_count(&mut self, name: String, draw_args: &wgpu::Buffer) {
        // Without timestamps, Bevy reads the value before it has arrived, and panics.
        if self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            self.counts.push((name, draw_args.clone()));
        }
    }
}

fn begin_frame(mut engine: If<ResMut<Engine>>) {
    engine.compiling.take_if(|task| check_ready(task).is_some());
    engine.may_compile = engine.compiling.is_none();
    engine.bind_groups.swap(0, 1);
    engine.bind_groups[0].clear();
}

fn record(engine: If<ResMut<Engine>>, mut context: RenderContext) {
    let engine = engine.into_inner().into_inner();
    if engine.jobs.is_empty() && engine.before.is_empty() {
        return;
    }
    let diagnostics = context.diagnostic_recorder();
    let diagnostics = diagnostics.as_deref();
    let encoder = context.command_encoder();
    let span = diagnostics.time_span(encoder, "gpu_sort");
    engine.before.drain(..).for_each(|encode| encode(encoder));

    let mut pass = encoder
        .begin_compute_pass(&wgpu::ComputePassDescriptor { label: Some("gpu_sort"), ..default() });
    for job in engine.jobs.drain(..) {
        match job {
            Job::Dispatch { kernel, bind_group, workgroups } => {
                pass.set_pipeline(&kernel.pipeline);
                pass.set_bind_group(0, &bind_group, &[]);
                pass.dispatch_workgroups(workgroups.x, workgroups.y, 1);
            }
            Job::Sort { sort, count } => {
                sort.record_first(&mut pass, count).expect("a count within the capacity")
            }
        }
    }
    drop(pass);
    span.end(encoder);

    engine.after.drain(..).for_each(|encode| encode(encoder));
    for (name, draw_args) in engine.counts.drain(..) {
        let draw_args = bevy::render::render_resource::Buffer::from(draw_args);
        diagnostics.record_u32(encoder, &draw_args.slice(COUNT_OFFSET..COUNT_OFFSET + WORD), name);
    }
}
