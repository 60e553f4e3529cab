//! Interleaves lanes of pieces that cannot share a draw.
//!
//! The CPU does not know in which order they alternate, so within each part it draws all of them in
//! turn for a number of *rounds*. A new round starts wherever the order goes back to an earlier lane.
//! Where that takes more rounds than there are, they become equal slices by depth.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering},
};

use bevy::prelude::*;
use encase::ShaderType;
use wgpu::BufferUsages;

use crate::{
    gpu::buffers::WORD,
    plugin::{
        engine::{Buffers, Engine, GpuArray, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
        lanes::lane::Source,
        sources::cameras::DrawBudget,
        status::Status,
    },
};

pub(crate) const PIECE_LANE_KEYS: KernelName = KernelName::new("kernels/draw/piece_lane_keys.wgsl");
const TURN_KEYS: KernelName = KernelName::new("kernels/draw/turn_keys.wgsl");
const PICKED_IDS: KernelName = KernelName::new("kernels/draw/picked_ids.wgsl");
const ROUNDS: KernelName = KernelName::new("kernels/draw/rounds.wgsl");

/// Every part needs all its rounds, so among very many cutters each gets fewer.
const MAX_DRAWS: u32 = 16_384;

/// How many rounds keep the order exact if it changes lanes no more often than the budget allows.
fn rounds_for(budget: DrawBudget, lanes: u32, parts: u32) -> u32 {
    // At worst it goes down through all lanes, up once, and down again.
    let changes = u32::from(budget.0);
    (1 + changes - changes / lanes).min(MAX_DRAWS / parts.saturating_mul(lanes)).max(1)
}

/// `Params` in `rounds.wgsl`.
#[derive(ShaderType)]
struct Params {
    parts: u32,
    rounds: u32,
}

#[derive(Default)]
pub(crate) struct Rounds {
    length: u32,
    /// See [`Source::Entities`].
    picked: GpuOrder,
    /// With several lanes, the ranks at which the order goes back to an earlier one.
    turns: GpuOrder,
    params: Mirror,
    count: u32,
    /// By round, its first rank.
    starts: GpuArray,
    sliced: Option<Arc<Gauge>>,
}

/// How many parts had too few rounds, on its way back from the GPU.
struct Gauge {
    counter: wgpu::Buffer,
    staging: wgpu::Buffer,
    is_busy: AtomicBool,
    latest: AtomicU32,
}

impl Rounds {
    /// Compiles the kernels for one lane and for several, so that nothing vanishes when their number changes.
    pub fn require(engine: &mut Engine) -> Status {
        Source::Whole.require(engine)?;
        engine.require_all([PIECE_LANE_KEYS, TURN_KEYS, PICKED_IDS, ROUNDS])?;
        Source::Rounds.require(engine)
    }

    /// There are `length` pieces. Returns how many rounds each part has.
    pub fn prepare(
        &mut self,
        engine: &mut Engine,
        length: u32,
        budget: DrawBudget,
        lanes: u32,
        parts: u32,
    ) -> Status<u32> {
        let order = |keys, sorts| OrderSpec { sorts, ..OrderSpec::new(keys, length) };
        self.picked.prepare(engine, order(PIECE_LANE_KEYS, lanes > 1))?;
        match lanes {
            1 => self.turns = default(),
            _ => self.turns.prepare(engine, order(TURN_KEYS, false))?,
        }
        let rounds = rounds_for(budget, lanes, parts);
        (self.length, self.count) = (length, parts * rounds);
        self.params.set(engine, &Params { parts, rounds });
        self.starts.fit(engine, self.count + 1, size_of::<u32>());
        self.sliced.get_or_insert_with(|| Arc::new(Gauge::new(&engine.device)));
        Ok(rounds)
    }

    /// The piece that each picked rank stands for.
    pub fn picked_ids(&self) -> &GpuArray {
        self.picked.candidates()
    }

    /// As of a few frames ago.
    pub fn sliced_parts(&self) -> u32 {
        self.sliced.as_ref().map_or(0, |gauge| gauge.latest.load(Ordering::Relaxed))
    }

    /// `buffers` has the order, its cuts, and each piece's owner and lane. It gains what [`Source::Rounds`] reads.
    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, buffers: &mut Buffers<'a>) {
        let (engine, gauge) = (recording.engine, self.sliced.as_ref().expect("prepared rounds"));
        self.picked.record(recording, || buffers.clone());
        self.turns.record(recording, || buffers.clone());

        buffers.extend(self.picked.named(Source::PICKED));
        buffers.extend(self.turns.named_or_empty(["turn_keys", "turn_ranks", "turn_args"], engine));
        buffers.extend([
            ("picked_ids", self.picked_ids().binding()),
            ("params", self.params.binding()),
            ("starts", self.starts.binding()),
            ("sliced_parts", gauge.counter.as_entire_buffer_binding()),
        ]);
        recording.dispatch(PICKED_IDS, buffers, self.length);
        recording.dispatch(ROUNDS, buffers, self.count);
        gauge.record(recording);
    }
}

impl Gauge {
    fn new(device: &wgpu::Device) -> Self {
        let buffer = |usage| {
            let (label, usage) = (Some("gpu_sort gauge"), usage | BufferUsages::COPY_DST);
            device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size: WORD,
                usage,
                mapped_at_creation: false,
            })
        };
        let counter = buffer(BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        Self {
            counter,
            staging: buffer(BufferUsages::MAP_READ),
            is_busy: default(),
            latest: default(),
        }
    }

    fn record<'a>(self: &'a Arc<Self>, recording: &mut Recording<'a>) {
        recording.before_pass(|encoder| encoder.clear_buffer(&self.counter, 0, None));
        if self.is_busy.swap(true, Ordering::Acquire) {
            return;
        }
        let (gauge, is_alive) = (self.clone(), recording.engine.life_sign());
        recording.after_pass(|encoder| {
            encoder.copy_buffer_to_buffer(&self.counter, 0, &self.staging, 0, WORD);
            encoder.map_buffer_on_submit(&self.staging, wgpu::MapMode::Read, .., move |mapped| {
                if mapped.is_ok() && is_alive() {
                    let count = bytemuck::pod_read_unaligned(&gauge.staging.get_mapped_range(..));
                    gauge.latest.store(count, Ordering::Relaxed);
                    gauge.staging.unmap();
                    gauge.is_busy.store(false, Ordering::Release);
                }
            });
        });
    }
}

#[test]
fn structs_match_their_twins() {
    crate::twins::assert_twins!(encase Params { parts, rounds } == "Params" in "kernels/draw/rounds.wgsl");
}

#[test]
fn there_are_rounds_for_the_worst_order_within_the_budget() {
    for (lanes, budget) in [(1, 0), (2, 64), (3, 64), (5, 7), (9, 4)] {
        let worst = Vec::from_iter((0..lanes).rev().cycle().take(budget as usize + 1));
        let turns = worst.windows(2).filter(|pair| pair[1] < pair[0]).count() as u32;
        assert_eq!(rounds_for(DrawBudget(budget), lanes, 3), turns + 1);
    }
    assert_eq!(rounds_for(default(), 2, 100_000), 1);
}
