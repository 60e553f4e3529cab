//! Preparing a sort, which allocates and compiles, and recording it, which does neither.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use wgpu::util::DeviceExt;

use super::{
    SortBuffers,
    buffers::{Bindings, Slot, shader_bytes},
    compile::Compiler,
    devices::Device,
    plan::{Context, Plan, Step, Workgroups},
    scratch::ScratchPool,
    tuning::Tuning,
};
use crate::{SortError, SortSpec};

/// Prepares sorts for one device, and keeps the kernels that it has compiled. Clones share them.
///
/// It uses subgroups if the device has [`wgpu::Features::SUBGROUP`], and larger tiles if the
/// device's limits allow. Request both from the adapter for full speed.
#[derive(Clone)]
pub struct Sorter {
    shared: Arc<Shared>,
    tuning: Arc<Tuning>,
    /// Why this one has left the device's tuning.
    fault: Option<Arc<SortError>>,
}

struct Shared {
    device: wgpu::Device,
    limits: wgpu::Limits,
    compiler: Compiler,
    scratch: ScratchPool,
}

impl Sorter {
    /// Fails on a device below WebGPU's default compute limits, such as WebGL2, and on one whose
    /// driver is known to get compute shaders wrong.
    pub fn new(device: &wgpu::Device) -> Result<Self, SortError> {
        // SAFETY: the tuning and the shaders are the crate's own.
        unsafe {
            Self::customized(device, Tuning::for_device(device), |_, source| source.to_owned())
        }
    }

    /// For the crate's benchmarks and tests. `edit` gets each shader's path and text, and returns
    /// the text to use.
    ///
    /// # Safety
    /// The resulting kernels must end every loop and keep every index in bounds.
    #[doc(hidden)]
    pub unsafe fn customized(
        device: &wgpu::Device,
        tuning: Tuning,
        edit: impl Fn(&str, &str) -> String,
    ) -> Result<Self, SortError> {
        Device::new(device).check()?;
        let shared = Shared {
            device: device.clone(),
            limits: device.limits(),
            compiler: Compiler::new(device, edit),
            scratch: ScratchPool::default(),
        };
        Ok(Self { shared: Arc::new(shared), tuning: Arc::new(tuning), fault: None })
    }

    /// The sorter to use after `fault`, a refused kernel or a failed check: one with radix passes only,
    /// and after that one without subgroups too. It shares this one's kernels and scratch.
    ///
    /// When only the CPU is left, the error is the first fault.
    pub(crate) fn fall_back(&self, fault: SortError) -> Result<Self, SortError> {
        let fault = self.fault.clone().unwrap_or(fault.into());
        let tuning = self.tuning.next_down().ok_or_else(|| SortError::clone(&fault))?;
        Ok(Self { shared: self.shared.clone(), tuning: Arc::new(tuning), fault: Some(fault) })
    }

    /// Falls back for as long as the driver refuses a kernel that `prepare` needs.
    pub(super) fn until_accepted<T>(
        &self,
        prepare: impl Fn(&Self) -> Result<T, SortError>,
    ) -> Result<T, SortError> {
        match prepare(self) {
            Err(fault @ SortError::KernelRefused { .. }) => {
                self.fall_back(fault)?.until_accepted(prepare)
            }
            outcome => outcome,
        }
    }

    /// The bytes of GPU memory that [`prepare`](Self::prepare) reserves as scratch for `spec`.
    /// A sorter's sorts share their scratch when they are of about the same size.
    pub fn scratch_size(&self, spec: &SortSpec) -> Result<u64, SortError> {
        Ok(Plan::sort(spec, self.context(false))?.scratch.iter().sum())
    }

    /// Checks `buffers`, reserves scratch, and compiles any kernel that this sorter has not used yet.
    ///
    /// If the driver refuses a kernel, radix passes stand in where they can. A browser says so only
    /// later, and any driver may miscompile one: [`prepare_checked`](Self::prepare_checked) covers both.
    pub fn prepare(
        &self,
        spec: &SortSpec,
        buffers: SortBuffers,
    ) -> Result<PreparedSort, SortError> {
        self.until_accepted(|sorter| {
            let (plan, bindings) = sorter.plan_sort(spec, buffers, sorter.tuning())?;
            sorter.instantiate(&plan, &bindings)
        })
    }

    pub(crate) fn plan_sort<'a>(
        &self,
        spec: &SortSpec,
        buffers: SortBuffers<'a>,
        tuning: &Tuning,
    ) -> Result<(Plan, Bindings<'a>), SortError> {
        let plan = Plan::sort(spec, Context { tuning, ..self.context(buffers.has_count()) })?;
        let bindings = buffers.check(spec, plan.element_size, &self.shared.limits)?;
        Ok((plan, bindings))
    }

    pub(crate) fn instantiate(
        &self,
        plan: &Plan,
        bindings: &Bindings,
    ) -> Result<PreparedSort, SortError> {
        self.shared.compiler.compile_together(plan.variants());
        let scratch = self.shared.scratch.reserve(&self.shared.device, &plan.scratch);
        let dispatches = |steps: &[Step]| {
            steps
                .iter()
                .map(|step| self.dispatch(step, bindings, &scratch))
                .collect::<Result<_, _>>()
        };
        Ok(PreparedSort {
            sorter: self.clone(),
            capacity: plan.spec.capacity,
            small_count: plan.small_count,
            small: dispatches(&plan.small)?,
            large: dispatches(&plan.steps)?,
            runs: AtomicU16::new(0),
            _scratch: scratch,
        })
    }

    pub(crate) fn compiler(&self) -> &Compiler {
        &self.shared.compiler
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.tuning
    }

    pub(super) fn device(&self) -> &wgpu::Device {
        &self.shared.device
    }

    pub(super) fn context(&self, has_gpu_count: bool) -> Context<'_> {
        Context { tuning: &self.tuning, limits: &self.shared.limits, has_gpu_count }
    }

    fn dispatch(
        &self,
        step: &Step,
        callers: &Bindings,
        scratch: &[Arc<wgpu::Buffer>],
    ) -> Result<Dispatch, SortError> {
        let Shared { device, compiler, .. } = &*self.shared;

        let kernel = compiler.kernel(&step.variant)?;
        let mut params = step.params;
        params.count_word = callers.count.as_ref().map_or(0, |count| count.word);
        let params = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some("gpu_sort params"),
            contents: &shader_bytes(&params),
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let mut bindings = vec![("params", params.as_entire_buffer_binding())];
        bindings.extend(callers.count.iter().map(|count| ("gpu_count", count.binding.clone())));
        bindings.extend(step.buffers.iter().filter_map(|&(name, slot)| {
            match slot {
                Slot::Scratch(index) => Some((name, scratch[index].as_entire_buffer_binding())),
                _ => callers
                    .slots
                    .iter()
                    .find(|(given, _)| *given == slot)
                    .map(|(_, binding)| (name, binding.clone())),
            }
        }));
        Ok(Dispatch {
            kernel: step.variant.path,
            pipeline: kernel.pipeline.clone(),
            bind_group: kernel.bind(device, &bindings),
            workgroups: step.workgroups,
        })
    }
}

struct Dispatch {
    kernel: &'static str,
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    workgroups: Workgroups,
}

/// A sort bound to its buffers and scratch, to be recorded any number of times.
///
/// Recording replaces the pass's pipeline and its first two bind groups.
pub struct PreparedSort {
    sorter: Sorter,
    capacity: u32,
    small_count: u32,
    small: Vec<Dispatch>,
    large: Vec<Dispatch>,
    /// How often it has been recorded, which varies the sample.
    runs: AtomicU16,
    _scratch: Vec<Arc<wgpu::Buffer>>,
}

impl PreparedSort {
    /// Sorts as many elements as the capacity, or as the count on the GPU if that is less.
    pub fn record(&self, pass: &mut wgpu::ComputePass) {
        self.record_dispatches(pass, self.capacity, usize::MAX);
    }

    /// Sorts the first `count` elements, or as many as the count on the GPU if that is less.
    /// The rest stay untouched. Each recording keeps its own count, also within one pass.
    pub fn record_first(&self, pass: &mut wgpu::ComputePass, count: u32) -> Result<(), SortError> {
        if count > self.capacity {
            return Err(SortError::CountPastCapacity {
                count: count.into(),
                capacity: self.capacity,
            });
        }
        self.record_dispatches(pass, count, usize::MAX);
        Ok(())
    }

    /// What went wrong on this device's fastest path, if the sort takes a slower one for that.
    pub fn fallback_cause(&self) -> Option<&SortError> {
        self.sorter.fault.as_deref()
    }

    /// The kernels that sorting `count` elements dispatches. For the crate's benchmarks and tests.
    #[doc(hidden)]
    pub fn kernels(&self, count: u32) -> Vec<&'static str> {
        self.dispatches(count).iter().map(|dispatch| dispatch.kernel).collect()
    }

    /// Records no more than the first `limit` dispatches, which lets benchmarks time each one.
    #[doc(hidden)]
    pub fn record_dispatches(&self, pass: &mut wgpu::ComputePass, count: u32, limit: usize) {
        let count = count.min(self.capacity);
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        self.sorter.shared.compiler.count_table.set(pass, count, run);
        for dispatch in self.dispatches(count).iter().take(limit) {
            pass.set_pipeline(&dispatch.pipeline);
            pass.set_bind_group(0, &dispatch.bind_group, &[]);
            pass.dispatch_workgroups(dispatch.workgroups.for_count(count), 1, 1);
        }
    }

    fn dispatches(&self, count: u32) -> &[Dispatch] {
        if count <= self.small_count { &self.small } else { &self.large }
    }
}
