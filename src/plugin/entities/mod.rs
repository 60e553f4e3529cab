//! Entities that take part in sorting, and the dense ids that stand for them on the GPU.

mod ids;
pub(super) mod table;

use bevy::prelude::*;

pub use ids::SortId;
pub(super) use ids::{Ids, Stamp};

/// Makes an entity take part in sorting.
///
/// A mesh with a blended material is then drawn in exact back-to-front order by the centre of its
/// bounds. Any marked entity appears in [`SortedEntities`](crate::SortedEntities) and, where a
/// camera sees it, in [`SortedIndices`](crate::SortedIndices).
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Default, Clone)]
#[require(Transform, SortId)]
pub struct DepthSorted;

pub(super) fn build(app: &mut App, all_meshes: bool) {
    if all_meshes {
        // The main world cannot tell which materials blend, so every mesh gets an id.
        app.register_required_components::<Mesh3d, SortId>();
    }
    // Removal is deferred, so the marker may be back by then.
    app.add_observer(move |removed: On<Remove, DepthSorted>, mut commands: Commands| {
        commands.entity(removed.entity).queue_silenced(move |mut entity: EntityWorldMut| {
            if !(entity.contains::<DepthSorted>() || all_meshes && entity.contains::<Mesh3d>()) {
                entity.remove::<SortId>();
            }
        });
    });
}
