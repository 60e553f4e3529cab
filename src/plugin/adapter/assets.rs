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
        render_resource::{
            BindGroup, Buffer, CachedRenderPipelineId, IndexFormat, PipelineCache, RenderPipeline,
        },
    },
};
use encase::ShaderType;

use super::phase::{Kind, MESH_GROUP};

/// `Geometry` in `types.wgsl`: where a mesh's vertices or indices are.
#[derive(Clone, Copy, Debug, Default, PartialEq, ShaderType)]
pub(crate) struct Geometry {
    pub count: u32,
    pub first: u32,
    base_vertex: u32,
}

impl Geometry {
    const NO_INDICES: u32 = u32::MAX;

    pub const fn without_indices(count: u32, first: u32) -> Self {
        Self { count, first, base_vertex: Self::NO_INDICES }
    }

    /// Of a lane that has its own indices.
    pub const INDEXED: Self = Self { count: 0, first: 0, base_vertex: 0 };

    /// `None` if the mesh has no indices.
    pub fn base_vertex(&self) -> Option<u32> {
        (self.base_vertex != Self::NO_INDICES).then_some(self.base_vertex)
    }
}

/// All that a pass needs for a draw, besides the view.
#[derive(Clone)]
pub(crate) struct Paint {
    pub pipeline: RenderPipeline,
    /// Takes the place of Bevy's mesh bind group.
    pub elements: BindGroup,
    pub material: Option<BindGroup>,
    pub vertices: Option<Buffer>,
    pub indices: Option<(Buffer, IndexFormat)>,
}

impl Paint {
    /// Returns `None` if the camera has no bind groups.
    pub fn set_view<'w>(
        pass: &mut TrackedRenderPass<'w>,
        world: &'w World,
        camera: Entity,
    ) -> Option<()> {
        let view = world.get::<MeshViewBindGroup>(camera)?;
        pass.set_bind_group(0, &view.main, &view.main_offsets);
        pass.set_bind_group(1, &view.binding_array, &[]);
        Some(())
    }

    pub fn set<'w>(&'w self, pass: &mut TrackedRenderPass<'w>) {
        pass.set_render_pipeline(&self.pipeline);
        pass.set_bind_group(MESH_GROUP, &self.elements, &[]);
        if let Some(material) = &self.material {
            pass.set_bind_group(MATERIAL_BIND_GROUP_INDEX, material, &[]);
        }
        if let Some(vertices) = &self.vertices {
            pass.set_vertex_buffer(0, vertices.slice(..));
        }
        if let Some((indices, format)) = &self.indices {
            pass.set_index_buffer(indices.slice(..), *format);
        }
    }
}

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
                Geometry { count, first, base_vertex: vertices.start }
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

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Geometry { count, first, base_vertex } == "Geometry" in "kernels/draw/draws.wgsl"
    );
}
