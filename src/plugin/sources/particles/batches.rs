//! Groups emitters into as few dispatches as their buffers allow.

use std::{ops::Range, sync::Arc};

use bevy::{platform::collections::HashMap, prelude::*};
use wgpu::{Buffer, BufferBinding, BufferSize};

use super::layout::GpuEmitter;
use crate::{
    gpu::compile::Kernel,
    plugin::engine::{Buffers, Engine, KernelName, Mirror, PagedArray, Recording, SHAPE, Series},
};

/// As in `batch.wgsl`. All but the first few need `MANY_INPUTS`.
#[rustfmt::skip]
const INPUT_NAMES: [&str; 16] = [
    "input_a", "input_b", "input_c", "input_d", "input_e", "input_f", "input_g", "input_h",
    "input_i", "input_j", "input_k", "input_l", "input_m", "input_n", "input_o", "input_p",
];
pub(super) const MANY_INPUTS: &str = "MANY_INPUTS";
const FEW_INPUTS: usize = 4;
/// The storage buffers of a kernel besides its inputs.
const OTHER_BUFFERS: usize = 4;

pub(super) fn has_many_inputs(engine: &Engine) -> bool {
    engine.limits.max_storage_buffers_per_shader_stage as usize >= INPUT_NAMES.len() + OTHER_BUFFERS
}

fn max_inputs(engine: &Engine) -> usize {
    if has_many_inputs(engine) { INPUT_NAMES.len() } else { FEW_INPUTS }
}

pub(super) fn gather_kernel(engine: &Engine) -> KernelName {
    KernelName::new("kernels/particles/gather.wgsl").flag(MANY_INPUTS, has_many_inputs(engine))
}

/// A user's buffer, and how much of it is read.
#[derive(Clone, PartialEq)]
pub(super) struct Input {
    pub buffer: Buffer,
    size: Option<BufferSize>,
}

impl From<BufferBinding<'_>> for Input {
    fn from(binding: BufferBinding) -> Self {
        Self { buffer: binding.buffer.clone(), size: binding.size }
    }
}

impl Input {
    fn binding(&self) -> BufferBinding<'_> {
        BufferBinding { buffer: &self.buffer, offset: 0, size: self.size }
    }
}

/// What one emitter asks of one kernel.
pub(super) struct Job<'a> {
    /// `None` to gather.
    pub key_function: Option<&'a Arc<Kernel>>,
    pub inputs: [Option<&'a Input>; 3],
    pub threads: u32,
}

/// Where a job is done.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    batch: usize,
    index: u32,
    first_workgroup: u32,
    /// A byte for each.
    inputs: u32,
}

#[derive(Default)]
struct Batch {
    key_function: Option<Arc<Kernel>>,
    inputs: Vec<Input>,
    rows: Range<u32>,
    workgroups: u32,
}

impl Batch {
    /// Returns the number of an input that covers this one.
    fn bind(&mut self, input: &Input) -> u8 {
        let known = self.inputs.iter().position(|known| known.buffer == input.buffer);
        let number = known.unwrap_or_else(|| {
            self.inputs.push(input.clone());
            self.inputs.len() - 1
        });
        self.inputs[number].size = self.inputs[number].size.max(input.size);
        number as u8
    }
}

/// Deals out seats.
#[derive(Default)]
pub(super) struct Seating<'a> {
    batches: Vec<Batch>,
    /// Jobs of one kernel that read the same buffers are in one batch.
    by_buffers: HashMap<(Option<&'a Arc<Kernel>>, [Option<&'a Buffer>; 3]), usize>,
    latest: HashMap<Option<&'a Arc<Kernel>>, usize>,
}

impl<'a> Seating<'a> {
    /// `None` if there is nothing to do.
    pub fn seat(&mut self, engine: &Engine, job: Job<'a>) -> Option<Seat> {
        let Job { key_function, inputs, threads: threads @ 1.. } = job else { return None };
        let buffers = inputs.map(|input| input.map(|input| &input.buffer));
        let number = *self.by_buffers.entry((key_function, buffers)).or_insert_with(|| {
            let room = max_inputs(engine) - buffers.iter().flatten().count();
            let latest = self.latest.get(&key_function).copied();
            latest.filter(|&latest| self.batches[latest].inputs.len() <= room).unwrap_or_else(
                || {
                    self.batches.push(Batch { key_function: key_function.cloned(), ..default() });
                    self.latest.insert(key_function, self.batches.len() - 1);
                    self.batches.len() - 1
                },
            )
        });
        let batch = &mut self.batches[number];
        let [a, b, c] = inputs.map(|input| input.map_or(0, |input| batch.bind(input)));
        let inputs = u32::from_le_bytes([a, b, c, 0]);
        let seat = Seat {
            batch: number,
            index: batch.rows.end,
            first_workgroup: batch.workgroups,
            inputs,
        };
        batch.rows.end += 1;
        batch.workgroups += threads.div_ceil(SHAPE.threads);
        Some(seat)
    }
}

#[derive(Default)]
pub(super) struct Batches {
    all: Vec<Batch>,
    series: Series,
    /// One for each seat.
    rows: PagedArray<GpuEmitter>,
    /// Each batch's rows, as a uniform.
    ranges: Mirror,
}

impl Batches {
    /// Every seat must then be filled.
    pub fn adopt(&mut self, engine: &Engine, seating: Seating) {
        (self.all, self.series) = (seating.batches, default());
        let stride = range_stride(engine) as usize / size_of::<u32>();
        let (mut ranges, mut end) = (vec![0; self.all.len() * stride], 0);
        for (batch, range) in self.all.iter_mut().zip(ranges.chunks_mut(stride)) {
            batch.rows = end..end + batch.rows.end;
            end = batch.rows.end;
            range[..2].copy_from_slice(&[batch.rows.start, end]);
        }
        self.ranges.set_slice(engine, &ranges);
    }

    pub fn fill(&mut self, seat: Seat, mut emitter: GpuEmitter) {
        (emitter.inputs, emitter.first_workgroup) = (seat.inputs, seat.first_workgroup);
        self.rows.set(self.all[seat.batch].rows.start + seat.index, emitter);
    }

    pub fn upload(&mut self, engine: &Engine) {
        self.rows.upload(engine, self.all.last().map_or(0, |last| last.rows.end));
    }

    /// Runs the batches of key functions, or else those that gather. `buffers` has the rest that they read.
    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        key_functions: bool,
        mut buffers: Buffers<'a>,
    ) {
        let engine = recording.engine;
        buffers.push(("emitters", self.rows.binding()));
        recording.series(&self.series, &buffers, |mut binder| {
            let dispatch = |(index, batch): (u64, &Batch)| {
                let (offset, size) = (index * range_stride(engine), BufferSize::new(16));
                let mut buffers = buffers.clone();
                buffers.push(("batch", BufferBinding { offset, size, ..self.ranges.binding() }));
                // The kernel has a fixed number of inputs, so the spare ones repeat this batch's buffers.
                let inputs = batch.inputs.iter().cycle().take(max_inputs(engine));
                buffers.extend(INPUT_NAMES.into_iter().zip(inputs.map(Input::binding)));
                let kernel =
                    batch.key_function.as_deref().unwrap_or(engine.required(gather_kernel(engine)));
                binder.bind(kernel, &buffers, batch.workgroups * SHAPE.threads)
            };
            let batches = (0..).zip(&self.all);
            batches
                .filter(|(_, it)| it.key_function.is_some() == key_functions)
                .map(dispatch)
                .collect()
        });
    }
}

fn range_stride(engine: &Engine) -> u64 {
    engine.limits.min_uniform_buffer_offset_alignment.into()
}
