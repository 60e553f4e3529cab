//! Puts the items that stand for the plugin's own draws among Bevy's.

use bevy::render::render_phase::{SortedPhaseItem, SortedRenderPhase};

use super::sequence::Sequence;

/// `proxy` makes the item for a number. No item moves more than once.
pub(super) fn insert<Item: SortedPhaseItem>(
    phase: &mut SortedRenderPhase<Item>,
    sequence: &Sequence,
    proxy: impl Fn(u32) -> Item,
) {
    let mut unmoved = phase.items.len();
    (0..sequence.proxies.len() as u32).for_each(|number| phase.add_transient(proxy(number)));
    let items = &mut phase.items;
    // The proxies that have no place yet roll towards the start, and leave the last of them at each place.
    for (number, placed) in sequence.proxies.iter().enumerate().rev() {
        let before = placed.items_before as usize;
        if number == 0 {
            return items.move_index(unmoved, before);
        }
        (before..unmoved).rev().for_each(|index| items.swap_indices(index, index + number + 1));
        let last = proxy(number as u32);
        let last =
            items.get_index_of(&(last.entity(), last.main_entity())).expect("an added proxy");
        items.swap_indices(last, before + number);
        unmoved = before;
    }
}
