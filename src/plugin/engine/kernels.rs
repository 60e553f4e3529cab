//! The device, and kernels that are compiled and checked without holding up a frame.

use std::{
    sync::Arc,
    task::{Poll, Waker},
};

use bevy::{
    platform::collections::HashMap,
    prelude::*,
    render::renderer::{RenderAdapter, RenderDevice, RenderQueue},
};
use encase::ShaderSize;
use wgpu::DownlevelFlags;

use super::errand::Errand;
use crate::{
    SortError,
    gpu::{
        Sorter,
        buffers::create_storage,
        check::Checker,
        compile::Kernel,
        plan::Plan,
        tuning::Shape,
        variant::{Checks, Variant},
    },
    plugin::status::{Status, Unready},
};

/// The workgroup of all the plugin's kernels.
pub(crate) const SHAPE: Shape = Shape { threads: 256, items: 4 };

/// One of the plugin's own kernels: its file, and the flags that are on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct KernelName {
    path: &'static str,
    flags: [Option<&'static str>; 2],
}

impl KernelName {
    pub const fn new(path: &'static str) -> Self {
        Self { path, flags: [None; _] }
    }

    pub const fn flag(mut self, name: &'static str, on: bool) -> Self {
        if on {
            assert!(self.flags[1].is_none(), "no room for another flag");
            self.flags = [Some(name), self.flags[0]];
        }
        self
    }
}

/// For the crate's tests and benchmarks: in the render world, it replaces `Sorter::new`.
#[doc(hidden)]
#[derive(Resource)]
pub struct CustomSorter(pub fn(&wgpu::Device) -> Result<Sorter, SortError>);

/// Exists only on a device that can sort.
#[derive(Resource)]
pub(crate) struct Engine {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    pub backend: wgpu::Backend,
    /// The greatest value in an index buffer.
    pub max_index: u32,
    /// It has subgroups, for the plugin's own kernels too, unless the radix passes failed with them.
    pub(super) sorter: Sorter,
    /// Stands in for a buffer that a kernel reads but that there is no need for.
    pub zeros: wgpu::Buffer,
    background: Background,
    checker: Checker,
    has_warned: bool,
    /// Quicker to look up than variants.
    kernels: HashMap<KernelName, Arc<Kernel>>,
}

struct Background {
    /// Compile and check at once, as Bevy was told to.
    blocks: bool,
    errand: Option<Errand<()>>,
    /// In this frame.
    is_awaited: bool,
}

impl Background {
    /// Kernels compile at most one a frame, since without threads the background is the time between
    /// two frames.
    fn compile(&mut self, sorter: &Sorter, variant: &Variant) -> Status<Arc<Kernel>> {
        let compiler = sorter.compiler();
        if let Some(outcome) =
            compiler.cached(variant).or_else(|| self.blocks.then(|| compiler.kernel(variant)))
        {
            return Ok(outcome?);
        }
        self.errand.get_or_insert_with(|| {
            let (sorter, variant) = (sorter.clone(), variant.clone());
            Errand::start(move || drop(sorter.compiler().kernel(&variant)))
        });
        Err(Unready::Compiling)
    }
}

impl Engine {
    pub fn new(world: &World, blocks: bool) -> Result<Self, SortError> {
        let device = world.resource::<RenderDevice>().wgpu_device().clone();
        let sorter =
            world.get_resource().map_or(Sorter::new as fn(&_) -> _, |CustomSorter(new)| *new)(
                &device,
            )?;
        let needed = DownlevelFlags::COMPUTE_SHADERS
            | DownlevelFlags::INDIRECT_EXECUTION
            | DownlevelFlags::VERTEX_STORAGE;
        let flags = world.resource::<RenderAdapter>().get_downlevel_capabilities().flags;
        let missing = needed - flags;
        if !missing.is_empty() {
            return Err(SortError::BadSetup(format!("this device lacks {missing:?}")));
        }
        Ok(Self {
            queue: wgpu::Queue::clone(world.resource::<RenderQueue>()),
            limits: device.limits(),
            backend: device.adapter_info().backend,
            max_index: u32::MAX
                >> if flags.contains(DownlevelFlags::FULL_DRAW_INDEX_UINT32) { 0 } else { 8 },
            zeros: create_storage(
                &device,
                "gpu_sort zeros",
                256,
                wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::UNIFORM,
            ),
            device,
            sorter,
            background: Background { blocks, errand: None, is_awaited: false },
            checker: default(),
            has_warned: false,
            kernels: default(),
        })
    }

    pub fn variant(&self, path: &'static str) -> Variant {
        Variant::new(path, Checks::Bounds).workgroup(
            self.sorter.tuning(),
            SHAPE,
            SHAPE.scanned_tile(),
        )
    }

    pub fn compile(&mut self, variant: &Variant) -> Status<Arc<Kernel>> {
        self.background.compile(&self.sorter, variant)
    }

    /// Gives a plan that has sorted known inputs rightly on this device, and the sorter to instantiate
    /// it with. One that fails gives way to the plan of a simpler sorter.
    pub fn checked<T>(
        &mut self,
        plan: impl Fn(&Sorter) -> Result<(Plan, T), SortError>,
    ) -> Status<(Sorter, Plan, T)> {
        let mut sorter = self.sorter.clone();
        loop {
            let (plan, rest) = plan(&sorter)?;
            let fault = match self.verdict(&sorter, &plan) {
                Poll::Pending => return Err(Unready::Compiling),
                Poll::Ready(Ok(())) => return Ok((sorter, plan, rest)),
                Poll::Ready(Err(
                    fault @ (SortError::KernelRefused { .. } | SortError::FailedCheck { .. }),
                )) => fault,
                Poll::Ready(Err(error)) => return Err(error.into()),
            };
            self.warn(&fault);
            sorter = sorter.fall_back(fault)?;
        }
    }

    fn verdict(&mut self, sorter: &Sorter, plan: &Plan) -> Poll<Result<(), SortError>> {
        let blocks = self.background.blocks;
        let mut poll = || {
            let is_compiled = |variant: &_| {
                !matches!(self.background.compile(sorter, variant), Err(Unready::Compiling))
            };
            self.checker.poll(sorter, &self.queue, plan, Waker::noop(), is_compiled)
        };
        let mut verdict = poll();
        if blocks && verdict.is_pending() {
            _ = self.device.poll(wgpu::PollType::wait_indefinitely());
            verdict = poll();
        }
        self.background.is_awaited |= verdict.is_pending();
        verdict
    }

    fn warn(&mut self, fault: &SortError) {
        if !std::mem::replace(&mut self.has_warned, true) {
            let adapter = self.device.adapter_info().name;
            warn!(
                "On {adapter}, slower kernels take over. If those fail too, the CPU orders meshes and \
                 gameplay, and the rest is unavailable. The cause: {fault}"
            );
        }
    }

    /// Once this has succeeded, the kernel can be recorded.
    pub fn require(&mut self, name: KernelName) -> Status {
        if !self.kernels.contains_key(&name) {
            let flags = name.flags.into_iter().flatten();
            let variant =
                flags.fold(self.variant(name.path), |variant, flag| variant.flag(flag, true));
            let kernel = self.compile(&variant).inspect_err(|unready| {
                if let Unready::Failed(error) = unready {
                    self.warn(error);
                }
            })?;
            self.kernels.insert(name, kernel);
        }
        Ok(())
    }

    pub fn require_all(&mut self, names: impl IntoIterator<Item = KernelName>) -> Status {
        names.into_iter().try_for_each(|name| self.require(name))
    }

    pub fn required(&self, name: KernelName) -> &Kernel {
        self.kernels.get(&name).expect("a kernel that was required")
    }

    /// Returns whether anything was compiling in this frame.
    pub fn end_frame(&mut self) -> bool {
        let Background { errand, is_awaited, .. } = &mut self.background;
        let was_compiling = std::mem::take(is_awaited) || errand.is_some();
        errand.take_if(|errand| errand.take_outcome().is_some());
        was_compiling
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
}
