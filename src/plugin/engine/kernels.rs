//! The device, and kernels that compile without holding up a frame.

use std::sync::Arc;

use bevy::{
    platform::collections::HashMap,
    prelude::*,
    render::renderer::{RenderAdapter, RenderDevice, RenderQueue},
    tasks::{AsyncComputeTaskPool, Task, futures::check_ready},
};
use encase::ShaderSize;
use wgpu::DownlevelFlags;

use crate::{
    SortError,
    gpu::{
        Sorter,
        buffers::create_storage,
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

/// Exists only on a device that can sort.
#[derive(Resource)]
pub(crate) struct Engine {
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
    /// Quicker to look up than variants.
    kernels: HashMap<KernelName, Arc<Kernel>>,
}

impl Engine {
    pub fn new(world: &World, blocks: bool) -> Result<Self, SortError> {
        let device = world.resource::<RenderDevice>().wgpu_device().clone();
        let sorter = Sorter::new(&device)?;
        let needed = DownlevelFlags::COMPUTE_SHADERS
            | DownlevelFlags::INDIRECT_EXECUTION
            | DownlevelFlags::VERTEX_STORAGE;
        let missing = needed - world.resource::<RenderAdapter>().get_downlevel_capabilities().flags;
        if !missing.is_empty() {
            return Err(SortError::BadSetup(format!("this device lacks {missing:?}")));
        }
        Ok(Self {
            queue: wgpu::Queue::clone(world.resource::<RenderQueue>()),
            limits: device.limits(),
            #[cfg(feature = "draw")]
            backend: device.adapter_info().backend,
            zeros: create_storage(&device, "gpu_sort zeros", 256, wgpu::BufferUsages::COPY_DST),
            device,
            sorter,
            blocks,
            compiling: None,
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

    /// Kernels compile in the background and at most one a frame, since without threads the
    /// background is the time between two frames.
    pub fn compile(&mut self, variant: &Variant) -> Status<Arc<Kernel>> {
        let compiler = self.sorter.compiler();
        if let Some(outcome) =
            compiler.cached(variant).or_else(|| self.blocks.then(|| compiler.kernel(variant)))
        {
            return Ok(outcome?);
        }
        self.compiling.get_or_insert_with(|| {
            let (sorter, variant) = (self.sorter.clone(), variant.clone());
            AsyncComputeTaskPool::get()
                .spawn(async move { drop(sorter.compiler().kernel(&variant)) })
        });
        Err(Unready::Compiling)
    }

    pub fn compile_plan(&mut self, plan: &Plan) -> Status {
        plan.variants().try_for_each(|variant| self.compile(variant).map(drop))
    }

    /// Once this has succeeded, the kernel can be recorded.
    pub fn require(&mut self, name: KernelName) -> Status {
        if !self.kernels.contains_key(&name) {
            let flags = name.flags.into_iter().flatten();
            let variant =
                flags.fold(self.variant(name.path), |variant, flag| variant.flag(flag, true));
            let kernel = self.compile(&variant).inspect_err(|unready| {
                if let Unready::Failed(error) = unready {
                    error_once!("The CPU orders meshes, and particles may be missing: {error}");
                }
            })?;
            self.kernels.insert(name, kernel);
        }
        Ok(())
    }

    pub(super) fn required(&self, name: KernelName) -> &Kernel {
        self.kernels.get(&name).expect("a kernel that was required")
    }

    /// Returns whether anything was compiling in this frame.
    pub fn end_frame(&mut self) -> bool {
        let was_compiling = self.compiling.is_some();
        self.compiling.take_if(|task| check_ready(task).is_some());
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
