//! Merges everything transparent in a view into one back-to-front sequence. It knows no phase and no device.

use std::ops::Range;

use crate::plugin::{
    keyed_id::KeyedId,
    lanes::{cuts::Cutter, groups::Drawable},
    lists::emptied,
};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Consecutive listed meshes of one kind.
    Listed(Drawable, Range<u32>),
    /// These parts of every lane.
    Parts(Range<u32>),
}

/// What the phase is to hold, in order.
#[derive(Debug, PartialEq)]
pub(super) enum Entry<Item> {
    /// Draws the steps that [`Sequence::steps_of`] gives for this number.
    Proxy(u32),
    Item(Item),
}

/// Something that the CPU has ordered.
pub(super) struct Placed<T> {
    pub key: u32,
    pub cutter: Cutter,
    pub thing: T,
}

impl<T> Placed<T> {
    pub fn place(&self) -> KeyedId {
        KeyedId::new(self.key, self.cutter.id)
    }
}

#[derive(Default)]
pub(super) struct Sequence {
    pub steps: Vec<Step>,
    /// By proxy, where its steps end.
    proxy_ends: Vec<usize>,
    pub cutters: Vec<Cutter>,
    /// Bevy's input index of each member that the CPU has ordered.
    pub listed: Vec<u32>,
    /// How many parts lie between two cutters, if there are lanes.
    slices: Option<u32>,
}

impl Sequence {
    /// `items`, which Bevy draws, and `members`, each with its input, both come in order. `needs_cut`
    /// is asked about each in turn, by its key and cutter and any item.
    pub fn merge<Item>(
        &mut self,
        slices: Option<u32>,
        items: impl IntoIterator<Item = Placed<Item>>,
        members: impl IntoIterator<Item = Placed<(Drawable, u32)>>,
        mut needs_cut: impl FnMut(u32, Cutter, Option<&Item>) -> bool,
        mut emit: impl FnMut(Entry<Item>),
    ) {
        self.clear(slices);
        let mut members = members.into_iter().peekable();
        let mut follows_marked = false;
        for item in items {
            while let Some(member) = members.next_if(|member| member.place() < item.place()) {
                self.list(member, &mut needs_cut);
            }
            if needs_cut(item.key, item.cutter, Some(&item.thing)) {
                self.cut(Some(item.cutter));
            }
            // Bevy draws the instances of a batch in any order, so a marked mesh must join none.
            let is_marked = item.cutter.id != Cutter::UNMARKED;
            if self.has_open_steps() || is_marked || follows_marked {
                emit(self.close());
            }
            emit(Entry::Item(item.thing));
            follows_marked = is_marked;
        }
        members.for_each(|member| self.list(member, &mut needs_cut));
        self.cut(None);
        if self.has_open_steps() {
            emit(self.close());
        }
    }

    pub fn steps_of(&self, proxy: u32) -> &[Step] {
        let start = proxy.checked_sub(1).map_or(0, |before| self.proxy_ends[before as usize]);
        &self.steps[start..self.proxy_ends[proxy as usize]]
    }

    pub fn listed_draws(&self) -> u32 {
        self.steps.iter().filter(|step| matches!(step, Step::Listed(..))).count() as u32
    }

    fn clear(&mut self, slices: Option<u32>) {
        fn clear<T>(list: &mut Vec<T>) {
            emptied(list, list.len());
        }
        clear(&mut self.steps);
        clear(&mut self.proxy_ends);
        clear(&mut self.cutters);
        clear(&mut self.listed);
        self.slices = slices;
    }

    /// Draws the lanes up to a cutter, or to their end.
    fn cut(&mut self, cutter: Option<Cutter>) {
        if let Some(slices) = self.slices {
            let first = self.cutters.len() as u32 * slices;
            self.steps.push(Step::Parts(first..first + slices));
            self.cutters.extend(cutter);
        }
    }

    fn list<Item>(
        &mut self,
        Placed { key, cutter, thing: (drawable, input) }: Placed<(Drawable, u32)>,
        mut needs_cut: impl FnMut(u32, Cutter, Option<&Item>) -> bool,
    ) {
        if needs_cut(key, cutter, None) {
            self.cut(Some(cutter));
        }
        let (instance, is_open) = (self.listed.len() as u32, self.has_open_steps());
        self.listed.push(input);
        match self.steps.last_mut() {
            Some(Step::Listed(same, instances)) if is_open && *same == drawable => {
                instances.end += 1
            }
            _ => self.steps.push(Step::Listed(drawable, instance..instance + 1)),
        }
    }

    fn has_open_steps(&self) -> bool {
        self.steps.len() > self.proxy_ends.last().copied().unwrap_or(0)
    }

    fn close<Item>(&mut self) -> Entry<Item> {
        self.proxy_ends.push(self.steps.len());
        Entry::Proxy(self.proxy_ends.len() as u32 - 1)
    }
}

#[cfg(test)]
mod tests {
    use bevy::prelude::*;

    use super::{Entry::*, Step::*, *};

    fn placed<T>(key: u32, id: u32, thing: T) -> Placed<T> {
        Placed { key, cutter: Cutter { offset: Vec3::ZERO, bias: 0.0, id }, thing }
    }

    fn kind(group: usize) -> Drawable {
        Drawable { group, geometry: default() }
    }

    /// Items are (key, id, name), and members (key, id, group). A member's input is its key.
    fn merge(
        slices: Option<u32>,
        items: &[(u32, u32, char)],
        members: &[(u32, u32, usize)],
    ) -> (Sequence, Vec<Entry<char>>) {
        let (mut sequence, mut entries) = (Sequence::default(), Vec::new());
        sequence.merge(
            slices,
            items.iter().map(|&(key, id, name)| placed(key, id, name)),
            members.iter().map(|&(key, id, group)| placed(key, id, (kind(group), key))),
            |key, _, _| key != OUT_OF_THE_WAY,
            |entry| entries.push(entry),
        );
        (sequence, entries)
    }

    const UNMARKED: u32 = Cutter::UNMARKED;
    const OUT_OF_THE_WAY: u32 = 99;

    #[test]
    fn members_of_one_kind_share_a_draw_until_something_comes_between() {
        let members = [(1, 0, 0), (2, 1, 0), (5, 2, 0), (6, 3, 0), (7, 4, 1)];
        let (sequence, entries) = merge(None, &[(5, UNMARKED, 'a')], &members);
        assert_eq!(entries, [Proxy(0), Item('a'), Proxy(1)]);
        assert_eq!(sequence.steps_of(0), [Listed(kind(0), 0..3)]);
        assert_eq!(sequence.steps_of(1), [Listed(kind(0), 3..4), Listed(kind(1), 4..5)]);
        assert_eq!((&sequence.listed[..], sequence.listed_draws()), (&[1, 2, 5, 6, 7][..], 3));
    }

    #[test]
    fn everything_that_the_cpu_orders_cuts_the_lanes() {
        let (sequence, entries) = merge(Some(2), &[(5, UNMARKED, 'a')], &[(3, 9, 0)]);
        assert_eq!(entries, [Proxy(0), Item('a'), Proxy(1)]);
        assert_eq!(sequence.steps_of(0), [Parts(0..2), Listed(kind(0), 0..1), Parts(2..4)]);
        assert_eq!(sequence.steps_of(1), [Parts(4..6)]);
        assert!(sequence.cutters.iter().map(|cutter| cutter.id).eq([9, UNMARKED]));
    }

    #[test]
    fn what_is_out_of_the_lanes_way_cuts_nothing() {
        let (sequence, entries) = merge(Some(1), &[(OUT_OF_THE_WAY, UNMARKED, 'a')], &[]);
        assert_eq!(entries, [Item('a'), Proxy(0)]);
        assert_eq!(sequence.steps, [Parts(0..1)]);
    }

    #[test]
    fn only_marked_items_are_kept_out_of_bevy_s_batches() {
        let items = [(1, UNMARKED, 'a'), (2, UNMARKED, 'b'), (3, 0, 'c'), (4, UNMARKED, 'd')];
        let (_, entries) = merge(None, &items, &[]);
        assert_eq!(entries, [Item('a'), Item('b'), Proxy(0), Item('c'), Proxy(1), Item('d')]);
    }
}
