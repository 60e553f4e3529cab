//! Groups emitters into as few dispatches as their buffers allow.

use bevy::{platform::collections::HashMap, prelude::*};
use wgpu::BufferBinding;

use super::emitter::{GpuEmitter, Inputs};
use crate::plugin::engine::{Engine, KernelName, SHAPE};

/// As in `inputs.wgsl`. All but the first few need `MANY_INPUTS`.
#[rustfmt::skip]
pub(super) const INPUT_NAMES: [&str; 16] = [
    "input_a", "input_b", "input_c", "input_d", "input_e", "input_f", "input_g", "input_h",
    "input_i", "input_j", "input_k", "input_l", "input_m", "input_n", "input_o", "input_p",
];
const FEW_INPUTS: usize = 4;
/// The storage buffers of `gather.wgsl` itself.
const OTHER_BUFFERS: usize = 4;

#[derive(Default)]
pub(super) struct Batch<'a> {
    pub inputs: Vec<BufferBinding<'a>>,
    pub emitters: Vec<GpuEmitter>,
    pub workgroups: u32,
}

pub(super) struct Batches<'a> {
    pub all: Vec<Batch<'a>>,
    max_inputs: usize,
    /// Emitters that read the same buffers are in one batch.
    by_buffers: HashMap<[Option<&'a wgpu::Buffer>; 3], usize>,
}

impl<'a> Batches<'a> {
    pub fn new(engine: &Engine) -> Self {
        let room = engine.limits.max_storage_buffers_per_shader_stage as usize - OTHER_BUFFERS;
        let max_inputs = if room >= INPUT_NAMES.len() { INPUT_NAMES.len() } else { FEW_INPUTS };
        Self { all: Vec::new(), max_inputs, by_buffers: default() }
    }

    pub fn kernel(&self) -> KernelName {
        KernelName::new("kernels/particles/gather.wgsl")
            .flag("MANY_INPUTS", self.max_inputs > FEW_INPUTS)
    }

    pub fn push(&mut self, mut emitter: GpuEmitter, inputs: Inputs<'a>) {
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

impl<'a> Batch<'a> {
    /// Returns the number of an input that covers `binding`.
    fn bind(&mut self, binding: BufferBinding<'a>) -> u32 {
        let known = self.inputs.iter().position(|input| input.buffer == binding.buffer);
        let number = known.unwrap_or_else(|| {
            self.inputs.push(binding.clone());
            self.inputs.len() - 1
        });
        self.inputs[number].size = self.inputs[number].size.max(binding.size);
        number as u32
    }
}
