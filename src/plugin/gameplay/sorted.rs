//! The orders, as systems read them.

use std::sync::Arc;

use bevy::{ecs::entity::EntityHashMap, prelude::*};

use crate::{
    Order,
    key::Encoding,
    plugin::{keyed_id::KeyedId, sources::roll::Roll},
};

/// The [`DepthSorted`](crate::DepthSorted) entities in order, as seen from each [`SortOrigin`](crate::SortOrigin).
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
#[type_path = "bevy_gpu_sort::plugin::gameplay"]
pub struct SortedEntities {
    #[reflect(ignore)]
    pub(super) results: EntityHashMap<Sorted>,
}

/// One origin's ids in order. They become entities only when read, so that none is ever stale.
pub(super) struct Sorted {
    pub frame: u32,
    pub roll: Arc<Roll>,
    pub order: Order,
    pub pairs: Vec<KeyedId>,
}

impl SortedEntities {
    /// The latest order from `origin`. It is `None` until the first is ready, and an empty order if
    /// there was nothing to sort.
    pub fn get(&self, origin: Entity) -> Option<EntityOrder<'_>> {
        Some(EntityOrder { sorted: self.results.get(&origin)? })
    }
}

/// The order from one [`SortOrigin`](crate::SortOrigin) in one frame.
#[derive(Clone, Copy)]
pub struct EntityOrder<'a> {
    sorted: &'a Sorted,
}

/// An entity in an [`EntityOrder`].
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[type_path = "bevy_gpu_sort::plugin::gameplay"]
pub struct SortedEntity {
    /// The entity, which exists.
    pub entity: Entity,
    /// From the origin to its translation, by the origin's metric. It is NaN, and the entity comes
    /// last, if its translation is not finite.
    pub distance: f32,
}

impl<'a> EntityOrder<'a> {
    /// The [`FrameCount`](bevy::diagnostic::FrameCount) during the frame whose transforms this order describes.
    pub fn frame(self) -> u32 {
        self.sorted.frame
    }

    /// The entities in order, without those that have since been despawned or disabled, or have lost
    /// `DepthSorted` or the marker that the origin asks for.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = SortedEntity> + 'a {
        let Sorted { ref roll, order, ref pairs, .. } = *self.sorted;
        pairs.iter().filter_map(move |pair| {
            Some(SortedEntity {
                entity: roll.entity(pair.id())?,
                distance: f32::decode(pair.key(), order),
            })
        })
    }
}
