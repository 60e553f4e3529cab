//! The order of all that is in `SortGroup`s, for one view. Each has the place of its outermost group, and
//! a tie-breaker of its own that keeps the group together.

use bevy::{ecs::entity::EntityHashMap, platform::collections::HashMap, prelude::*};

use crate::plugin::sources::{
    cameras::{Place, View},
    control::Spot,
    sort_groups::{Leaf, SortGroups},
};

/// The first tie-breaker. It is above every id, so other marked things that tie with a group are behind it.
pub(super) const FIRST_TIE: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Ranks {
    all: Vec<(Leaf, Spot)>,
    by_id: HashMap<u32, u32>,
    emitters: EntityHashMap<u32>,
}

impl Ranks {
    /// `marked` may know better where a marked entity is.
    pub fn new(groups: &SortGroups, view: &View, marked: impl Fn(u32) -> Option<Place>) -> Self {
        let mut ranks = Self::default();
        let place = |leaf, spot: &Spot| match leaf {
            Some(Leaf::Marked(id)) => marked(id).unwrap_or_else(|| view.place(spot)),
            _ => view.place(spot),
        };
        groups.visit_in_order(place, |leaf, &spot| {
            let tie = FIRST_TIE + ranks.all.len() as u32;
            ranks.all.push((leaf, spot));
            match leaf {
                Leaf::Marked(id) => ranks.by_id.insert(id, tie),
                Leaf::Emitter(entity) => ranks.emitters.insert(entity, tie),
            };
        });
        ranks
    }

    /// `None` unless the entity is in a group.
    #[inline]
    pub fn tie_of(&self, id: u32) -> Option<u32> {
        self.by_id.get(&id).copied()
    }

    /// The tie-breaker of each of a view's blocks, with its number.
    pub fn of_blocks(&self, blocks: &[Entity]) -> impl Iterator<Item = (u32, u32)> {
        (0..).zip(blocks).filter_map(|(number, it)| Some((*self.emitters.get(it)?, number)))
    }

    /// With the spot of its group.
    pub fn leaf(&self, tie: u32) -> Option<&(Leaf, Spot)> {
        self.all.get(tie.checked_sub(FIRST_TIE)? as usize)
    }
}
