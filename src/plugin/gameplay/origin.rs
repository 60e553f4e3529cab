//! The component that asks for an order.

use std::any::TypeId;

use bevy::{ecs::entity_disabling::Disabled, prelude::*};

use crate::{DepthSorted, Metric, Order, SortId, SortedEntities};

/// Has [`SortedEntities`] keep an order of all other [`DepthSorted`] entities as seen from this one,
/// whether or not a camera sees them.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::prelude::*};
/// # #[derive(Component)] struct Enemy;
/// let targeting = SortOrigin::nearest_first().only::<Enemy>().limit(8);
/// ```
#[derive(Component, Clone, Debug, Reflect)]
#[reflect(Component, Default, Clone)]
#[require(Transform)]
pub struct SortOrigin {
    /// What to sort by.
    pub metric: Metric,
    /// The direction.
    pub order: Order,
    /// Keeps only this many from the start of the order.
    pub limit: Option<u32>,
    /// Sorts on the GPU and reads the result back. That takes almost no CPU time and never waits,
    /// but is a few frames late. Otherwise, and where there is no GPU, the CPU sorts in the same frame.
    pub on_gpu: bool,
    #[reflect(ignore)]
    pub(super) filter: Filter,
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
            filter: default(),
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

    /// Sorts only the entities that also have `M`. This choice is not reflected, so scenes lose it.
    pub fn only<M: Component>(self) -> Self {
        Self { filter: Filter::of::<M>(), ..self }
    }

    /// Sets [`on_gpu`](Self#structfield.on_gpu).
    pub fn on_gpu(self) -> Self {
        Self { on_gpu: true, ..self }
    }
}

/// The queries for one marker component, without its type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Filter {
    pub marker: TypeId,
    /// The members' ids and translations.
    pub positions: fn(&mut World) -> Vec<(u32, Vec3)>,
    /// A bit for each id, if they may have changed since the last call or the flag insists.
    pub changed_members: fn(&mut World, bool) -> Option<Vec<u32>>,
}

impl Default for Filter {
    fn default() -> Self {
        Self::of::<DepthSorted>()
    }
}

impl Filter {
    fn of<M: Component>() -> Self {
        const RUNS: &str = "a system without requirements";
        Self {
            marker: TypeId::of::<M>(),
            positions: |world| world.run_system_cached(positions::<M>).expect(RUNS),
            changed_members: |world, insist| {
                world.run_system_cached_with(changed_members::<M>, insist).expect(RUNS)
            },
        }
    }
}

fn positions<M: Component>(
    members: Query<(&SortId, &GlobalTransform), (With<DepthSorted>, With<M>)>,
) -> Vec<(u32, Vec3)> {
    let mut positions = Vec::with_capacity(members.iter().size_hint().0);
    members.iter().for_each(|(id, transform)| positions.push((id.get(), transform.translation())));
    positions
}

fn changed_members<M: Component>(
    In(insist): In<bool>,
    members: Query<&SortId, (With<DepthSorted>, With<M>)>,
    joined: Query<(), (With<SortId>, Or<(Added<M>, Added<DepthSorted>, Changed<SortId>)>)>,
    mut enabled: RemovedComponents<Disabled>,
    sorted: Res<SortedEntities>,
    mut previous_count: Local<usize>,
) -> Option<Vec<u32>> {
    // If nobody joined, then anybody leaving shows in the count.
    let count = members.count();
    let has_changed = std::mem::replace(&mut *previous_count, count) != count;
    (enabled.read().count() > 0 || insist || has_changed || !joined.is_empty()).then(|| {
        let mut bits = vec![0; sorted.ids.len().div_ceil(32) as usize];
        members.iter().for_each(|id| bits[id.get() as usize / 32] |= 1 << (id.get() % 32));
        bits
    })
}
