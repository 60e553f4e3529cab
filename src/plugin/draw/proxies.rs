//! Puts the items that stand for the plugin's own draws among Bevy's.

use bevy::render::render_phase::{SortedPhaseItem, SortedRenderPhase};

use super::sequence::Sequence;

/// Up to this many proxies are inserted one by one, each of which shifts all the items after it.
const FEW_PROXIES: usize = 4;

/// `proxy` makes the item for a number.
pub(super) fn insert<Item: SortedPhaseItem>(
    phase: &mut SortedRenderPhase<Item>,
    sequence: &Sequence,
    proxy: impl Fn(u32) -> Item,
) {
    let proxies = sequence
        .proxies
        .iter()
        .enumerate()
        .map(|(number, it)| (it.items_before, proxy(number as u32)));
    if proxies.len() <= FEW_PROXIES {
        for (number, (before, proxy)) in (0..).zip(proxies) {
            phase.add_transient(proxy);
            phase.items.move_index(phase.items.len() - 1, (before + number) as usize);
        }
        return;
    }
    let mut proxies = proxies.peekable();
    let mut placed = proxies.peek().map_or(0, |&(before, _)| before);
    let mut rest = Vec::from_iter(phase.items.drain(placed as usize..)).into_iter();
    for (before, proxy) in proxies {
        phase
            .items
            .extend(rest.by_ref().take((before - std::mem::replace(&mut placed, before)) as usize));
        phase.add_transient(proxy);
    }
    phase.items.extend(rest);
}
