//! Orders of entities for gameplay, in the main world.

mod origin;
mod readback;
mod update;

use bevy::{diagnostic::FrameCount, ecs::entity::EntityHashMap, prelude::*};

pub use origin::SortOrigin;
pub(super) use readback::finish;

use super::{
    GpuSortSystems,
    entities::{Ids, Stamp},
    keyed_id::KeyedId,
};
use crate::{Order, SortId, key::Encoding};

pub(super) fn build(app: &mut App) {
    app.init_resource::<SortedEntities>()
        .init_resource::<FrameCount>()
        .init_resource::<readback::Requests>()
        .add_systems(First, readback::receive.run_if(readback::has_mail))
        .add_systems(
            PostUpdate,
            (
                update::renumber.run_if(|sorted: Res<SortedEntities>| sorted.ids.is_sparse()),
                update::sort_origins.run_if(update::has_work),
            )
                .chain()
                .in_set(GpuSortSystems::Gameplay),
        );
    // Entities that were spawned before the plugin was added.
    let world = app.world_mut();
    let early: Vec<_> = world.query_filtered::<Entity, With<SortId>>().iter(world).collect();
    world.insert_batch(early.into_iter().map(|entity| (entity, SortId::default())));
}

/// The [`DepthSorted`](crate::DepthSorted) entities in order, as seen from each [`SortOrigin`].
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::prelude::*};
/// fn aim(turrets: Query<Entity, With<SortOrigin>>, sorted: Res<SortedEntities>) {
///     for turret in &turrets {
///         if let Some(nearest) = sorted.get(turret).and_then(|order| order.iter().next()) {
///             info!("{} is {} away", nearest.entity, nearest.distance);
///         }
///     }
/// }
/// ```
// Not reflected as a resource, since a scene must not replace it.
#[derive(Resource, Default, Reflect)]
pub struct SortedEntities {
    #[reflect(ignore)]
    pub(super) ids: Ids,
    #[reflect(ignore)]
    results: EntityHashMap<Sorted>,
}

/// One origin's ids in order. They become entities only when read, so that none is ever stale.
#[derive(Default)]
struct Sorted {
    frame: u32,
    stamp: Stamp,
    order: Order,
    pairs: Vec<KeyedId>,
}

impl SortedEntities {
    /// The latest order from `origin`. It is `None` until the first is ready, and an empty order if
    /// there was nothing to sort.
    pub fn get(&self, origin: Entity) -> Option<EntityOrder<'_>> {
        Some(EntityOrder { ids: &self.ids, sorted: self.results.get(&origin)? })
    }
}

/// The order from one [`SortOrigin`] in one frame.
#[derive(Clone, Copy)]
pub struct EntityOrder<'a> {
    ids: &'a Ids,
    sorted: &'a Sorted,
}

/// An entity in an [`EntityOrder`].
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
pub struct SortedEntity {
    /// The entity, which exists.
    pub entity: Entity,
    /// From the origin to its translation, by the origin's metric. It is NaN, and the entity comes
    /// last, if its translation is not finite.
    pub distance: f32,
}

impl<'a> EntityOrder<'a> {
    /// The [`FrameCount`] during the frame whose transforms this order describes.
    pub fn frame(self) -> u32 {
        self.sorted.frame
    }

    /// The entities in order, without those that have been despawned since.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = SortedEntity> + 'a {
        let Sorted { stamp, order, ref pairs, .. } = *self.sorted;
        pairs.iter().filter_map(move |pair| {
            Some(SortedEntity {
                entity: self.ids.holder(pair.id(), stamp)?,
                distance: f32::decode(pair.key(), order),
            })
        })
    }
}
