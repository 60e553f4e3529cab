//! Picks the algorithm and lays out its dispatches as data, without touching a device.

mod grid;
mod indirect;
mod merge;
mod plain;
mod radix;
mod ranked;
mod sample;
mod steps;

use plain::small_count;
pub(crate) use steps::{Context, Step, Workgroups};
use steps::{Planner, share_scratch};

use super::{
    buffers::check_bindable,
    grid_spec::GridSpec,
    tuning::Tuning,
    user::UserFunction,
    variant::{UserModule, Variant},
};
use crate::{SortError, SortSpec, spec::Elements};

#[derive(Debug)]
pub(crate) struct Plan {
    /// For a grid, of the sort within it.
    pub(super) spec: SortSpec,
    pub(super) tuning: Tuning,
    pub(super) has_gpu_count: bool,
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
                |planner| match is_plain && !planner.needs_segment_round() {
                    true => planner.plain_sort(),
                    false => planner.indirect_sort(user.as_ref(), element_size),
                },
            ),
        }
    }

    /// `capacity` is of the points in the grid, which an alive list may make fewer than `grid`'s.
    pub fn grid(
        grid: &GridSpec,
        capacity: u32,
        has_alive_list: bool,
        context: Context,
    ) -> Result<Self, SortError> {
        let new = if has_alive_list { SortSpec::pairs::<u32> } else { SortSpec::indices::<u32> };
        let spec = new(capacity);
        Self::new(&spec, context, 4, small_count(&spec, context.tuning), |planner| {
            planner.grid(grid, has_alive_list)
        })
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
        let small_count = small_count.min(spec.capacity);
        let small = if small_count > 0 { steps_for(small_count) } else { Vec::new() };
        let steps = if spec.capacity > small_count { steps_for(spec.capacity) } else { Vec::new() };
        scratch.iter().try_for_each(|&size| check_bindable("scratch", size, context.limits))?;
        let (spec, tuning, has_gpu_count) =
            (spec.clone(), context.tuning.clone(), context.has_gpu_count);
        Ok(Self { spec, tuning, has_gpu_count, element_size, small, small_count, steps, scratch })
    }

    pub fn variants(&self) -> impl Iterator<Item = &Variant> {
        self.small.iter().chain(&self.steps).map(|step| &step.variant)
    }
}
