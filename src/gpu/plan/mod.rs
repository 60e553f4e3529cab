//! Picks the algorithm and lays out its dispatches as data, without touching a device.

mod radix;
mod sample;

use encase::ShaderType;

use super::{
    buffers::{WORD, check_bindable},
    compile::{Checks, Variant},
    tuning::{Shape, Tuning},
};
use crate::{SortError, SortSpec, key::KeyType, spec::Values};

/// `Params` in `request.wgsl`.
#[derive(Clone, Copy, Debug, Default, ShaderType)]
pub(super) struct Params {
    key_flip: u32,
    key_mask: u32,
    pub count_word: u32,
    digit_shift: u32,
    max_blocks: u32,
}

/// A buffer that a dispatch binds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    Keys,
    Values,
    Scratch(usize),
}

/// How many workgroups a dispatch needs for a count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    elements_each: u32,
    extra: u32,
    at_most: u32,
}

impl Grid {
    fn fixed(workgroups: u32) -> Self {
        Self { elements_each: u32::MAX, extra: workgroups, at_most: workgroups }
    }

    fn one_for_every(elements_each: u32, at_most: u32) -> Self {
        Self { elements_each, extra: 0, at_most }
    }

    pub fn workgroups(self, count: u32) -> u32 {
        (count.div_ceil(self.elements_each) + self.extra).min(self.at_most)
    }
}

#[derive(Debug)]
pub(super) struct Step {
    pub variant: Variant,
    pub params: Params,
    pub buffers: Vec<(&'static str, Slot)>,
    pub grid: Grid,
}

#[derive(Debug)]
pub(super) struct Plan {
    /// Sorts any count up to `small_count` by itself.
    pub small: Step,
    pub small_count: u32,
    /// Sort any count up to the capacity. Empty if `small` does.
    pub steps: Vec<Step>,
    /// The size of each scratch buffer.
    pub scratch: Vec<u64>,
}

impl Plan {
    pub fn new(
        spec: &SortSpec,
        has_gpu_count: bool,
        tuning: &Tuning,
        limits: &wgpu::Limits,
    ) -> Result<Self, SortError> {
        check_bindable("keys", u64::from(spec.capacity) * WORD, limits)?;
        let mut planner = Planner {
            spec,
            has_gpu_count,
            tuning,
            params: Params {
                key_flip: spec.key.flip(spec.order),
                key_mask: spec.key_mask()?,

                ..Default::default()
            },
            steps: Vec::new(),
            scratch: Vec::new(),
        };
        let shape = *(tuning.small.iter())
            .find(|shape| shape.tile() >= spec.capacity)
            .or(tuning.small.last())
            .expect("a tuning has a small sort");
        if spec.capacity > shape.tile() {
            let pairs_fit =
                check_bindable("scratch", u64::from(spec.capacity) * 2 * WORD, limits).is_ok();
            match tuning.sample.iter().find(|row| spec.capacity <= row.up_to) {
                Some(row) if pairs_fit && radix::passes(spec) >= row.beats_passes => {
                    planner.sample_sort(row)
                }
                _ => planner.radix_sort(),
            }
        }
        for &size in &planner.scratch {
            check_bindable("scratch", size, limits)?;
        }
        let small = Step {
            variant: planner.sorting_variant("kernels/small.wgsl", shape),
            params: planner.params,
            buffers: vec![("keys", Slot::Keys), ("values", Slot::Values)],
            grid: Grid::fixed(1),
        };
        Ok(Self {
            small,
            small_count: shape.tile(),
            steps: planner.steps,
            scratch: planner.scratch,
        })
    }
}

/// A plan in the making.
struct Planner<'a> {
    spec: &'a SortSpec,
    has_gpu_count: bool,
    tuning: &'a Tuning,
    params: Params,
    steps: Vec<Step>,
    scratch: Vec<u64>,
}

impl Planner<'_> {
    fn reserve(&mut self, elements: u32, words_each: u32) -> Slot {
        self.scratch.push(u64::from(elements) * u64::from(words_each) * WORD);
        Slot::Scratch(self.scratch.len() - 1)
    }

    fn variant(&self, path: &'static str, shape: Shape, memory_words: u32) -> Variant {
        Variant::new(path, Checks::Proven)
            .workgroup(self.tuning, shape, memory_words)
            .flag("GPU_COUNT", self.has_gpu_count)
            .flag("FLOAT_KEYS", self.spec.key == KeyType::Float)
    }

    /// A kernel that sorts a tile and writes it to the caller's buffers.
    fn sorting_variant(&self, path: &'static str, shape: Shape) -> Variant {
        self.variant(path, shape, shape.scanned_tile())
            .flag("READ_VALUES", self.spec.values == Values::Given)
            .flag("WRITE_VALUES", self.spec.values != Values::None)
    }
}
