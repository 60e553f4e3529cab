//! Gives the visible emitters their numbers and their particles' ids.

use std::{ops::Range, sync::Arc};

use bevy::{ecs::entity::EntityHashMap, platform::collections::HashMap, prelude::*};

use super::{
    batches::{Job, Seat, Seating},
    emitter::{DrawKind, Footprint},
};
use crate::{
    SortError,
    plugin::engine::{Engine, max_elements},
};

/// The size of a bounding sphere, of a `Look` and of a `Detail`.
pub(super) const GATHERED_SIZE: usize = 16;
/// As in `particle.wgsl`.
const NO_DETAIL: u32 = u32::MAX;

/// An emitter that is sorted.
pub(crate) struct Admitted {
    /// The entity that has its `Emitter`.
    pub follower: Entity,
    pub ids: Range<u32>,
    pub first_detail: u32,
    /// Where in its buffer its first particle is.
    pub first_index: u32,
    /// Its place among the roster's kinds, if it is drawn.
    pub kind: Option<usize>,
    /// For gathering, and for its key function.
    pub(super) seats: [Option<Seat>; 2],
}

/// How many ids there are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lengths {
    pub all: u32,
    /// The first ones belong to emitters with a key of their own.
    pub own_key: u32,
}

/// It lasts until an emitter comes or goes, or changes its [`Footprint`].
#[derive(Default)]
pub(crate) struct Roster {
    /// In the order of their ids. An emitter's number is its place here, counted from 1.
    pub emitters: Vec<Admitted>,
    /// With the main world's entities that have each, the hidden too.
    pub kinds: Vec<(DrawKind, Vec<Entity>)>,
    /// By the main world's entity.
    pub ids: Arc<EntityHashMap<Range<u32>>>,
    pub lengths: Lengths,
    /// What the lengths would be with a hidden emitter, until all for them has compiled.
    pub lengths_to_warm: Option<Lengths>,
    pub has_hidden: bool,
    pub has_key_functions: bool,
    /// Whether some have an alive list or a count.
    pub(super) may_have_dead: bool,
    /// How many particles have a `Detail`.
    pub(super) details: u32,
    /// The main world's entities for which there is no room.
    pub(super) refused: Vec<(Entity, SortError)>,
}

impl Roster {
    /// Takes each emitter's follower, its entity in the main world, and its footprint.
    pub(super) fn new<'a>(
        engine: &Engine,
        mut emitters: Vec<(Entity, Entity, &'a Footprint)>,
    ) -> (Self, Seating<'a>) {
        // Ids decide ties, so they must not follow the order of a query.
        emitters.sort_by_cached_key(|(_, source, it)| (it.is_hidden, it.merges, source.index()));
        let (mut roster, mut seating, mut kinds) =
            (Self::default(), Seating::default(), HashMap::new());
        let mut ids = EntityHashMap::with_capacity(emitters.len());
        for (follower, source, footprint) in emitters {
            let after = match roster.lengths_with(engine, footprint) {
                Ok(after) => after,
                Err(error) => {
                    roster.refused.push((source, error));
                    continue;
                }
            };
            let kind = footprint.kind.as_ref().map(|kind| {
                let number = *kinds.entry(kind).or_insert_with(|| {
                    roster.kinds.push((kind.clone(), Vec::new()));
                    roster.kinds.len() - 1
                });
                roster.kinds[number].1.push(source);
                number
            });
            if footprint.is_hidden {
                roster.has_hidden = true;
                let warm = roster.lengths_to_warm.get_or_insert(after);
                *warm = Lengths {
                    all: warm.all.max(after.all),
                    own_key: warm.own_key.max(after.own_key),
                };
                continue;
            }
            let admitted = Admitted {
                follower,
                ids: roster.lengths.all..after.all,
                first_detail: if footprint.has_details { roster.details } else { NO_DETAIL },
                first_index: 0,
                kind,
                seats: jobs(footprint).map(|job| seating.seat(engine, job?)),
            };
            roster.lengths = after;
            roster.details += footprint.details();
            roster.may_have_dead |= footprint.inputs[1..].iter().any(Option::is_some);
            roster.has_key_functions |= footprint.key_function.is_some();
            ids.insert(source, admitted.ids.clone());
            roster.emitters.push(admitted);
        }
        (Self { ids: ids.into(), ..roster }, seating)
    }

    fn lengths_with(&self, engine: &Engine, emitter: &Footprint) -> Result<Lengths, SortError> {
        let Lengths { all, own_key } = self.lengths;
        let records =
            [all, self.details, emitter.capacity, emitter.details()].map(u64::from).iter().sum();
        let most = u64::from(max_elements(engine, GATHERED_SIZE));
        if records > most {
            let [needed, limit] = [records, most].map(|particles| particles * GATHERED_SIZE as u64);
            return Err(SortError::PastDeviceLimit { buffer: "gathered particles", needed, limit });
        }
        let own = if emitter.merges { 0 } else { emitter.capacity };
        Ok(Lengths { all: all + emitter.capacity, own_key: own_key + own })
    }
}

impl Footprint {
    fn details(&self) -> u32 {
        if self.has_details { self.capacity } else { 0 }
    }
}

fn jobs(emitter: &Footprint) -> [Option<Job<'_>>; 2] {
    let inputs = emitter.inputs.each_ref().map(Option::as_ref);
    let ask = |kernel| Job {
        key_function: Some(kernel),
        inputs: [inputs[0], None, None],
        threads: emitter.capacity,
    };
    [
        Some(Job { key_function: None, inputs, threads: emitter.max_count }),
        emitter.key_function.as_ref().map(ask),
    ]
}
