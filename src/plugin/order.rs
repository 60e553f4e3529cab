//! The path that all the plugin's orders take: a kernel makes a key for each id, the culled ones are
//! dropped, and the rest are sorted.

use std::sync::Arc;

use wgpu::BufferBinding;

use super::{
    buffers::GpuArray,
    engine::{Engine, KernelName, SHAPE},
};
use crate::{
    SortSpec,
    gpu::{
        PreparedSort, SortBuffers,
        buffers::{WORD, create_storage},
        tuning::Tuning,
    },
};

/// Where in `draw_args` the count is.
const COUNT_WORD: u32 = 1;
pub(super) const COUNT_OFFSET: u64 = COUNT_WORD as u64 * WORD;

/// Whose `key_of` function `candidates.wgsl` calls.
#[derive(Clone, Copy)]
pub(super) enum Keys {
    View,
    Origin,
    Particles,
    OwnKeyParticles,
    #[cfg(feature = "draw")]
    Streams,
    #[cfg(feature = "draw")]
    Runs,
}

impl Keys {
    fn kernel(self) -> KernelName {
        let with = |def| KernelName::new("kernels/order/candidates.wgsl").flag(def, true);
        match self {
            Self::View => with("VIEW_KEYS"),
            Self::Origin => with("ORIGIN_KEYS"),
            Self::Particles => with("PARTICLE_KEYS"),
            Self::OwnKeyParticles => with("PARTICLE_KEYS").flag("OWN_KEYS", true),
            #[cfg(feature = "draw")]
            Self::Streams => with("STREAM_KEYS"),
            #[cfg(feature = "draw")]
            Self::Runs => with("RUN_KEYS"),
        }
    }
}

/// How to make keys, and the buffers that it takes.
pub(super) struct KeyKernel<'a> {
    pub keys: Keys,
    pub buffers: Vec<(&'static str, BufferBinding<'a>)>,
    /// How many ids there are.
    pub length: u32,
    /// The first candidates stand for the ids of this order.
    pub presorted: Option<&'a GpuOrder>,
}

pub(super) struct GpuOrder {
    candidates: GpuArray,
    tile_counts: GpuArray,
    pub keys: GpuArray,
    pub ids: GpuArray,
    pub draw_args: wgpu::Buffer,
    sort: Option<Arc<PreparedSort>>,
    is_tuned: bool,
}

impl GpuOrder {
    pub fn new(engine: &Engine) -> Self {
        let usage = wgpu::BufferUsages::INDIRECT | wgpu::BufferUsages::COPY_SRC;
        Self {
            candidates: GpuArray::default(),
            tile_counts: GpuArray::default(),
            keys: GpuArray::default(),
            ids: GpuArray::default(),
            draw_args: create_storage(&engine.device, "gpu_sort draw args", 5 * WORD, usage),
            sort: None,
            is_tuned: false,
        }
    }

    /// Queues this frame's sort, unless a kernel is still compiling.
    pub fn queue(&mut self, engine: &mut Engine, kernel: KeyKernel) -> Option<()> {
        let length = kernel.length;
        self.queue_unsorted(engine, kernel)?;
        if !self.is_tuned {
            self.prepare_sort(engine);
        }
        engine.sort(self.sort.as_ref()?, length);
        Some(())
    }

    /// Queues only the culling, which leaves ids in ascending order.
    pub fn queue_unsorted(&mut self, engine: &mut Engine, kernel: KeyKernel) -> Option<()> {
        let KeyKernel { keys, mut buffers, length, presorted } = kernel;
        let make_keys = engine.kernel(keys.kernel().flag("PRESORTED", presorted.is_some()))?;
        let compact = engine.kernel(
            KernelName::new("kernels/order/compact.wgsl").flag("PRESORTED", presorted.is_some()),
        )?;

        let tiles = length.div_ceil(SHAPE.tile()).max(1);
        self.tile_counts.fit(engine, tiles, WORD as usize);
        for array in [&mut self.candidates, &mut self.keys, &mut self.ids] {
            if array.fit(engine, length, WORD as usize) {
                (self.sort, self.is_tuned) = (None, false);
            }
        }
        let mut shared = vec![
            ("candidates", self.candidates.binding()),
            ("tile_counts", self.tile_counts.binding()),
        ];
        if let Some(presorted) = presorted {
            shared.extend([
                ("presorted_ids", presorted.ids.binding()),
                ("presorted_args", presorted.args_binding()),
            ]);
        }
        buffers.extend(shared.clone());
        engine.dispatch(&make_keys, &buffers, tiles);
        shared.extend([
            ("keys", self.keys.binding()),
            ("ids", self.ids.binding()),
            ("draw_args", self.args_binding()),
        ]);
        engine.dispatch(&compact, &shared, tiles);
        Some(())
    }

    pub fn args_binding(&self) -> BufferBinding<'_> {
        self.draw_args.as_entire_buffer_binding()
    }

    /// The fastest kernels depend on the capacity. While they compile, radix passes stand in, whose
    /// kernels serve any capacity. So an order that has been ready once stays ready as it grows.
    fn prepare_sort(&mut self, engine: &mut Engine) {
        let tuned = engine.sorter.tuning().clone();
        let stand_in =
            Tuning { small: tuned.small[..1].to_vec(), sample: Vec::new(), ..tuned.clone() };
        let spec = SortSpec::pairs::<u32>(self.keys.capacity());
        let buffers = SortBuffers::new(self.keys.buffer())
            .values(self.ids.buffer())
            .count(&self.draw_args, COUNT_WORD);
        let mut prepare = |tuning| {
            engine
                .prepare_sort(&spec, buffers, tuning)
                .map(|sort| sort.expect("the plugin's own buffers"))
        };
        if self.sort.is_none() {
            self.sort = prepare(&stand_in);
        }
        if let Some(sort) = self.sort.as_ref().and_then(|_| prepare(&tuned)) {
            (self.sort, self.is_tuned) = (Some(sort), true);
        }
    }
}
