//! A view's order of entities.

use bevy::prelude::*;

use crate::plugin::{
    engine::{Engine, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
    sources::{cameras::View, table::EntityTable},
    status::Unready,
};

const KEYS: KernelName = KernelName::new("kernels/entities/view_keys.wgsl");

#[derive(Default)]
pub(crate) struct ViewEntities {
    pub order: GpuOrder,
    /// Whether the device cannot make it.
    pub has_failed: bool,
    ranges: Mirror,
}

impl ViewEntities {
    pub(super) fn prepare(&mut self, engine: &mut Engine, view: &View, table: &EntityTable) {
        let status =
            table.check_limit(engine).map_err(Unready::from).and_then(|()| match table.length {
                0 => Err(Unready::Loading),
                length => self.order.prepare(engine, OrderSpec::new(KEYS, length)),
            });
        match status {
            Ok(()) => _ = self.ranges.set(engine, &table.ranges(&view.layers)),
            Err(Unready::Compiling) => {}
            Err(unready) => *self = Self { has_failed: unready != Unready::Loading, ..default() },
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
