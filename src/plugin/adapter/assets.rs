//! Where Bevy keeps meshes, materials and pipelines, and how a pass is set up to draw with them.

use std::{any::TypeId, hash::Hash, ops::Range};

use bevy::{
    asset::UntypedAssetId,
    ecs::system::SystemParam,
    mesh::PrimitiveTopology,
    pbr::{
        MATERIAL_BIND_GROUP_INDEX, MaterialBindGroupAllocators, MeshViewBindGroup, PreparedMaterial,
    },
    prelude::*,
    render::{
        erased_render_asset::ErasedRenderAssets,
        mesh::{RenderMesh, RenderMeshBufferInfo, allocator::MeshAllocator},
        render_asset::RenderAssets,
        render_phase::TrackedRenderPass,
        render_resource::{BindGroup, Buffer, CachedRenderPipelineId, PipelineCache},
    },
};

use super::phase::Kind;
use crate::plugin::paint::{Geometry, MATERIAL_GROUP, Paint};

#[derive(SystemParam)]
pub(crate) struct MeshAssets<'w> {
    meshes: Res<'w, RenderAssets<RenderMesh>>,
    materials: Res<'w, ErasedRenderAssets<PreparedMaterial>>,
    allocator: Res<'w, MeshAllocator>,
    material_allocators: Res<'w, MaterialBindGroupAllocators>,
    pipelines: Res<'w, PipelineCache>,
}

impl MeshAssets<'_> {
    pub fn have_changed(&self) -> bool {
        self.meshes.is_changed() || self.materials.is_changed()
    }

    /// A kind's geometry, and a key that is equal for kinds with the same [`Paint`]. `None` unless
    /// its mesh and material are loaded.
    pub fn locate(&self, kind: Kind) -> Option<(Geometry, impl Hash + Eq + use<>)> {
        let buffers =
            (self.allocator.mesh_slabs(&kind.mesh)?, self.meshes.get(kind.mesh)?.index_format());
        Some((
            self.geometry(kind.mesh)?,
            (kind.pipeline, self.material_group(kind.material)?, buffers),
        ))
    }

    pub fn geometry(&self, mesh: AssetId<Mesh>) -> Option<Geometry> {
        let vertices = self.allocator.mesh_vertex_slice(&mesh)?.range;
        Some(match self.meshes.get(mesh)?.buffer_info {
            RenderMeshBufferInfo::Indexed { count, .. } => {
                let first = self.allocator.mesh_index_slice(&mesh)?.range.start;
                Geometry::indexed(count, first, vertices.start)
            }
            RenderMeshBufferInfo::NonIndexed => {
                Geometry::without_indices(vertices.len() as u32, vertices.start)
            }
        })
    }

    pub fn mesh(&self, mesh: AssetId<Mesh>) -> Option<&RenderMesh> {
        self.meshes.get(mesh)
    }

    /// `None` unless it is a list of triangles.
    pub fn triangles(&self, mesh: AssetId<Mesh>) -> Option<u32> {
        let mesh = self
            .mesh(mesh)
            .filter(|it| it.primitive_topology() == PrimitiveTopology::TriangleList)?;
        Some(match mesh.buffer_info {
            RenderMeshBufferInfo::Indexed { count, .. } => count / 3,
            RenderMeshBufferInfo::NonIndexed => mesh.vertex_count / 3,
        })
    }

    /// The buffer with a mesh's vertices, and its first one there.
    pub fn vertices(&self, mesh: AssetId<Mesh>) -> Option<(&Buffer, u32)> {
        self.allocator.mesh_vertex_slice(&mesh).map(|slice| (slice.buffer, slice.range.start))
    }

    pub fn indices(&self, mesh: AssetId<Mesh>) -> Option<(&Buffer, Range<u32>)> {
        self.allocator.mesh_index_slice(&mesh).map(|slice| (slice.buffer, slice.range))
    }

    /// Whether the app has let its own shaders write to meshes.
    pub fn is_writable(&self, mesh: AssetId<Mesh>) -> bool {
        self.vertices(mesh)
            .is_some_and(|(buffer, _)| buffer.usage().contains(wgpu::BufferUsages::STORAGE))
    }

    pub fn morph_targets(&self, mesh: AssetId<Mesh>) -> Option<&Buffer> {
        self.allocator.mesh_morph_target_slice(&mesh).map(|slice| slice.buffer)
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
        let pipeline = self.pipelines.get_render_pipeline(pipeline)?.clone();
        let mut paint = Paint {
            pipeline,
            elements: elements.clone(),
            material: None,
            vertices: None,
            indices: None,
        };
        if let Some(material) = material {
            let slabs = self.material_allocators.get(&material.type_id())?;
            paint.material =
                Some(slabs.get(self.materials.get(material)?.binding.group)?.bind_group()?.clone());
        }
        if let Some(mesh) = mesh {
            paint.vertices = Some(self.allocator.mesh_vertex_slice(&mesh)?.buffer.clone());
            if let Some(format) = self.meshes.get(mesh)?.index_format() {
                paint.indices =
                    Some((self.allocator.mesh_index_slice(&mesh)?.buffer.clone(), format));
            }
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
