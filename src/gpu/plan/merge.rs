//! The merge sort for comparators: sorted tiles, then passes that each double the sorted runs.

use super::steps::{Params, Planner, Step};
use crate::{
    Order, SortError,
    gpu::{
        buffers::Slot,
        tuning::{Shape, Tuning},
        variant::{Checks, UserModule},
    },
    spec::Values,
};

/// The tuning's tile, cut down so that elements of this size take no more workgroup memory than words do.
pub(super) fn shape(tuning: &Tuning, element_size: u32) -> Result<Shape, SortError> {
    const FEWEST_THREADS: u32 = 64;
    let budget = tuning.merge.tile() * 8;
    let tile = budget / (element_size + 4);
    if tile < FEWEST_THREADS {
        let most = (budget / FEWEST_THREADS - 4) / 4 * 4;
        return Err(SortError::BadLayout(format!(
            "`Element` has {element_size} bytes but this device can compare {most}; move the rest into the values"
        )));
    }
    let threads = tuning.merge.threads.min(1 << tile.ilog2());
    Ok(Shape { threads, items: tile / threads })
}

impl Planner<'_> {
    pub(super) fn merge_sort(&mut self, user: &UserModule, shape: Shape) {
        let spec = self.spec;
        let passes = spec.capacity.div_ceil(shape.tile()).next_power_of_two().ilog2();
        // Wide values stay behind, and their indices go through the passes.
        let has_wide_values = spec.values.size() > 4;
        let (moving, saved_values) = match has_wide_values {
            true => (
                self.reserve(spec.capacity, 1),
                self.reserve(spec.capacity, spec.values.size() / 4),
            ),
            false => (Slot::Values, Slot::Values),
        };
        let callers = [Slot::Keys, moving];
        let scratch = match (passes, spec.values) {
            (0, _) => callers,
            (_, Values::None) => [self.reserve(spec.capacity, user.element_size / 4), Slot::Values],
            _ => {
                [self.reserve(spec.capacity, user.element_size / 4), self.reserve(spec.capacity, 1)]
            }
        };
        let buffers = |[keys, values]: [Slot; 2], [keys_out, values_out]: [Slot; 2]| {
            let wide = [("wide_values", Slot::Values), ("saved_values", saved_values)];
            [("keys", keys), ("values", values), ("keys_out", keys_out), ("values_out", values_out)]
                .into_iter()
                .chain(wide)
                .collect()
        };
        let variant = |path| {
            (self.variant(path, shape, 1).user(Some(user)))
                .flag("WRITE_VALUES", spec.values != Values::None)
                .flag("DESCENDING", spec.order == Order::Descending)
        };
        let (tiles, pass) =
            (variant("kernels/merge/tiles.wgsl"), variant("kernels/merge/pass.wgsl"));
        let workgroups = self.workgroups(shape.tile(), 0);

        let tiles = (tiles.number("VALUE_WORDS", spec.values.size() / 4))
            .flag("READ_VALUES", spec.values == Values::Given(4))
            .flag("WIDE_VALUES", has_wide_values)
            .flag("TO_SCRATCH", passes % 2 == 1);
        self.push(tiles, buffers(callers, scratch), workgroups);
        for index in 0..passes {
            let buffers = if (passes - index).is_multiple_of(2) {
                buffers(callers, scratch)
            } else {
                buffers(scratch, callers)
            };
            let params = Params { run_length: shape.tile() << index, ..self.params };
            self.steps.push(Step { variant: pass.clone(), params, buffers, workgroups });
        }
        if has_wide_values {
            // A bad comparator may leave any numbers in `moving`.
            self.permute([moving, saved_values, Slot::Values], spec.values.size(), Checks::Bounds);
        }
    }
}
