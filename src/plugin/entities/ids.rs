//! Dense ids for entities. An id lasts as long as its entity, so it also decides ties.

use std::collections::BTreeSet;

use bevy::{
    ecs::{lifecycle::HookContext, world::DeferredWorld},
    prelude::*,
};

use crate::SortedEntities;

/// The number that stands for a [`DepthSorted`](crate::DepthSorted) entity in
/// [`SortedIndices`](crate::SortedIndices). The plugin assigns it, and entities that tie are in its order.
///
/// After most entities are gone, the rest are renumbered from 0 in the same order. That shows as a
/// change of this component.
#[derive(Component, Clone, Debug, PartialEq, Eq, Reflect)]
// Not reflected as a component, since a scene must not bring its own ids.
#[reflect(opaque, Clone, Debug, PartialEq)]
#[component(on_insert = assign, on_discard = release)]
pub struct SortId(u32);

impl Default for SortId {
    fn default() -> Self {
        Self(u32::MAX)
    }
}

impl SortId {
    /// The id.
    pub fn get(&self) -> u32 {
        self.0
    }
}

fn assign(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(id) =
        world.get_resource_mut::<SortedEntities>().map(|mut sorted| sorted.ids.assign(entity))
    {
        world.get_mut::<SortId>(entity).expect("the inserted component").0 = id;
    }
}

fn release(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let id = world.get::<SortId>(entity).expect("the discarded component").0;
    if let Some(mut sorted) = world.get_resource_mut::<SortedEntities>() {
        sorted.ids.release(id);
    }
}

/// A moment in the history of [`Ids`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

#[derive(Default)]
pub(crate) struct Ids {
    /// By id: who has it, and since when.
    holders: Vec<Option<(Entity, Stamp)>>,
    free: BTreeSet<u32>,
    now: Stamp,
    renumbered: Stamp,
}

impl Ids {
    /// One more than the highest id.
    pub fn len(&self) -> u32 {
        self.holders.len() as u32
    }

    pub fn in_use(&self) -> u32 {
        self.len() - self.free.len() as u32
    }

    pub fn now(&self) -> Stamp {
        self.now
    }

    /// Whether ids from that moment still mean what they meant.
    pub fn same_numbering(&self, then: Stamp) -> bool {
        then >= self.renumbered
    }

    /// The entity that had `id` at that moment, if it has it still.
    #[inline]
    pub fn holder(&self, id: u32, then: Stamp) -> Option<Entity> {
        let (entity, since) = (*self.holders.get(id as usize)?)?;
        (since <= then).then_some(entity)
    }

    fn assign(&mut self, entity: Entity) -> u32 {
        self.now.0 += 1;
        let id = self.free.pop_first().unwrap_or_else(|| {
            self.holders.push(None);
            self.len() - 1
        });
        self.holders[id as usize] = Some((entity, self.now));
        id
    }

    fn release(&mut self, id: u32) {
        self.now.0 += 1;
        if self.holders.get_mut(id as usize).and_then(Option::take).is_some() {
            self.free.insert(id);
        }
        while self.holders.pop_if(|holder| holder.is_none()).is_some() {
            self.free.pop_last();
        }
    }

    /// Every per-id array is as long as the highest id, so a few survivors could keep them all large.
    pub fn is_sparse(&self) -> bool {
        self.holders.capacity() > 4096 && (self.in_use() as usize) < self.holders.capacity() / 8
    }

    /// Closes the gaps, keeping the order of ids.
    pub fn renumber(&mut self, world: &mut World) {
        self.now.0 += 1;
        self.renumbered = self.now;
        self.holders.retain(Option::is_some);
        self.holders.shrink_to_fit();
        self.free.clear();
        for (id, (entity, _)) in self.holders.iter().flatten().enumerate() {
            world
                .get_mut::<SortId>(*entity)
                .expect("a holder has the component")
                .set_if_neq(SortId(id as u32));
        }
    }
}
