//! Who is sorted: an entity has a [`SortId`] exactly if it is marked, or is drawn and a mark reaches it.

use std::sync::Arc;

use bevy::{
    ecs::{
        component::ComponentId,
        entity::{EntityHashMap, EntityHashSet},
    },
    prelude::*,
};

use super::{
    control::{SortBias, SortGroup, SortPoint},
    ids::{self, Ids, SortId},
};
use crate::plugin::{
    errors::need_plugin,
    lives::{having, observe},
    schedule::{GpuSortSystems, SettleIds},
};

/// Makes an entity take part in sorting.
///
/// Its mesh and all meshes below it, such as those of a glTF scene, are then drawn in exact
/// back-to-front order if their material blends. They appear in [`SortedIndices`](crate::SortedIndices)
/// where a camera sees them. With the `draw_2d` feature, sprites, 2D meshes and 2D text are ordered for
/// each 2D camera whose [`SortCamera`](crate::SortCamera) has an axis. Only the marked entity itself
/// appears in [`SortedEntities`](crate::SortedEntities).
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::entities"]
#[component(on_add = need_plugin)]
#[require(Transform, SortId)]
pub struct DepthSorted;

/// Has the triangles of this entity's mesh, and of all meshes below it, drawn back to front if their
/// material blends. Those that tie keep their authored order.
///
/// With `StandardMaterial` they are in one order with other meshes' triangles and with particles. With
/// another material a mesh is sorted within itself, and placed as a whole. The meshes are drawn as
/// with [`DepthSorted`], whether they have it or not. It needs the `draw` feature.
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::entities"]
#[component(on_add = need_plugin)]
#[require(Transform)]
pub struct SortTriangles;

#[derive(Resource)]
pub(crate) struct Marks {
    /// The main world cannot tell which materials blend, so every mesh gets an id.
    pub all_meshes: bool,
    /// These, and those below them, may need an id or have one too many.
    unsettled: Vec<Entity>,
    /// The meshes that a `SortTriangles` reaches. It is another allocation whenever it has changed.
    pub with_triangles: Arc<EntityHashSet>,
    /// Whether there has been a `SortTriangles` or a `SortGroup`, which have no id of their own.
    has_seen_reach: bool,
    /// The components that have an entity drawn.
    drawn: Vec<ComponentId>,
}

/// Sprites and 2D text both have an anchor.
#[cfg(feature = "draw_2d")]
type Drawn2d = (Mesh2d, bevy::sprite::Anchor);
#[cfg(feature = "draw_2d")]
pub(crate) type IsDrawn2d = Or<(With<Mesh2d>, With<bevy::sprite::Anchor>)>;
#[cfg(not(feature = "draw_2d"))]
type Drawn2d = ();
#[cfg(not(feature = "draw_2d"))]
pub(crate) type IsDrawn2d = Or<()>;

pub(crate) fn build(app: &mut App, all_meshes: bool) {
    let world = app.world_mut();
    let drawn = world.register_bundle::<(Mesh3d, Drawn2d)>().explicit_components().to_vec();
    let reaching =
        [world.register_component::<SortTriangles>(), world.register_component::<SortGroup>()];
    let placing = [world.register_component::<SortPoint>(), world.register_component::<SortBias>()];
    let others @ [mark, id, mesh, children, parent] = [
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
    let unsettled = [mark, id].iter().chain(&drawn).flat_map(|&it| having(world, it)).collect();
    let has_seen_reach = reaching.iter().any(|&it| !having(world, it).is_empty());
    let mut watched = [&others[..], &reaching, &placing, &drawn].concat();
    watched.sort();
    watched.dedup();
    world.insert_resource(Marks {
        all_meshes,
        unsettled,
        with_triangles: default(),
        has_seen_reach,
        drawn,
    });
    world.init_resource::<Ids>();
    world.insert_batch(having(world, id).into_iter().map(|entity| (entity, SortId::default())));

    observe(world, &watched, move |entity, change, world| {
        let no_ids = world.resource::<Ids>().length() == 0;
        let mut marks = world.resource_mut::<Marks>();
        // The usual cases need no second look.
        let is_settled = change.new_archetype.is_none_or(|now| {
            let [reaches, is_placed] =
                [reaching, placing].map(|it| it.iter().any(|&it| now.contains(it)));
            marks.has_seen_reach |= reaches;
            let wants_id = now.contains(mark) || all_meshes && now.contains(mesh);
            !(reaches || marks.has_seen_reach && now.contains(parent))
                && if wants_id {
                    now.contains(id) && !now.contains(children)
                } else {
                    no_ids && !is_placed
                }
        });
        if !is_settled || marks.with_triangles.contains(&entity) {
            marks.unsettled.push(entity);
        }
    });
    let has_work = |marks: Res<Marks>| !marks.unsettled.is_empty();
    let systems = (settle.run_if(has_work), ids::renumber.run_if(ids::are_sparse)).chain();
    app.add_systems(PostUpdate, systems.in_set(SettleIds).in_set(GpuSortSystems::Gameplay));
}

fn settle(world: &mut World) {
    let marks = world.resource_mut::<Marks>().into_inner();
    let (all_meshes, mut stack) = (marks.all_meshes, std::mem::take(&mut marks.unsettled));
    let (mut with_triangles, drawn) =
        (std::mem::take(&mut marks.with_triangles), marks.drawn.clone());
    let (mut visited, mut reached) = (EntityHashSet::new(), <[EntityHashMap<bool>; 3]>::default());
    let mut wrong = Vec::new();
    while let Some(id) = stack.pop() {
        if !visited.insert(id) {
            continue;
        }
        let entity = world.get_entity(id).ok();
        let mesh = entity.filter(EntityRef::contains::<Mesh3d>);
        let sorts_triangles =
            mesh.is_some_and(|mesh| reaches::<SortTriangles>(world, mesh, &mut reached[0]));
        if sorts_triangles != with_triangles.contains(&id) {
            let set = Arc::make_mut(&mut with_triangles);
            _ = set.remove(&id) || set.insert(id);
        }
        let Some(entity) = entity else { continue };
        stack.extend(entity.get::<Children>().into_iter().flatten());
        let wants_id = entity.contains::<DepthSorted>()
            || sorts_triangles
            || all_meshes && mesh.is_some()
            || drawn.iter().any(|&it| entity.contains_id(it))
                && (entity.contains::<SortPoint>()
                    || entity.contains::<SortBias>()
                    || reaches::<DepthSorted>(world, entity, &mut reached[1])
                    || reaches::<SortGroup>(world, entity, &mut reached[2]));
        if wants_id != entity.contains::<SortId>() {
            wrong.push((id, wants_id));
        }
    }
    world.resource_mut::<Marks>().with_triangles = with_triangles;
    // Ids decide ties, so they go out in an order that does not depend on the walk.
    wrong.sort_by_key(|(entity, _)| entity.index());
    for (entity, wants_id) in wrong {
        if let Ok(mut entity) = world.get_entity_mut(entity) {
            _ = if wants_id { entity.insert(SortId::default()) } else { entity.remove::<SortId>() };
        }
    }
}

/// Whether the entity or one above it has the mark. `reached` has the answers for ancestors so far,
/// which keeps deep hierarchies linear.
fn reaches<Mark: Component>(
    world: &World,
    entity: EntityRef,
    reached: &mut EntityHashMap<bool>,
) -> bool {
    if entity.contains::<Mark>() {
        return true;
    }
    let (mut path, mut next) = (Vec::new(), entity.get::<ChildOf>());
    let answer = loop {
        let Some(Ok(parent)) = next.map(|child_of| world.get_entity(child_of.parent())) else {
            break false;
        };
        if let Some(&known) = reached.get(&parent.id()) {
            break known;
        }
        if parent.contains::<Mark>() {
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
