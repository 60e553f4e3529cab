//! Picks the algorithm and lays out its dispatches as data, without touching a device.

mod grid;
mod indirect;
mod merge;
mod radix;
mod sample;

use encase::ShaderType;

use super::{
    buffers::{WORD, check_bindable},
    compile::{Checks, Variant},
    tuning::{Shape, Tuning},
    user::{UserFunction, UserModule},
};
use crate::{
    SortError, SortSpec,
    key::KeyType,
    spec::{Elements, Values},
};

/// `Params` in `request.wgsl`.
#[derive(Clone, Copy, Debug, Default, ShaderType)]
pub(super) struct Params {
    key_flip: u32,
    key_mask: u32,
    pub count_word: u32,
    digit_shift: u32,
    max_blocks: u32,
    segments: u32,
    run_length: u32,
}

/// A buffer that a dispatch binds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    Keys,
    Values,
    /// Any other buffer that outlives the sort.
    Named(&'static str),
    Scratch(usize),
}

/// By their names in WGSL. A kernel may leave some out.
type Buffers = Vec<(&'static str, Slot)>;

/// How many workgroups a dispatch needs for a count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Workgroups {
    elements_each: u32,
    extra: u32,
    at_most: u32,
}

impl Workgroups {
    fn fixed(workgroups: u32) -> Self {
        Self { elements_each: u32::MAX, extra: workgroups, at_most: workgroups }
    }

    fn one_for_every(elements_each: u32, at_most: u32) -> Self {
        Self { elements_each, extra: 0, at_most }
    }

    pub fn for_count(self, count: u32) -> u32 {
        (count.div_ceil(self.elements_each) + self.extra).clamp(1, self.at_most)
    }
}

#[derive(Debug)]
pub(super) struct Step {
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

#[derive(Debug)]
pub(crate) struct Plan {
    pub(super) capacity: u32,
    /// The bytes from one key to the next.
    pub(super) element_size: u32,
    /// Sort any count up to `small_count`, in fewer dispatches.
    pub(super) small: Vec<Step>,
    pub(super) small_count: u32,
    /// Sort any count up to the capacity. Empty if `small` do.
    pub(super) steps: Vec<Step>,
    /// The size of each scratch buffer.
    pub(super) scratch: Vec<u64>,
}

impl Plan {
    pub fn sort(spec: &SortSpec, context: Context) -> Result<Self, SortError> {
        spec.check()?;
        let user = match &spec.elements {
            Elements::KeyFunction(wgsl) => {
                Some(UserModule::new(wgsl, UserFunction::Key(spec.key, spec.key_bits))?)
            }
            Elements::Comparator(wgsl) => Some(UserModule::new(wgsl, UserFunction::Less)?),
            _ => None,
        };
        let element_size = match (&user, &spec.elements) {
            (Some(user), _) => user.element_size,
            (None, Elements::Records { size, .. }) => *size,
            (None, _) => spec.key_bits / 8,
        };
        for (name, size) in [("keys", element_size), ("values", spec.values.size())] {
            check_bindable(name, u64::from(spec.capacity) * u64::from(size), context.limits)?;
        }

        let is_plain =
            spec.elements == Elements::Keys && spec.key_bits == 32 && spec.values.size() <= 4;
        match (&user, &spec.elements) {
            (Some(user), Elements::Comparator(_)) => {
                let shape = merge::shape(context.tuning, element_size)?;
                Self::new(spec, context, element_size, shape.tile(), |planner| {
                    planner.merge_sort(user, shape)
                })
            }
            _ => Self::new(
                spec,
                context,
                element_size,
                small_count(spec, context.tuning),
                |planner| match is_plain {
                    true => planner.plain_sort(),
                    false => planner.indirect_sort(user.as_ref(), element_size),
                },
            ),
        }
    }

    /// Runs `plan` for the capacity, and for `small_count`.
    fn new(
        spec: &SortSpec,
        context: Context,
        element_size: u32,
        small_count: u32,
        plan: impl Fn(&mut Planner),
    ) -> Result<Self, SortError> {
        let mut scratch = Vec::new();
        let mut steps_for = |capacity| {
            let spec = SortSpec { capacity, ..spec.clone() };
            let mut planner = Planner::new(&spec, context);
            plan(&mut planner);
            share_scratch(&mut scratch, 0, &planner.scratch);
            planner.steps
        };
        let small = steps_for(small_count.min(spec.capacity));
        let steps = if spec.capacity > small_count { steps_for(spec.capacity) } else { Vec::new() };
        scratch.iter().try_for_each(|&size| check_bindable("scratch", size, context.limits))?;
        Ok(Self { capacity: spec.capacity, element_size, small, small_count, steps, scratch })
    }

    #[cfg(feature = "bevy")]
    pub fn variants(&self) -> impl Iterator<Item = &Variant> {
        self.small.iter().chain(&self.steps).map(|step| &step.variant)
    }
}

fn small_count(spec: &SortSpec, tuning: &Tuning) -> u32 {
    match spec.segments {
        Some(_) => tuning.segmented.window(),
        None => tuning.small.last().expect("a tuning has a small sort").tile(),
    }
}

/// Makes the buffers from `first` on large enough for `sizes` too.
fn share_scratch(scratch: &mut Vec<u64>, first: usize, sizes: &[u64]) {
    scratch.resize(scratch.len().max(first + sizes.len()), 0);
    scratch[first..].iter_mut().zip(sizes).for_each(|(size, &needed)| *size = needed.max(*size));
}

/// A plan in the making.
struct Planner<'a> {
    spec: &'a SortSpec,
    context: Context<'a>,
    tuning: &'a Tuning,
    params: Params,
    steps: Vec<Step>,
    scratch: Vec<u64>,
}

impl<'a> Planner<'a> {
    fn new(spec: &'a SortSpec, context: Context<'a>) -> Self {
        let params = Params {
            key_flip: spec.key.flip(spec.order),
            key_mask: spec.key_mask().expect("a checked spec") as u32,
            segments: spec.segments.unwrap_or(0),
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

    /// Sorts 32-bit keys with at most a 32-bit value each. All other sorts but the merge sort build on it.
    fn plain_sort(&mut self) {
        let (spec, tuning) = (self.spec, self.tuning);
        let pairs_fit =
            check_bindable("scratch", u64::from(spec.capacity) * 2 * WORD, self.context.limits)
                .is_ok();
        let small = tuning.small.iter().find(|shape| shape.tile() >= spec.capacity);
        match (small, tuning.sample.iter().find(|row| spec.capacity <= row.up_to)) {
            _ if spec.segments.is_some() => self.segmented_sort(),
            (Some(&shape), _) => {
                let variant = self.sorting_variant("kernels/small.wgsl", shape);
                self.push(
                    variant,
                    vec![("keys", Slot::Keys), ("values", Slot::Values)],
                    Workgroups::fixed(1),
                );
            }
            (_, Some(row)) if pairs_fit && radix::passes(spec) >= row.beats_passes => {
                self.sample_sort(row)
            }
            _ => self.radix_sort(),
        }
    }

    /// Adds a plain sort of other buffers than the caller's, with the scratch from `first_scratch` on.
    fn sort_within(&mut self, spec: &SortSpec, [keys, values]: [Slot; 2], first_scratch: usize) {
        let mut inner = Planner::new(spec, self.context);
        inner.plain_sort();
        for (_, slot) in inner.steps.iter_mut().flat_map(|step| &mut step.buffers) {
            *slot = match *slot {
                Slot::Keys => keys,
                Slot::Values => values,
                Slot::Scratch(index) => Slot::Scratch(first_scratch + index),
                named => named,
            };
        }
        share_scratch(&mut self.scratch, first_scratch, &inner.scratch);
        self.steps.extend(inner.steps);
    }

    fn reserve(&mut self, elements: u32, words_each: u32) -> Slot {
        self.scratch.push(u64::from(elements.max(1)) * u64::from(words_each) * WORD);
        Slot::Scratch(self.scratch.len() - 1)
    }

    fn push(&mut self, variant: Variant, buffers: Buffers, workgroups: Workgroups) {
        self.steps.push(Step { variant, params: self.params, buffers, workgroups });
    }

    /// For a kernel whose workgroups take more than one share if there are too few of them.
    fn workgroups(&self, elements_each: u32, extra: u32) -> Workgroups {
        Workgroups { elements_each, extra, at_most: self.tuning.max_workgroups }
    }

    fn variant(&self, path: &'static str, shape: Shape, memory_words: u32) -> Variant {
        Variant::new(path, Checks::Proven)
            .workgroup(self.tuning, shape, memory_words)
            .flag("GPU_COUNT", self.context.has_gpu_count)
            .flag("FLOAT_KEYS", self.spec.key == KeyType::Float)
    }

    /// A kernel that sorts a tile and writes it to the caller's buffers.
    fn sorting_variant(&self, path: &'static str, shape: Shape) -> Variant {
        self.variant(path, shape, shape.scanned_tile())
            .flag("READ_VALUES", self.spec.values.are_given())
            .flag("WRITE_VALUES", self.spec.values != Values::None)
    }
}
