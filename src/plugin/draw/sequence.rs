//! Merges everything transparent in a view into one back-to-front sequence. It knows no phase and no device.

use std::ops::Range;

use crate::plugin::{
    keyed_id::KeyedId,
    lanes::{cuts::Cutter, lane::Drawable},
    lists::emptied,
};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Consecutive listed meshes of one kind.
    Listed(Drawable, Range<u32>),
    /// These parts of every lane.
    Parts(Range<u32>),
}

/// Something that the CPU orders and the plugin draws.
pub(super) enum Entry {
    /// With Bevy's index of its input.
    Mesh(Drawable, u32),
    /// The particles of a grouped emitter, by its place among the view's *blocks*.
    Block(u32),
}

/// An item in Bevy's phase that draws some of the steps.
pub(super) struct Proxy {
    pub items_before: u32,
    steps: Range<usize>,
}

#[derive(Default)]
pub(super) struct Sequence {
    pub steps: Vec<Step>,
    pub proxies: Vec<Proxy>,
    pub cutters: Vec<Cutter>,
    /// Bevy's input index of each mesh that the CPU has a place for.
    pub listed: Vec<u32>,
    /// How many records come before theirs.
    pub reserved: u32,
    /// How many parts lie between two cutters, if there are lanes.
    slices: Option<u32>,
}

impl Sequence {
    /// `items`, which Bevy draws, and `members` both come in order. If there are
    /// lanes, `cutter_at` is asked about each in turn, with an item's index, whether it cuts them.
    pub fn merge(
        &mut self,
        items: impl IntoIterator<Item = KeyedId>,
        members: impl IntoIterator<Item = (KeyedId, Entry)>,
        mut cutter_at: impl FnMut(KeyedId, Option<usize>) -> Option<Cutter>,
    ) {
        let mut cut = |sequence: &mut Self, place, item| {
            let cutter = sequence.slices.and_then(|_| cutter_at(place, item));
            if let Some(cutter) = cutter.filter(|cutter| sequence.cutters.last() != Some(cutter)) {
                sequence.draw_lanes();
                sequence.cutters.push(cutter);
            }
        };
        let (mut members, mut index, mut follows_marked) =
            (members.into_iter().peekable(), 0, false);
        for item in items.into_iter().map(Some).chain([None]) {
            while let Some((place, member)) =
                members.next_if(|(place, ..)| item.is_none_or(|item| *place < item))
            {
                cut(self, place, None);
                match member {
                    Entry::Mesh(drawable, input) => self.list(drawable, input),
                    Entry::Block(block) => self.draw_parts(block),
                }
            }
            match item {
                Some(place) => cut(self, place, Some(index)),
                None => self.draw_lanes(),
            }
            // Bevy draws the instances of a batch in any order, so a marked mesh must join none.
            let is_marked = item.is_some_and(|place| place.id() != Cutter::UNMARKED);
            if !self.open_steps().is_empty() || is_marked || follows_marked && item.is_some() {
                self.proxies.push(Proxy { items_before: index as u32, steps: self.open_steps() });
            }
            (index, follows_marked) = (index + 1, is_marked);
        }
    }

    pub fn steps_of(&self, proxy: u32) -> &[Step] {
        &self.steps[self.proxies[proxy as usize].steps.clone()]
    }

    pub fn next_record(&self) -> u32 {
        self.reserved + self.listed.len() as u32
    }

    pub fn listed_draws(&self) -> u32 {
        self.steps.iter().filter(|step| matches!(step, Step::Listed(..))).count() as u32
    }

    /// Before each [`merge`](Self::merge). The `loose` meshes have records too, but no steps.
    pub fn begin(
        &mut self,
        slices: Option<u32>,
        blocks: usize,
        reserved: u32,
        loose: impl Iterator<Item = u32>,
    ) {
        fn clear<T>(list: &mut Vec<T>) {
            emptied(list, list.len());
        }
        clear(&mut self.steps);
        clear(&mut self.proxies);
        clear(&mut self.cutters);
        clear(&mut self.listed);
        self.listed.extend(loose);
        // The first parts are the blocks, whose keys count from 1.
        self.cutters.extend((2..).take(blocks).map(Cutter::at_key));
        (self.slices, self.reserved) = (slices, reserved);
    }

    /// Up to the next cutter, or to their end.
    fn draw_lanes(&mut self) {
        self.draw_parts(self.cutters.len() as u32);
    }

    /// Those that follow so many cutters.
    fn draw_parts(&mut self, cutters: u32) {
        self.steps.extend(
            self.slices.map(|slices| Step::Parts(cutters * slices..(cutters + 1) * slices)),
        );
    }

    fn list(&mut self, drawable: Drawable, input: u32) {
        let (instance, is_open) = (self.next_record(), !self.open_steps().is_empty());
        self.listed.push(input);
        match self.steps.last_mut() {
            Some(Step::Listed(same, instances)) if is_open && *same == drawable => {
                instances.end += 1
            }
            _ => self.steps.push(Step::Listed(drawable, instance..instance + 1)),
        }
    }

    /// Those that no proxy draws yet.
    fn open_steps(&self) -> Range<usize> {
        self.proxies.last().map_or(0, |proxy| proxy.steps.end)..self.steps.len()
    }
}

#[cfg(test)]
mod tests {
    use bevy::prelude::*;

    use super::{Step::*, *};

    const UNMARKED: u32 = Cutter::UNMARKED;
    const OUT_OF_THE_WAY: u32 = 99;

    fn kind(group: usize) -> Drawable {
        Drawable { group, geometry: default() }
    }

    /// Items are (key, id), and members (key, id, group). A member's input is its key. It also
    /// returns how many items come before each proxy.
    fn merge(
        slices: Option<u32>,
        items: &[(u32, u32)],
        members: &[(u32, u32, usize)],
    ) -> (Sequence, Vec<u32>) {
        let mut sequence = Sequence::default();
        sequence.begin(slices, 0, 0, std::iter::empty());
        sequence.merge(
            items.iter().map(|&(key, id)| KeyedId::new(key, id)),
            members
                .iter()
                .map(|&(key, id, group)| (KeyedId::new(key, id), Entry::Mesh(kind(group), key))),
            |place, _| {
                (place.key() != OUT_OF_THE_WAY).then(|| Cutter { id: place.id(), ..default() })
            },
        );
        let proxies = sequence.proxies.iter().map(|proxy| proxy.items_before).collect();
        (sequence, proxies)
    }

    #[test]
    fn members_of_one_kind_share_a_draw_until_something_comes_between() {
        let members = [(1, 0, 0), (2, 1, 0), (5, 2, 0), (6, 3, 0), (7, 4, 1)];
        let (sequence, proxies) = merge(None, &[(5, UNMARKED)], &members);
        assert_eq!(proxies, [0, 1]);
        assert_eq!(sequence.steps_of(0), [Listed(kind(0), 0..3)]);
        assert_eq!(sequence.steps_of(1), [Listed(kind(0), 3..4), Listed(kind(1), 4..5)]);
        assert_eq!((&sequence.listed[..], sequence.listed_draws()), (&[1, 2, 5, 6, 7][..], 3));
    }

    #[test]
    fn everything_that_the_cpu_orders_cuts_the_lanes() {
        let (sequence, proxies) = merge(Some(2), &[(5, UNMARKED)], &[(3, 9, 0)]);
        assert_eq!(proxies, [0, 1]);
        assert_eq!(sequence.steps_of(0), [Parts(0..2), Listed(kind(0), 0..1), Parts(2..4)]);
        assert_eq!(sequence.steps_of(1), [Parts(4..6)]);
        assert!(sequence.cutters.iter().map(|cutter| cutter.id).eq([9, UNMARKED]));
    }

    #[test]
    fn a_block_is_drawn_at_its_turn_in_a_group_that_cuts_once() {
        let mut sequence = Sequence::default();
        sequence.begin(Some(1), 1, 0, std::iter::empty());
        let group = [Entry::Mesh(kind(0), 7), Entry::Block(0), Entry::Mesh(kind(0), 8)];
        let places = (0..).map(|tie| KeyedId::new(50, tie));
        sequence.merge([], places.zip(group), |place, _| Some(Cutter::at_key(place.key())));
        let [body, hat] = [0..1, 1..2].map(|instances| Listed(kind(0), instances));
        assert_eq!(sequence.steps, [Parts(1..2), body, Parts(0..1), hat, Parts(2..3)]);
        assert_eq!(sequence.cutters, [2, 50].map(Cutter::at_key));
    }

    #[test]
    fn what_is_out_of_the_lanes_way_cuts_nothing() {
        let (sequence, proxies) = merge(Some(1), &[(OUT_OF_THE_WAY, UNMARKED)], &[]);
        assert_eq!(proxies, [1]);
        assert_eq!(sequence.steps, [Parts(0..1)]);
    }

    #[test]
    fn only_marked_items_are_kept_out_of_bevy_s_batches() {
        let items = [(1, UNMARKED), (2, UNMARKED), (3, 0), (4, UNMARKED)];
        let (_, proxies) = merge(None, &items, &[]);
        assert_eq!(proxies, [2, 3]);
    }
}
