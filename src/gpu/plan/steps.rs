//! The dispatches of a plan, and the means to add them that all algorithms share.

use encase::ShaderType;

use crate::{
    SortSpec,
    gpu::{
        buffers::{Slot, WORD},
        tuning::{Shape, Tuning},
        variant::{Checks, Variant},
    },
    key::KeyType,
    spec::Values,
};

/// For kernels in which threads work alone.
pub(super) const ELEMENTWISE: Shape = Shape { threads: 256, items: 2 };

/// `Params` in `request.wgsl`.
#[derive(Clone, Copy, Debug, Default, ShaderType)]
pub(crate) struct Params {
    pub key_flip: u32,
    pub key_mask: u32,
    pub count_word: u32,
    pub digit_shift: u32,
    pub max_blocks: u32,
    pub segments: u32,
    pub run_length: u32,
    pub fan_in: u32,
    pub earlier_passes: u32,
    pub seed: u32,
    pub splitter_mask: u32,
}

/// By their names in WGSL. A kernel may leave some out.
pub(super) type Buffers = Vec<(&'static str, Slot)>;

/// How many workgroups a dispatch needs for a count.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Workgroups {
    elements_each: u32,
    extra: u32,
    at_most: u32,
}

impl Workgroups {
    pub fn fixed(workgroups: u32) -> Self {
        Self { elements_each: u32::MAX, extra: workgroups, at_most: workgroups }
    }

    pub fn one_for_every(elements_each: u32, at_most: u32) -> Self {
        Self { elements_each, extra: 0, at_most }
    }

    pub fn for_count(self, count: u32) -> u32 {
        (count.div_ceil(self.elements_each) + self.extra).clamp(1, self.at_most)
    }
}

#[derive(Debug)]
pub(crate) struct Step {
    pub variant: Variant,
    pub params: Params,
    pub buffers: Buffers,
    pub workgroups: Workgroups,
}

/// What a plan depends on besides its spec.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub tuning: &'a Tuning,
    pub limits: &'a wgpu::Limits,
    pub has_gpu_count: bool,
}

/// Makes the buffers from `first` on large enough for `sizes` too.
pub(super) fn share_scratch(scratch: &mut Vec<u64>, first: usize, sizes: &[u64]) {
    scratch.resize(scratch.len().max(first + sizes.len()), 0);
    scratch[first..].iter_mut().zip(sizes).for_each(|(size, &needed)| *size = needed.max(*size));
}

/// A plan in the making.
pub(super) struct Planner<'a> {
    pub spec: &'a SortSpec,
    pub context: Context<'a>,
    pub tuning: &'a Tuning,
    pub params: Params,
    pub steps: Vec<Step>,
    pub scratch: Vec<u64>,
}

impl<'a> Planner<'a> {
    pub fn new(spec: &'a SortSpec, context: Context<'a>) -> Self {
        let params = Params {
            key_flip: spec.key.flip(spec.order),
            key_mask: spec.key_mask().expect("a checked spec") as u32,
            segments: spec.segments.unwrap_or(0),
            seed: context.tuning.seed,
            splitter_mask: if context.tuning.blind { 0 } else { u32::MAX },
            ..Default::default()
        };
        Self {
            spec,
            context,
            tuning: context.tuning,
            params,
            steps: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub fn reserve(&mut self, elements: u32, words_each: u32) -> Slot {
        self.scratch.push(u64::from(elements.max(1)) * u64::from(words_each) * WORD);
        Slot::Scratch(self.scratch.len() - 1)
    }

    pub fn push(&mut self, variant: Variant, buffers: Buffers, workgroups: Workgroups) {
        self.steps.push(Step { variant, params: self.params, buffers, workgroups });
    }

    /// For a kernel whose workgroups take more than one share if there are too few of them.
    pub fn workgroups(&self, elements_each: u32, extra: u32) -> Workgroups {
        Workgroups { elements_each, extra, at_most: self.tuning.max_workgroups }
    }

    pub fn variant(&self, path: &'static str, shape: Shape, memory_words: u32) -> Variant {
        Variant::new(path, Checks::Proven)
            .workgroup(self.tuning, shape, memory_words)
            .flag("GPU_COUNT", self.context.has_gpu_count)
            .flag("FLOAT_KEYS", self.spec.key == KeyType::Float)
    }

    /// A kernel that sorts a tile and writes it to the caller's buffers.
    pub fn sorting_variant(&self, path: &'static str, shape: Shape) -> Variant {
        self.variant(path, shape, shape.sorted_tile())
            .flag("READ_VALUES", self.spec.values.are_given())
            .flag("WRITE_VALUES", self.spec.values != Values::None)
    }
}

#[test]
fn params_match_their_twin() {
    crate::twins::assert_twins!(
        encase Params {
            key_flip, key_mask, count_word, digit_shift, max_blocks, segments, run_length,
            fan_in, earlier_passes, seed, splitter_mask
        } == "Params" in "kernels/request.wgsl"
    );
}
