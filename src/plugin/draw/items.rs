//! Orders the items that Bevy draws where they lie. Bevy has sorted them nearly right, so few move.

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    prelude::*,
    render::{Extract, render_phase::SortedRenderPhase, sync_world::MainEntity},
};

use crate::plugin::{
    adapter::SortPoints,
    keyed_id::KeyedId,
    lanes::cuts::Cutter,
    sources::{cameras::View, table::EntityTable},
};

type Phase = SortedRenderPhase<Transparent3d>;

/// Looking up where an item is takes about as long as finding that this many meshes have not moved.
const MESHES_PER_LOOKUP: usize = 64;
/// Up to this many proxies are inserted one by one, each of which shifts all the items after it.
const FEW_PROXIES: usize = 12;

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
}

impl Locator<'_> {
    pub fn marked(&self, id: u32) -> Cutter {
        let offset = self.table.sort_offset(id, self.view.viewpoint.eye);
        Cutter { offset, bias: self.table.biases.get(id), id }
    }

    pub fn item(&self, item: &Transparent3d) -> Cutter {
        match self.table.ids.get(&item.entity.1).filter(|_| self.points.is_mesh(item)) {
            Some(&id) => self.marked(id),
            None => {
                let (offset, bias) = self.points.of(item, self.view.viewpoint.eye);
                Cutter { offset, bias, id: Cutter::UNMARKED }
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
    let places = Vec::from_iter(phase.items.values().map(|item| locator.place(locator.item(item))));
    let mut order =
        Vec::from_iter((0..).zip(&places).map(|(index, place)| KeyedId::new(place.key(), index)));
    KeyedId::sort(&mut order);
    for ties in order.chunk_by_mut(|a, b| a.key() == b.key()).filter(|ties| ties.len() > 1) {
        ties.sort_by_key(|it| (places[it.id() as usize], phase.items[it.id() as usize].entity.1));
    }
    permute(phase, order.iter().map(|it| it.id()).collect());
    order.iter().map(|it| places[it.id() as usize]).collect()
}

/// Each proxy comes with how many of the items are to be before it, in ascending order.
pub(super) fn insert(
    phase: &mut Phase,
    proxies: impl ExactSizeIterator<Item = (u32, Transparent3d)>,
) {
    let (items, are_few) = (phase.items.len() as u32, proxies.len() <= FEW_PROXIES);
    let (mut order, mut placed) = (Vec::new(), 0);
    for (number, (before, proxy)) in (0..).zip(proxies) {
        phase.add_transient(proxy);
        if are_few {
            phase.items.move_index((items + number) as usize, (before + number) as usize);
        } else {
            order.extend((std::mem::replace(&mut placed, before)..before).chain([items + number]));
        }
    }
    if !are_few {
        order.extend(placed..items);
        permute(phase, order);
    }
}

/// `order` has the index from which each place gets its item.
fn permute(phase: &mut Phase, mut order: Vec<u32>) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let from = std::mem::replace(&mut order[place], place as u32) as usize;
            if from == start {
                break;
            }
            phase.items.swap_indices(place, from);
            place = from;
        }
    }
}
