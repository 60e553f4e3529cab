//! Who is sorted: an entity has a [`SortId`] exactly if it is marked, or is a mesh that a mark reaches.

use bevy::{
    ecs::entity::{EntityHashMap, EntityHashSet},
    prelude::*,
};

use super::ids::{self, Ids, SortId};
use crate::plugin::{
    errors::need_plugin,
    lives::{having, observe},
    schedule::{GpuSortSystems, SettleIds},
};

/// Makes an entity take part in sorting.
///
/// Its mesh and all meshes below it, such as those of a glTF scene, are then drawn in exact
/// back-to-front order if their material blends. They appear in [`SortedIndices`](crate::SortedIndices)
/// where a camera sees them. Only the marked entity itself appears in
/// [`SortedEntities`](crate::SortedEntities).
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::entities"]
#[component(on_add = need_plugin)]
#[require(Transform, SortId)]
pub struct DepthSorted;

#[derive(Resource)]
pub(crate) struct Marks {
    /// The main world cannot tell which materials blend, so every mesh gets an id.
    pub all_meshes: bool,
    /// These, and those below them, may need an id or have one too many.
    unsettled: Vec<Entity>,
}

pub(crate) fn build(app: &mut App, all_meshes: bool) {
    let world = app.world_mut();
    let watched @ [mark, id, mesh, children, _] = [
        world.register_component::<DepthSorted>(),
        world.register_component::<SortId>(),
        world.register_component::<Mesh3d>(),
        // A scene inserts these two without their hooks, and in any order.
        world.register_component::<Children>(),
        world.register_component::<ChildOf>(),
    ];
    if all_meshes {
        // Bevy refuses once a mesh exists. Ids then come from `settle`, later in the frame.
        _ = world.try_register_required_components::<Mesh3d, SortId>();
    }

    // What was spawned before the plugin was added.
    let unsettled = [mark, id, mesh].map(|component| having(world, component)).concat();
    world.insert_resource(Marks { all_meshes, unsettled });
    world.init_resource::<Ids>();
    world.insert_batch(having(world, id).into_iter().map(|entity| (entity, SortId::default())));

    observe(world, &watched, move |entity, change, world| {
        let Some(now) = change.new_archetype else { return };
        let wants_id = now.contains(mark) || all_meshes && now.contains(mesh);
        // The usual cases need no second look.
        let is_settled = match wants_id {
            true => now.contains(id) && !now.contains(children),
            false => world.resource::<Ids>().length() == 0,
        };
        if !is_settled {
            world.resource_mut::<Marks>().unsettled.push(entity);
        }
    });
    let has_work = |marks: Res<Marks>| !marks.unsettled.is_empty();
    let systems = (settle.run_if(has_work), ids::renumber.run_if(ids::are_sparse)).chain();
    app.add_systems(PostUpdate, systems.in_set(SettleIds).in_set(GpuSortSystems::Gameplay));
}

fn settle(world: &mut World) {
    let marks = world.resource_mut::<Marks>().into_inner();
    let (all_meshes, mut stack) = (marks.all_meshes, std::mem::take(&mut marks.unsettled));
    let (mut visited, mut reached) = (EntityHashSet::new(), EntityHashMap::new());
    let mut wrong = Vec::new();
    while let Some(entity) = stack.pop() {
        let Some(entity) = world.get_entity(entity).ok().filter(|_| visited.insert(entity)) else {
            continue;
        };
        stack.extend(entity.get::<Children>().into_iter().flatten());
        let wants_id = entity.contains::<DepthSorted>()
            || entity.contains::<Mesh3d>()
                && (all_meshes || is_below_mark(world, entity, &mut reached));
        if wants_id != entity.contains::<SortId>() {
            wrong.push((entity.id(), wants_id));
        }
    }
    // Ids decide ties, so they go out in an order that does not depend on the walk.
    wrong.sort_by_key(|(entity, _)| entity.index());
    for (entity, wants_id) in wrong {
        if let Ok(mut entity) = world.get_entity_mut(entity) {
            _ = if wants_id { entity.insert(SortId::default()) } else { entity.remove::<SortId>() };
        }
    }
}

/// `reached` has the answers for ancestors so far, which keeps deep hierarchies linear.
fn is_below_mark(world: &World, entity: EntityRef, reached: &mut EntityHashMap<bool>) -> bool {
    let (mut path, mut next) = (Vec::new(), entity.get::<ChildOf>());
    let answer = loop {
        let Some(Ok(parent)) = next.map(|child_of| world.get_entity(child_of.parent())) else {
            break false;
        };
        if let Some(&known) = reached.get(&parent.id()) {
            break known;
        }
        if parent.contains::<DepthSorted>() {
            break true;
        }
        // Also ends the walk round a hierarchy that is a circle.
        reached.insert(parent.id(), false);
        path.push(parent.id());
        next = parent.get();
    };
    reached.extend(path.into_iter().map(|ancestor| (ancestor, answer)));
    answer
}
