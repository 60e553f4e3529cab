//! Building a hash grid: each point's bucket, a sort by those, then the buckets' ranges.

use super::{Context, Plan, Planner, Slot, indirect::ELEMENTWISE, small_count};
use crate::{
    GridAxes, SortError, SortSpec,
    gpu::{GridSpec, compile::Checks, tuning::Shape},
};

const RANGES: Shape = Shape { threads: 256, items: 4 };

impl Plan {
    /// `capacity` is of the points in the grid, which an alive list may make fewer than `grid`'s.
    pub fn grid(
        grid: &GridSpec,
        capacity: u32,
        has_alive_list: bool,
        context: Context,
    ) -> Result<Self, SortError> {
        let new = if has_alive_list { SortSpec::pairs::<u32> } else { SortSpec::indices::<u32> };
        let spec = new(capacity);
        Self::new(
            &spec,
            context,
            grid.stride,
            small_count(&spec, context.tuning),
            |planner: &mut Planner| {
                let [sort_keys, order] =
                    [(); 2].map(|()| planner.reserve(planner.spec.capacity, 1));
                let named = ["grid", "elements", "alive", "points", "starts", "gathered"]
                    .map(|name| (name, Slot::Named(name)));
                let buffers: Vec<_> =
                    named.into_iter().chain([("sort_keys", sort_keys), ("order", order)]).collect();
                let variant = |path, shape| {
                    (planner.variant(path, shape, 1).checks(Checks::Bounds))
                        .number("ELEMENT_WORDS", grid.stride / 4)
                        .flag("TWO_COORDINATES", grid.axes == GridAxes::Xy)
                };
                let keys = variant("kernels/grid/keys.wgsl", ELEMENTWISE)
                    .flag("ALIVE_LIST", has_alive_list);
                let ranges =
                    variant("kernels/grid/ranges.wgsl", RANGES).flag("GATHER", grid.gathers);

                planner.push(keys, buffers.clone(), planner.workgroups(ELEMENTWISE.tile(), 0));
                planner.sort_within(planner.spec, [sort_keys, order], planner.scratch.len());
                planner.push(ranges, buffers, planner.workgroups(RANGES.tile(), 0));
            },
        )
    }
}
