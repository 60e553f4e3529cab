//! Which entity had which id at some moment, among those with certain components.

use std::sync::Arc;

use bevy::{ecs::component::ComponentId, platform::collections::HashMap, prelude::*};

use super::ids::{Ids, SortId};
use crate::plugin::{
    lives::{Turns, Watch},
    search::{Point, Points},
};

/// Orders hold ids and share a roll, so they stay right however ids change hands afterwards.
#[derive(Default)]
pub(crate) struct Roll {
    /// By id.
    entities: Vec<Entity>,
    /// A bit for each id, set if it is on the roll.
    pub bits: Vec<u32>,
    turns: Arc<Turns>,
}

impl Roll {
    /// The entity that had `id`, unless it has since been despawned or disabled or lost a component.
    #[inline]
    pub fn entity(&self, id: u32) -> Option<Entity> {
        Some(self.entities[id as usize]).filter(|&entity| !self.turns.has_left(entity))
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> {
        let is_taken = |&(_, &entity): &(u32, &Entity)| entity != Entity::PLACEHOLDER;
        (0..).zip(&self.entities).filter(is_taken).map(|(id, _)| id)
    }
}

/// Watches those that have a place, an id and these `components`.
pub(super) fn watch_placed(world: &mut World, components: &[ComponentId]) -> Watch {
    let placed =
        [world.register_component::<SortId>(), world.register_component::<GlobalTransform>()];
    Watch::new(world, &[&placed, components].concat())
}

/// By the components that they ask for, besides a place and an id.
#[derive(Default)]
pub(crate) struct Rolls(HashMap<Vec<ComponentId>, Keeper>);

pub(crate) struct Keeper {
    query: QueryState<(Entity, &'static SortId, &'static GlobalTransform)>,
    watch: Watch,
    roll: Option<Arc<Roll>>,
    points: Points,
    /// These two are since the last sweep.
    is_in_use: bool,
    has_points: bool,
}

impl Rolls {
    pub fn keeper(&mut self, world: &mut World, components: &[ComponentId]) -> &mut Keeper {
        let keeper = self.0.entry_ref(components).or_insert_with(|| {
            let (watch, points) = (watch_placed(world, components), Points::new(Vec3::ONE));
            let mut query = QueryBuilder::new(world);
            components.iter().for_each(|&id| _ = query.with_id(id));
            Keeper {
                query: query.build(),
                watch,
                roll: None,
                points,
                is_in_use: true,
                has_points: false,
            }
        });
        keeper.is_in_use = true;
        keeper
    }

    /// Ends a frame, and lets go of what nobody has asked for in it.
    pub fn sweep(&mut self) {
        for keeper in self.0.values_mut() {
            if !std::mem::take(&mut keeper.is_in_use) {
                keeper.roll = None;
            }
            if !std::mem::take(&mut keeper.has_points) {
                keeper.points.replace(std::iter::empty());
            }
        }
    }
}

impl Keeper {
    /// The same roll as before, unless somebody has come or gone.
    pub fn roll(&mut self, world: &World) -> Arc<Roll> {
        self.roll.take_if(|roll| !roll.turns.is_empty());
        let take = || {
            let length = world.resource::<Ids>().length() as usize;
            let (mut entities, mut bits) =
                (vec![Entity::PLACEHOLDER; length], vec![0; length.div_ceil(32)]);
            self.query.iter(world).for_each(|(entity, id, _)| {
                entities[id.get() as usize] = entity;
                bits[id.get() as usize / 32] |= 1 << (id.get() % 32);
            });
            Arc::new(Roll { entities, bits, turns: self.watch.turns_from_now() })
        };
        self.roll.get_or_insert_with(take).clone()
    }

    /// The translations of those on the roll in this frame, named by their ids.
    pub fn points(&mut self, world: &World) -> &Points {
        if !std::mem::replace(&mut self.has_points, true) {
            self.points.replace(self.query.iter(world).map(|(_, id, transform)| Point {
                name: id.get().into(),
                position: transform.translation(),
            }));
        }
        &self.points
    }
}
