//! What the lanes of all views are made from.

use bevy::{ecs::system::SystemParam, prelude::*};

use super::brushes::Brushes;
use crate::plugin::{
    adapter::{MeshAssets, MeshInputs, SortPoints},
    diagnostics::Counts,
    errors::Problems,
    sources::{cpu_meshes::CpuMeshes, particles::Particles, pool::Pool, table::EntityTable},
};

#[derive(SystemParam)]
pub(crate) struct Means<'w, 's> {
    pub table: Res<'w, EntityTable>,
    pub particles: Res<'w, Particles>,
    pub pool: ResMut<'w, Pool>,
    pub cpu_meshes: ResMut<'w, CpuMeshes>,
    pub brushes: Brushes<'w, 's>,
    pub assets: MeshAssets<'w>,
    pub inputs: MeshInputs<'w>,
    pub points: SortPoints<'w>,
    pub counts: ResMut<'w, Counts>,
    pub problems: ResMut<'w, Problems>,
}
