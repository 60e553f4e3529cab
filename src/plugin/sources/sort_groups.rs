//! The hierarchies below [`SortGroup`]s, as they are in this frame.

use std::ops::Range;

use bevy::{
    ecs::{entity::EntityHashSet, query::QueryData},
    prelude::*,
    render::Extract,
};

use super::{
    control::{Controls, SortGroup, Spot},
    ids::SortId,
    particles::source::ParticleSource,
};

use crate::plugin::schedule::{IntoStep, Step};

/// Something in a group that is drawn.
#[derive(Clone, Copy)]
pub(crate) enum Leaf {
    /// A mesh or a sprite, by its id.
    Marked(u32),
    Emitter(Entity),
}

enum Member {
    Leaf(Leaf, Spot),
    Group(usize),
}

struct Group {
    spot: Spot,
    members: Range<usize>,
    is_nested: bool,
}

#[derive(Resource, Default)]
pub(crate) struct SortGroups {
    /// In the order of their entities, which decides ties.
    groups: Vec<Group>,
    /// Each group's are in the order of the hierarchy.
    members: Vec<Member>,
    /// The entities of the leaves.
    listed: Vec<Entity>,
    grouped: EntityHashSet,
    /// Those that have joined or left a group in this frame.
    pub changed: Vec<Entity>,
}

impl SortGroups {
    pub fn contains(&self, entity: Entity) -> bool {
        self.grouped.contains(&entity)
    }

    /// Calls `visit` with each leaf and the spot of its outermost group. The leaves of a group come
    /// together, in the order of their places.
    pub fn visit_in_order<Place: Ord>(
        &self,
        place: impl Fn(Option<Leaf>, &Spot) -> Place,
        mut visit: impl FnMut(Leaf, &Spot),
    ) {
        let mut stack = Vec::new();
        let open = |stack: &mut Vec<(Place, usize)>, group: &Group| {
            let start = stack.len();
            stack.extend(group.members.clone().map(|index| match &self.members[index] {
                Member::Leaf(leaf, spot) => (place(Some(*leaf), spot), index),
                Member::Group(nested) => (place(None, &self.groups[*nested].spot), index),
            }));
            stack[start..].sort_unstable_by(|a, b| b.cmp(a));
        };
        for outermost in self.groups.iter().filter(|group| !group.is_nested) {
            open(&mut stack, outermost);
            while let Some((_, index)) = stack.pop() {
                match self.members[index] {
                    Member::Leaf(leaf, _) => visit(leaf, &outermost.spot),
                    Member::Group(nested) => open(&mut stack, &self.groups[nested]),
                }
            }
        }
    }
}

pub(crate) fn extract() -> impl Step {
    let in_use = |known: Res<SortGroups>, groups: Extract<Query<(), With<SortGroup>>>| {
        !(groups.is_empty() && known.groups.is_empty() && known.changed.is_empty())
    };
    extract_groups.when(in_use)
}

#[derive(QueryData)]
struct Node {
    controls: Controls,
    transform: &'static GlobalTransform,
    id: Option<&'static SortId>,
    emitter: Option<&'static ParticleSource>,
    children: Option<&'static Children>,
}

fn extract_groups(
    known: ResMut<SortGroups>,
    roots: Extract<Query<(Entity, Controls, &GlobalTransform), With<SortGroup>>>,
    nodes: Extract<Query<Node>>,
) {
    let known = known.into_inner();
    let mut roots = Vec::from_iter(roots.iter().map(|(root, it, at)| (root, it.outer().spot(at))));
    roots.sort_by_key(|(root, _)| root.index());
    let group = |&(_, spot): &(Entity, Spot)| Group { spot, members: 0..0, is_nested: false };
    known.groups = roots.iter().map(group).collect();

    let (mut listed, mut stack) = (Vec::with_capacity(known.listed.len()), Vec::new());
    let mut members = Vec::with_capacity(known.members.len());
    for (number, &(root, _)) in roots.iter().enumerate() {
        let start = members.len();
        stack.push(root);
        while let Some(entity) = stack.pop() {
            let Ok(node) = nodes.get(entity) else { continue };
            if node.controls.is_group && entity != root {
                let nested = roots.partition_point(|(it, _)| it.index() < entity.index());
                known.groups[nested].is_nested = true;
                members.push(Member::Group(nested));
                continue;
            }
            let own = node.controls.own();
            let marked = node.id.map(|id| (Leaf::Marked(id.get()), own));
            let emitter = node.emitter.map(|it| (Leaf::Emitter(entity), own.on_top_of(it.bias)));
            for (leaf, control) in marked.into_iter().chain(emitter) {
                members.push(Member::Leaf(leaf, control.spot(node.transform)));
                listed.push(entity);
            }
            // A hierarchy that is a circle comes back to the root.
            let children = node.children.into_iter().flatten().rev();
            stack.extend(children.filter(|&&child| child != root));
        }
        known.groups[number].members = start..members.len();
    }
    known.members = members;

    known.changed = Vec::new();
    if listed != known.listed {
        let grouped = EntityHashSet::from_iter(listed.iter().copied());
        known.changed.extend(grouped.symmetric_difference(&known.grouped));
        (known.listed, known.grouped) = (listed, grouped);
    }
}
