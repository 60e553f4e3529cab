//! A view's order of entities.

use bevy::prelude::*;

use crate::plugin::{
    engine::{Engine, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
    sources::{cameras::View, table::EntityTable},
};

const KEYS: KernelName = KernelName::new("kernels/entities/view_keys.wgsl");

#[derive(Default)]
pub(crate) struct EntityOrder {
    pub order: GpuOrder,
    ranges: Mirror,
}

impl EntityOrder {
    pub(super) fn prepare(&mut self, engine: &mut Engine, view: &View, table: &EntityTable) {
        if table.length == 0 || table.check_limit(engine).is_err() {
            *self = default();
        } else if self.order.prepare(engine, OrderSpec::new(KEYS, table.length)).is_ok() {
            self.ranges.set(engine, &table.ranges(&view.layers));
        }
    }

    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        viewpoint: &'a Mirror,
        table: &'a EntityTable,
    ) {
        self.order.record(recording, || {
            vec![
                ("view", viewpoint.binding()),
                ("bounds", table.bounds.binding()),
                ("sort_points", table.sort_points.binding()),
                ("biases", table.biases.binding()),
                ("ranges", self.ranges.binding()),
            ]
        });
    }
}
