//! Dense ids for entities. An id lasts as long as its entity, so it also decides ties.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU32, Ordering},
};

use bevy::{
    ecs::{lifecycle::HookContext, world::DeferredWorld},
    prelude::*,
};

/// The number that stands for a sorted entity in [`SortedIndices`](crate::SortedIndices). Entities
/// that tie are in its order.
///
/// The plugin assigns it, whatever value was inserted. After most entities are gone, the rest are
/// renumbered from 0 in the same order. That shows as a change of this component.
#[derive(Component, Debug, Reflect)]
// Neither reflected as a component nor cloned, since a scene or a clone must not bring its own ids.
#[reflect(opaque, Clone, Debug, PartialEq)]
#[type_path = "bevy_gpu_sort::plugin::entities::ids"]
#[component(immutable, clone_behavior = Ignore, on_insert = assign, on_discard = release)]
// Atomic only so that the hook can write what nobody else may.
pub struct SortId(AtomicU32);

impl SortId {
    /// The id.
    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Default for SortId {
    fn default() -> Self {
        Self(u32::MAX.into())
    }
}

impl Clone for SortId {
    fn clone(&self) -> Self {
        Self(self.get().into())
    }
}

impl PartialEq for SortId {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for SortId {}

fn assign(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(id) = world.get_resource_mut::<Ids>().map(|mut ids| ids.assign(entity)) {
        world.get::<SortId>(entity).expect("the inserted component").0.store(id, Ordering::Relaxed);
    }
}

fn release(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let id = world.get::<SortId>(entity).expect("the discarded component").get();
    if let Some(mut ids) = world.get_resource_mut::<Ids>() {
        ids.release(id, entity);
    }
}

/// Users cannot name this resource, so it is in the world whenever a hook runs.
#[derive(Resource, Default)]
pub(crate) struct Ids {
    /// By id.
    holders: Vec<Option<Entity>>,
    free: BTreeSet<u32>,
}

impl Ids {
    /// One more than the highest id.
    pub fn length(&self) -> u32 {
        self.holders.len() as u32
    }

    fn assign(&mut self, entity: Entity) -> u32 {
        let id = self.free.pop_first().unwrap_or_else(|| {
            self.holders.push(None);
            self.length() - 1
        });
        self.holders[id as usize] = Some(entity);
        id
    }

    fn release(&mut self, id: u32, entity: Entity) {
        // One from before the plugin was added is nobody's.
        if self.holders.get(id as usize) == Some(&Some(entity)) {
            self.holders[id as usize] = None;
            self.free.insert(id);
        }
        while self.holders.pop_if(|holder| holder.is_none()).is_some() {
            self.free.pop_last();
        }
    }
}

/// Every per-id array is as long as the highest id, so a few survivors could keep them all large.
pub(super) fn are_sparse(ids: Res<Ids>) -> bool {
    let room = ids.holders.capacity();
    room > 4096 && ids.holders.len() - ids.free.len() < room / 8
}

/// Closes the gaps. Each in turn takes the lowest free id, which keeps their order.
pub(super) fn renumber(world: &mut World) {
    let holders = world.resource::<Ids>().holders.iter().skip_while(|holder| holder.is_some());
    for entity in Vec::from_iter(holders.flatten().copied()) {
        if let Ok(mut entity) = world.get_entity_mut(entity) {
            entity.insert(SortId::default());
        }
    }
    world.resource_mut::<Ids>().holders.shrink_to_fit();
}
