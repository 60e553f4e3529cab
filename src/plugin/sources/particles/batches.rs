//! Groups emitters into as few dispatches as their buffers allow.

use bevy::{platform::collections::HashMap, prelude::*};
use wgpu::{Buffer, BufferBinding, BufferSize};

use super::layout::GpuEmitter;
use crate::plugin::engine::{Engine, KernelName, SHAPE};

/// As in `inputs.wgsl`. All but the first few need `MANY_INPUTS`.
#[rustfmt::skip]
const INPUT_NAMES: [&str; 16] = [
    "input_a", "input_b", "input_c", "input_d", "input_e", "input_f", "input_g", "input_h",
    "input_i", "input_j", "input_k", "input_l", "input_m", "input_n", "input_o", "input_p",
];
const FEW_INPUTS: usize = 4;
/// The storage buffers of `gather.wgsl` itself.
const OTHER_BUFFERS: usize = 4;

fn max_inputs(engine: &Engine) -> usize {
    let room = engine.limits.max_storage_buffers_per_shader_stage as usize - OTHER_BUFFERS;
    if room >= INPUT_NAMES.len() { INPUT_NAMES.len() } else { FEW_INPUTS }
}

pub(super) fn kernel(engine: &Engine) -> KernelName {
    KernelName::new("kernels/particles/gather.wgsl")
        .flag("MANY_INPUTS", max_inputs(engine) > FEW_INPUTS)
}

#[derive(Default)]
pub(super) struct Batch {
    /// Each buffer, and how much of it is read.
    inputs: Vec<(Buffer, Option<BufferSize>)>,
    pub emitters: Vec<GpuEmitter>,
    pub workgroups: u32,
}

pub(super) struct Batches<'a> {
    pub all: Vec<Batch>,
    max_inputs: usize,
    /// Emitters that read the same buffers are in one batch.
    by_buffers: HashMap<[Option<&'a Buffer>; 3], usize>,
}

impl<'a> Batches<'a> {
    pub fn new(engine: &Engine) -> Self {
        Self { all: Vec::new(), max_inputs: max_inputs(engine), by_buffers: default() }
    }

    pub fn push(&mut self, mut emitter: GpuEmitter, inputs: [Option<BufferBinding<'a>>; 3]) {
        let buffers = inputs.each_ref().map(|input| input.as_ref().map(|binding| binding.buffer));
        let index = *self.by_buffers.entry(buffers).or_insert_with(|| {
            let room_left = |batch: &Batch| self.max_inputs - batch.inputs.len();
            if self.all.last().map_or(0, room_left) < buffers.iter().flatten().count() {
                self.all.push(default());
            }
            self.all.len() - 1
        });
        let batch = &mut self.all[index];
        emitter.inputs = inputs.map(|input| input.map_or(0, |input| batch.bind(input))).into();
        emitter.first_workgroup = batch.workgroups;
        batch.workgroups += emitter.max_count.div_ceil(SHAPE.threads);
        batch.emitters.push(emitter);
    }
}

impl Batch {
    /// Returns the number of an input that covers `binding`.
    fn bind(&mut self, binding: BufferBinding) -> u32 {
        let known = self.inputs.iter().position(|(buffer, _)| buffer == binding.buffer);
        let number = known.unwrap_or_else(|| {
            self.inputs.push((binding.buffer.clone(), None));
            self.inputs.len() - 1
        });
        self.inputs[number].1 = self.inputs[number].1.max(binding.size);
        number as u32
    }

    pub fn buffers<'a>(
        &'a self,
        engine: &'a Engine,
    ) -> impl Iterator<Item = (&'static str, BufferBinding<'a>)> {
        let used = self.inputs.iter().map(|(buffer, size)| BufferBinding {
            buffer,
            offset: 0,
            size: *size,
        });
        let unused = std::iter::repeat(engine.zeros.as_entire_buffer_binding());
        INPUT_NAMES.into_iter().zip(used.chain(unused))
    }
}
