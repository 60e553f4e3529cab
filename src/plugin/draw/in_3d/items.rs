//! Orders the items that Bevy draws where they lie. Bevy has sorted them nearly right, so few move.

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    prelude::*,
    render::{Extract, render_phase::SortedRenderPhase, sync_world::MainEntity},
};

use crate::plugin::{
    adapter::SortPoints,
    draw::ranks::{FIRST_TIE, Ranks},
    keyed_id::KeyedId,
    lanes::cuts::Cutter,
    sources::{cameras::View, sort_groups::Leaf, table::EntityTable},
};

type Phase = SortedRenderPhase<Transparent3d>;

/// Looking up where an item is takes about as long as finding that this many meshes have not moved.
const MESHES_PER_LOOKUP: usize = 64;

#[derive(Resource, Default)]
pub(super) struct MovedMeshes {
    /// In this frame. `None` where it is quicker to look all items up.
    all: Option<Vec<MainEntity>>,
    /// How many items the views had in the last frame.
    pub items: usize,
}

pub(super) fn extract_moved(
    mut moved: ResMut<MovedMeshes>,
    meshes: Extract<Query<(), With<Mesh3d>>>,
    changed: Extract<Query<Entity, (With<Mesh3d>, Changed<GlobalTransform>)>>,
) {
    let items = std::mem::take(&mut moved.items);
    let listed = (items * MESHES_PER_LOOKUP > meshes.iter().len())
        .then(|| Vec::from_iter(changed.iter().take(items).map(MainEntity::from)));
    moved.all = listed.filter(|listed| listed.len() < items);
}

/// Where things are, as one view sees them.
#[derive(Clone, Copy)]
pub(super) struct Locator<'a> {
    pub view: &'a View,
    pub table: &'a EntityTable,
    pub points: &'a SortPoints<'a>,
    pub ranks: &'a Ranks,
}

impl Locator<'_> {
    pub fn marked(&self, id: u32) -> Cutter {
        self.at_tie(self.ranks.tie_of(id).unwrap_or(id))
    }

    /// `id` is an entity's, or one of the ranks' tie-breakers.
    pub fn at_tie(&self, id: u32) -> Cutter {
        let (offset, bias) = match self.ranks.leaf(id) {
            Some((_, group)) => (self.view.offset(group), group.bias),
            None => {
                (self.table.sort_offset(id, self.view.viewpoint.eye), self.table.biases.get(id))
            }
        };
        Cutter { offset, bias, id, key: 0 }
    }

    /// Undoes the tie-breaker of what is in a group. `None` unless it is a marked entity.
    pub fn id_at_tie(&self, id: u32) -> Option<u32> {
        match self.ranks.leaf(id) {
            Some(&(Leaf::Marked(id), _)) => Some(id),
            _ => (id < FIRST_TIE).then_some(id),
        }
    }

    pub fn item(&self, item: &Transparent3d) -> Cutter {
        match self.table.ids.get(&item.entity.1).filter(|_| self.points.is_mesh(item)) {
            Some(&id) => self.marked(id),
            None => {
                let (offset, bias) = self.points.of(item, self.view.viewpoint.eye);
                Cutter { offset, bias, id: Cutter::UNMARKED, key: 0 }
            }
        }
    }

    pub fn place(&self, cutter: Cutter) -> KeyedId {
        KeyedId::new(self.view.viewpoint.ruler.depth_key(cutter.offset, cutter.bias), cutter.id)
    }
}

/// Sorts the items, and returns their places. `were_sorted` says whether this was called in the last frame.
pub(super) fn sort(
    phase: &mut Phase,
    locator: Locator,
    moved: &mut MovedMeshes,
    were_sorted: bool,
) -> Vec<KeyedId> {
    locator.points.refresh(phase, moved.all.as_deref().filter(|_| were_sorted));
    moved.items += phase.items.len();
    let place = |item: &Transparent3d| locator.place(locator.item(item));
    let mut places = Vec::from_iter(phase.items.values().map(place));
    if !sort_by_few_swaps(phase, &mut places) {
        phase.items.sort_by_cached_key(|_, item| (place(item), item.entity.1));
        places.sort_unstable();
    }
    places
}

/// An insertion sort, which gives up where a full one would be quicker.
fn sort_by_few_swaps(phase: &mut Phase, places: &mut [KeyedId]) -> bool {
    let mut swaps_left = places.len() / 2;
    for next in 1..places.len() {
        for index in (1..=next).rev() {
            let by_entity = || phase.items[index - 1].entity.1.cmp(&phase.items[index].entity.1);
            if places[index - 1].cmp(&places[index]).then_with(by_entity).is_le() {
                break;
            }
            let Some(left) = swaps_left.checked_sub(1) else { return false };
            swaps_left = left;
            places.swap(index - 1, index);
            phase.items.swap_indices(index - 1, index);
        }
    }
    true
}
