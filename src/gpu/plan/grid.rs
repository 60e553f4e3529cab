//! Building a hash grid: each point's bucket, a sort by those, then the buckets' ranges.

use super::steps::{ELEMENTWISE, Planner};
use crate::gpu::{buffers::Slot, grid_spec::GridSpec, tuning::Shape, variant::Checks};

const RANGES: Shape = Shape { threads: 256, items: 1 };

impl Planner<'_> {
    pub(super) fn grid(&mut self, grid: &GridSpec, has_alive_list: bool) {
        let [sort_keys, order] = [(); 2].map(|()| self.reserve(self.spec.capacity, 1));
        let named = ["grid", "elements", "alive", "points", "table", "gathered"]
            .map(|name| (name, Slot::Named(name)));
        let buffers: Vec<_> =
            named.into_iter().chain([("sort_keys", sort_keys), ("order", order)]).collect();
        let variant = |path, shape| {
            (self.variant(path, shape, 1).checks(Checks::Bounds))
                .number("ELEMENT_UNITS", grid.stride / grid.unit())
                .number("COORDINATES", grid.coordinates())
                .flag("WIDE_UNITS", grid.unit() == 16)
        };
        let keys =
            variant("kernels/grid/keys.wgsl", ELEMENTWISE).flag("ALIVE_LIST", has_alive_list);
        let ranges = variant("kernels/grid/ranges.wgsl", RANGES).flag("GATHER", grid.gathers);

        self.push(keys, buffers.clone(), self.workgroups(ELEMENTWISE.tile(), 0));
        self.sort_within(self.spec, [sort_keys, order], self.scratch.len());
        self.push(ranges, buffers, self.workgroups(RANGES.tile(), 0));
    }
}
