//! Meshes sort by the centre of their bounds, which Bevy does not compute for those it never culls.

use bevy::{
    camera::{
        primitives::{Aabb, MeshAabb},
        visibility::{NoAutoAabb, NoFrustumCulling, VisibilitySystems},
    },
    prelude::*,
};

use crate::SortId;

pub(crate) fn build(app: &mut App) {
    app.add_systems(
        PostUpdate,
        bound_unculled_meshes
            .run_if(any_with_component::<SortId>)
            .in_set(VisibilitySystems::CalculateBounds),
    );
}

fn bound_unculled_meshes(
    mut commands: Commands,
    meshes: If<Res<Assets<Mesh>>>,
    stale: Query<
        (Entity, &Mesh3d),
        (
            With<SortId>,
            With<NoFrustumCulling>,
            Without<NoAutoAabb>,
            Or<(Without<Aabb>, Changed<Mesh3d>, AssetChanged<Mesh3d>)>,
        ),
    >,
) {
    for (entity, mesh) in &stale {
        if let Some(aabb) = meshes.get(mesh).and_then(Mesh::compute_aabb) {
            commands.entity(entity).try_insert(aabb);
        }
    }
}
