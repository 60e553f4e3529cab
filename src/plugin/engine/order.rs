//! The path that all the plugin's orders take: a kernel makes a key for each id, the culled ones are
//! dropped, and the rest are sorted.

use std::sync::Arc;

use wgpu::{BufferBinding, BufferUsages};

use super::{
    arrays::{GpuArray, capacity_for},
    kernels::{Engine, KernelName, SHAPE},
    recording::{Buffers, Recording},
};
use crate::{
    SortError, SortSpec,
    gpu::{
        PreparedSort, SortBuffers, Sorter,
        buffers::{WORD, create_storage},
        plan::{Context, Plan},
        tuning::Tuning,
    },
    plugin::status::Status,
};

/// Where in `draw_args` the count is.
const COUNT_WORD: u32 = 1;
pub(crate) const COUNT_OFFSET: u64 = COUNT_WORD as u64 * WORD;

#[derive(Clone, Copy)]
pub(crate) struct OrderSpec {
    /// A file with a `key_of` function, which `shaders/plugin.rs` joins to `candidates.wgsl`.
    pub keys: KernelName,
    /// How many ids there are.
    pub length: u32,
    /// Without a sort, the ids that are not culled stay in ascending order.
    pub sorts: bool,
    /// Whether the first candidates stand for the ids of another order.
    pub is_presorted: bool,
}

impl OrderSpec {
    pub fn new(keys: KernelName, length: u32) -> Self {
        Self { keys, length, sorts: true, is_presorted: false }
    }

    fn kernels(self) -> [KernelName; 2] {
        [self.keys, KernelName::new("kernels/order/compact.wgsl")]
            .map(|kernel| kernel.flag("PRESORTED", self.is_presorted))
    }

    /// Compiles all that such an order would use, and allocates nothing.
    pub fn warm(self, engine: &mut Engine) -> Status {
        let spec = SortSpec::pairs::<u32>(capacity_for(self.length, 0));
        let limits = engine.limits.clone();
        for path in [Path::StandIn, Path::Tuned] {
            path.checked(engine, |_, tuning| {
                Ok((
                    Plan::sort(&spec, Context { tuning, limits: &limits, has_gpu_count: true })?,
                    (),
                ))
            })?;
        }
        self.require_kernels(engine)
    }

    /// After the sort, whose check says whether these can have subgroups.
    pub fn require_kernels(self, engine: &mut Engine) -> Status {
        engine.require_all(self.kernels())
    }
}

/// The fastest kernels depend on the capacity. While they compile, radix passes stand in, whose
/// kernels serve any capacity. So an order that has been ready once stays ready as it grows.
#[derive(Clone, Copy)]
pub(crate) enum Path {
    StandIn,
    Tuned,
}

impl Path {
    pub fn checked<T>(
        self,
        engine: &mut Engine,
        plan: impl Fn(&Sorter, &Tuning) -> Result<(Plan, T), SortError>,
    ) -> Status<(Sorter, Plan, T)> {
        match self {
            Self::StandIn => {
                let checked = engine.checked(|sorter| plan(sorter, &sorter.tuning().radix_only()));
                checked.inspect(|(sorter, ..)| engine.sorter = sorter.clone())
            }
            Self::Tuned => engine.checked(|sorter| plan(sorter, sorter.tuning())),
        }
    }
}

#[derive(Default)]
pub(crate) struct GpuOrder {
    candidates: GpuArray,
    tile_counts: GpuArray,
    pub keys: GpuArray,
    pub ids: GpuArray,
    draw_args: Option<wgpu::Buffer>,
    sort: Option<Arc<PreparedSort>>,
    is_tuned: bool,
    /// What it holds in this frame.
    spec: Option<OrderSpec>,
}

impl GpuOrder {
    /// The order, if it is made in this frame.
    pub fn ready(&self) -> Option<&Self> {
        self.spec.is_some().then_some(self)
    }

    /// To be called in every frame, unless the order is reset or not recorded.
    pub fn prepare(&mut self, engine: &mut Engine, spec: OrderSpec) -> Status {
        self.spec = None;
        self.draw_args.get_or_insert_with(|| {
            let usage = BufferUsages::INDIRECT | BufferUsages::UNIFORM | BufferUsages::COPY_SRC;
            create_storage(&engine.device, "gpu_sort draw args", 5 * WORD, usage)
        });
        self.tile_counts.fit(engine, spec.length.div_ceil(SHAPE.tile()), WORD as usize);
        for array in [&mut self.candidates, &mut self.keys, &mut self.ids] {
            if array.fit(engine, spec.length, WORD as usize) {
                (self.sort, self.is_tuned) = (None, false);
            }
        }
        if spec.sorts && self.sort.is_none() {
            self.sort = Some(self.prepare_sort(engine, Path::StandIn)?);
        }
        spec.require_kernels(engine)?;
        if spec.sorts
            && !self.is_tuned
            && let Ok(sort) = self.prepare_sort(engine, Path::Tuned)
        {
            (self.sort, self.is_tuned) = (Some(sort), true);
        }
        self.spec = Some(spec);
        Ok(())
    }

    fn prepare_sort(&self, engine: &mut Engine, path: Path) -> Status<Arc<PreparedSort>> {
        let buffers = SortBuffers::new(self.keys.buffer())
            .values(self.ids.buffer())
            .count(self.draw_args(), COUNT_WORD);
        let spec = SortSpec::pairs::<u32>(self.keys.capacity());
        let (sorter, plan, bindings) =
            path.checked(engine, |sorter, tuning| sorter.plan_sort(&spec, buffers, tuning))?;
        Ok(sorter.instantiate(&plan, &bindings)?.into())
    }

    /// Does nothing unless the order is ready. `buffers` gives what its `key_of` reads.
    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        buffers: impl FnOnce() -> Buffers<'a>,
    ) {
        let Some(spec) = self.spec else { return };
        let mut buffers = buffers();
        buffers.extend([
            ("candidates", self.candidates.binding()),
            ("tile_counts", self.tile_counts.binding()),
        ]);
        buffers.extend(self.named(["keys", "ids", "draw_args"]));
        let threads = spec.length.div_ceil(SHAPE.tile()).max(1) * SHAPE.threads;
        for kernel in spec.kernels() {
            recording.dispatch(kernel, &buffers, threads);
        }
        if spec.sorts {
            recording.sort(self.sort.as_ref().expect("a prepared sort"), spec.length);
        }
    }

    /// A word for each id, in which the order has its keys while it is being made. They may be put
    /// there beforehand, and afterwards it is free.
    pub fn candidates(&self) -> &GpuArray {
        &self.candidates
    }

    /// The words `6, count, 0, 0, 0`.
    pub fn draw_args(&self) -> &wgpu::Buffer {
        self.draw_args.as_ref().expect("a prepared order")
    }

    /// Its keys, ids and `draw_args`, by the names that a kernel has for them.
    pub fn named(
        &self,
        [keys, ids, args]: [&'static str; 3],
    ) -> [(&'static str, BufferBinding<'_>); 3] {
        [
            (keys, self.keys.binding()),
            (ids, self.ids.binding()),
            (args, self.draw_args().as_entire_buffer_binding()),
        ]
    }

    /// The same, but an order that is not ready reads as an empty one.
    pub fn named_or_empty<'a>(
        &'a self,
        names: [&'static str; 3],
        engine: &'a Engine,
    ) -> [(&'static str, BufferBinding<'a>); 3] {
        match self.ready() {
            Some(order) => order.named(names),
            None => names.map(|name| (name, engine.zeros.as_entire_buffer_binding())),
        }
    }
}
