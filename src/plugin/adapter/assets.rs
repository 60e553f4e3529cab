//! Where Bevy keeps meshes, materials and pipelines, and how a pass is set up to draw with them.

use std::{any::TypeId, hash::Hash};

use bevy::{
    asset::UntypedAssetId,
    ecs::system::SystemParam,
    pbr::{
        MATERIAL_BIND_GROUP_INDEX, MaterialBindGroupAllocators, MeshViewBindGroup, PreparedMaterial,
    },
    prelude::*,
    render::{
        erased_render_asset::ErasedRenderAssets,
        render_phase::TrackedRenderPass,
        render_resource::{BindGroup, CachedRenderPipelineId, PipelineCache},
    },
};

use super::phase::Kind;
use crate::plugin::{
    mesh_buffers::MeshBuffers,
    paint::{Geometry, MATERIAL_GROUP, Paint},
};

#[derive(SystemParam)]
pub(crate) struct MeshAssets<'w> {
    pub meshes: MeshBuffers<'w>,
    materials: Res<'w, ErasedRenderAssets<PreparedMaterial>>,
    material_allocators: Res<'w, MaterialBindGroupAllocators>,
    pipelines: Res<'w, PipelineCache>,
}

impl MeshAssets<'_> {
    pub fn have_changed(&self) -> bool {
        self.meshes.have_changed() || self.materials.is_changed()
    }

    /// A kind's geometry, and a key that is equal for kinds with the same [`Paint`]. `None` unless
    /// its mesh and material are loaded.
    pub fn locate(&self, kind: Kind) -> Option<(Geometry, impl Hash + Eq + use<>)> {
        let buffers = self.meshes.slabs(kind.mesh)?;
        Some((
            self.meshes.geometry(kind.mesh)?,
            (kind.pipeline, self.material_group(kind.material)?, buffers),
        ))
    }

    /// Equal for materials that share a bind group.
    pub fn material_group(&self, material: UntypedAssetId) -> Option<(TypeId, u32)> {
        Some((material.type_id(), self.materials.get(material)?.binding.group.0))
    }

    /// Bevy may replace any part of it from one frame to the next.
    pub fn paint(
        &self,
        pipeline: CachedRenderPipelineId,
        elements: &BindGroup,
        material: Option<UntypedAssetId>,
        mesh: Option<AssetId<Mesh>>,
    ) -> Option<Paint> {
        let mut paint =
            self.meshes.paint(self.pipelines.get_render_pipeline(pipeline)?, elements, mesh)?;
        if let Some(material) = material {
            let slabs = self.material_allocators.get(&material.type_id())?;
            paint.material =
                Some(slabs.get(self.materials.get(material)?.binding.group)?.bind_group()?.clone());
        }
        Some(paint)
    }
}

/// Returns `None` if the camera has no bind groups.
pub(crate) fn set_view<'w>(
    pass: &mut TrackedRenderPass<'w>,
    world: &'w World,
    camera: Entity,
) -> Option<()> {
    let view = world.get::<MeshViewBindGroup>(camera)?;
    pass.set_bind_group(0, &view.main, &view.main_offsets);
    pass.set_bind_group(1, &view.binding_array, &[]);
    Some(())
}

const _: () = assert!(MATERIAL_GROUP == MATERIAL_BIND_GROUP_INDEX);
