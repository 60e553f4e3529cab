//! The places of the things that the CPU orders, which cut what the GPU orders.

use bevy::{
    core_pipeline::core_3d::{Transparent3d, TransparentSortingInfo3d},
    ecs::system::SystemParam,
    math::{Affine3, Affine3Ext},
    pbr::{MeshInputUniform, MeshUniform, RenderMeshInstances},
    prelude::*,
    render::{
        batching::gpu_preprocessing::BatchedInstanceBuffers, mesh::RenderMesh,
        render_asset::RenderAssets, sync_world::MainEntity,
    },
};
use bytemuck::{Pod, Zeroable};

use crate::plugin::entities::table::EntityTable;

/// `Cutter` in `cuts.wgsl`: something that the CPU has ordered.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Cutter {
    pub center: Vec3,
    pub bias: f32,
    pub id: u32,
    padding: [u32; 3],
}

/// The id of a cutter that is no marked entity.
pub(super) const UNMARKED: u32 = u32::MAX;

/// Where things are in this frame. Bevy notes a mesh's centre only when it queues the mesh.
#[derive(SystemParam)]
pub(super) struct Centers<'w> {
    pub table: Res<'w, EntityTable>,
    instances: Res<'w, RenderMeshInstances>,
    inputs: Option<Res<'w, BatchedInstanceBuffers<MeshUniform, MeshInputUniform>>>,
    meshes: Res<'w, RenderAssets<RenderMesh>>,
}

impl Centers<'_> {
    pub fn of_marked(&self, id: u32) -> Cutter {
        Cutter {
            center: self.table.bounds.get(id).center,
            bias: self.table.biases.get(id),
            id,
            ..default()
        }
    }

    pub fn of_item(&self, item: &Transparent3d, is_mesh: bool) -> Cutter {
        let (center, bias) = match item.sorting_info {
            // Despite its name, Bevy draws this first.
            TransparentSortingInfo3d::AlwaysOnTop => (Vec3::ZERO, f32::NEG_INFINITY),
            TransparentSortingInfo3d::Sorted { mesh_center, depth_bias } if is_mesh => {
                match self.table.ids.get(&item.entity.1) {
                    Some(&id) => return self.of_marked(id),
                    None => (self.of_mesh(item.entity.1).unwrap_or(mesh_center), depth_bias),
                }
            }
            TransparentSortingInfo3d::Sorted { mesh_center, depth_bias } => {
                (mesh_center, depth_bias)
            }
        };
        Cutter { center, bias, id: UNMARKED, ..default() }
    }

    fn of_mesh(&self, entity: MainEntity) -> Option<Vec3> {
        let instance = self.instances.render_mesh_queue_data(entity)?;
        let index = instance.current_uniform_index;
        let world_from_local = match &self.inputs {
            // The checked lookup searches the whole list of free slots.
            Some(inputs) => Affine3::from_transpose(
                inputs.current_input_buffer.get_unchecked(index.0).world_from_local,
            ),
            None => {
                bevy::pbr::get_mesh_instance_world_from_local(entity, index, &self.instances, None)
            }
        };
        Some(
            world_from_local
                .transform_point3(self.meshes.get(instance.mesh_asset_id())?.aabb_center),
        )
    }
}
