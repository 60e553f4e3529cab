//! Follows who has a set of components and is enabled. Meshes, gameplay and neighbours all rely on it.
//!
//! Observers write to shared memory and to no resource, so what they see is known at once, also to a
//! reader that has taken its resource out of the world.

use std::sync::{
    Arc, Mutex, RwLock, Weak,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use bevy::{
    ecs::{
        archetype::Archetype, component::ComponentId, entity::EntityHashMap,
        entity_disabling::DefaultQueryFilters, event::EntityComponentsTrigger,
        world::DeferredWorld,
    },
    prelude::*,
};

/// Watches one set of components.
#[derive(Clone, Default)]
pub(super) struct Watch(Arc<Mutex<Vec<Weak<Turns>>>>);

/// Who has come, gone, or had a watched component replaced since some moment.
pub(super) struct Turns {
    /// Spares readers the lock in most frames.
    any: AtomicBool,
    /// Spares them the lock for most entities: a bit that several share, set if one has left.
    may_have_left: [AtomicU64; 256],
    is_present: RwLock<EntityHashMap<bool>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            any: default(),
            may_have_left: [const { AtomicU64::new(0) }; _],
            is_present: default(),
        }
    }
}

impl Watch {
    /// As with a query, the app's disabling components must have been registered by now.
    pub fn new(world: &mut World, needed: &[ComponentId]) -> Self {
        let disabling = world.resource::<DefaultQueryFilters>().disabling_ids();
        let disabling: Vec<_> = disabling.filter(|id| !needed.contains(id)).collect();
        let watched = [needed, &disabling].concat();
        let (watch, needed) = (Self::default(), needed.to_vec());
        let readers = watch.clone();
        observe(world, &watched, move |entity, change, _| {
            let has_all = |archetype: &&Archetype| needed.iter().all(|&id| archetype.contains(id));
            let [before, after] =
                [change.old_archetype, change.new_archetype].map(|it| it.filter(has_all));
            if before.or(after).is_some() {
                let is_enabled =
                    |after: &Archetype| !disabling.iter().any(|&id| after.contains(id));
                readers.note(entity, after.is_some_and(is_enabled));
            }
        });
        watch
    }

    /// Keeps up to date for as long as it is held.
    pub fn turns_from_now(&self) -> Arc<Turns> {
        let (turns, mut readers) = (Arc::default(), self.0.lock().unwrap());
        readers.retain(|reader| reader.strong_count() > 0);
        readers.push(Arc::downgrade(&turns));
        turns
    }

    fn note(&self, entity: Entity, is_present: bool) {
        for turns in self.0.lock().unwrap().iter().filter_map(Weak::upgrade) {
            turns.is_present.write().unwrap().insert(entity, is_present);
            let (word, bit) = turns.bit_of(entity);
            word.fetch_or(if is_present { 0 } else { bit }, Ordering::Relaxed);
            turns.any.store(true, Ordering::Relaxed);
        }
    }
}

impl Turns {
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.any.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn has_left(&self, entity: Entity) -> bool {
        let (word, bit) = self.bit_of(entity);
        word.load(Ordering::Relaxed) & bit != 0 && self.is_absent(entity)
    }

    #[cold]
    fn is_absent(&self, entity: Entity) -> bool {
        self.is_present.read().unwrap().get(&entity) == Some(&false)
    }

    #[inline]
    fn bit_of(&self, entity: Entity) -> (&AtomicU64, u64) {
        let index = entity.index_u32() as usize;
        (&self.may_have_left[index / 64 % self.may_have_left.len()], 1 << (index % 64))
    }

    pub fn entities(&self) -> Vec<Entity> {
        self.is_present.read().unwrap().keys().copied().collect()
    }
}

/// Calls `react` whenever one of `components` is inserted or removed, or goes with its entity.
pub(super) fn observe(
    world: &mut World,
    components: &[ComponentId],
    react: impl Fn(Entity, &EntityComponentsTrigger, &mut DeferredWorld) + Clone + Send + Sync + 'static,
) {
    let react_too = react.clone();
    let observers = [
        Observer::new(move |on: On<Insert>, mut world: DeferredWorld| {
            react(on.entity, on.trigger(), &mut world)
        }),
        Observer::new(move |on: On<Remove>, mut world: DeferredWorld| {
            react_too(on.entity, on.trigger(), &mut world)
        }),
    ];
    for observer in observers {
        world.spawn(observer.with_components(components.iter().copied()));
    }
}

/// All that have `component`. A query would leave out the disabled.
pub(super) fn having(world: &World, component: ComponentId) -> Vec<Entity> {
    let archetypes = world.archetypes().iter().filter(|archetype| archetype.contains(component));
    archetypes.flat_map(Archetype::entities).map(|entity| entity.id()).collect()
}
