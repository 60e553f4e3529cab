//! The component that asks for an order.

use bevy::{
    ecs::{lifecycle::HookContext, world::DeferredWorld},
    prelude::*,
};

use super::marker::Marker;
use crate::{
    Order,
    plugin::{errors::need_plugin, ruler::Metric},
};

/// Has [`SortedEntities`](crate::SortedEntities) keep an order of all other [`DepthSorted`](crate::DepthSorted) entities as seen from this one,
/// whether or not a camera sees them.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::prelude::*};
/// # #[derive(Component)] struct Enemy;
/// let targeting = SortOrigin::nearest_first().only::<Enemy>().limit(8);
/// ```
#[derive(Component, Clone, Debug, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::gameplay::origin"]
#[component(on_add = need_plugin, on_insert = name_marker)]
#[require(Transform)]
pub struct SortOrigin {
    /// What to sort by.
    pub metric: Metric,
    /// The direction.
    pub order: Order,
    /// Keeps only this many from the start of the order. The CPU then searches for them, and sorts no others.
    pub limit: Option<u32>,
    /// Sorts on the GPU and reads the result back. That takes almost no CPU time and never waits,
    /// but is a few frames late. Otherwise, and where there is no GPU, the CPU sorts in the same frame.
    /// So it does if a `limit` makes that cheaper than asking the GPU.
    pub on_gpu: bool,
    #[reflect(default)]
    pub(super) only: Option<Marker>,
}

impl Default for SortOrigin {
    fn default() -> Self {
        Self::nearest_first()
    }
}

impl SortOrigin {
    /// By distance, on the CPU.
    pub fn nearest_first() -> Self {
        Self {
            metric: Metric::Distance,
            order: Order::Ascending,
            limit: None,
            on_gpu: false,
            only: None,
        }
    }

    /// By distance, on the CPU.
    pub fn farthest_first() -> Self {
        Self { order: Order::Descending, ..Self::nearest_first() }
    }

    /// Sets the metric.
    pub fn by(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Keeps only the first `count`.
    pub fn limit(self, count: u32) -> Self {
        Self { limit: Some(count), ..self }
    }

    /// Sorts only the entities that also have `M`.
    ///
    /// A scene stores the name of `M`, so register it for reflection. Where the name cannot be found,
    /// the order is empty and [`SortErrors`](crate::SortErrors) says why.
    pub fn only<M: Component>(self) -> Self {
        Self { only: Some(Marker::of::<M>()), ..self }
    }

    /// Sets [`on_gpu`](Self#structfield.on_gpu).
    pub fn on_gpu(self) -> Self {
        Self { on_gpu: true, ..self }
    }
}

/// At once, since the scene may be saved before the next frame.
fn name_marker(mut world: DeferredWorld, context: HookContext) {
    if let Some(registry) = world.get_resource::<AppTypeRegistry>().cloned()
        && let Some(origin) = world.get_mut::<SortOrigin>(context.entity)
        && let Some(marker) = &mut origin.into_inner().only
    {
        marker.take_name_from(&registry.read());
    }
}
