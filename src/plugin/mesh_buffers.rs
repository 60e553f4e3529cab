//! Where Bevy keeps the vertices and indices of meshes, for 3D and 2D alike.

use std::{hash::Hash, ops::Range};

use bevy::{
    ecs::system::SystemParam,
    mesh::PrimitiveTopology,
    prelude::*,
    render::{
        mesh::{RenderMesh, RenderMeshBufferInfo, allocator::MeshAllocator},
        render_asset::RenderAssets,
        render_resource::{BindGroup, Buffer, RenderPipeline},
    },
};

use super::paint::{Geometry, Paint};

#[derive(SystemParam)]
pub(crate) struct MeshBuffers<'w> {
    meshes: Res<'w, RenderAssets<RenderMesh>>,
    allocator: Res<'w, MeshAllocator>,
}

impl MeshBuffers<'_> {
    pub fn have_changed(&self) -> bool {
        self.meshes.is_changed()
    }

    /// Equal for meshes that share their buffers.
    pub fn slabs(&self, mesh: AssetId<Mesh>) -> Option<impl Hash + Eq + use<>> {
        Some((self.allocator.mesh_slabs(&mesh)?, self.get(mesh)?.index_format()))
    }

    pub fn geometry(&self, mesh: AssetId<Mesh>) -> Option<Geometry> {
        let vertices = self.allocator.mesh_vertex_slice(&mesh)?.range;
        Some(match self.get(mesh)?.buffer_info {
            RenderMeshBufferInfo::Indexed { count, .. } => {
                let first = self.allocator.mesh_index_slice(&mesh)?.range.start;
                Geometry::indexed(count, first, vertices.start)
            }
            RenderMeshBufferInfo::NonIndexed => {
                Geometry::without_indices(vertices.len() as u32, vertices.start)
            }
        })
    }

    pub fn get(&self, mesh: AssetId<Mesh>) -> Option<&RenderMesh> {
        self.meshes.get(mesh)
    }

    /// `None` unless it is a list of triangles.
    pub fn triangles(&self, mesh: AssetId<Mesh>) -> Option<u32> {
        let mesh = self
            .get(mesh)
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

    #[cfg(feature = "draw")]
    pub fn morph_targets(&self, mesh: AssetId<Mesh>) -> Option<&Buffer> {
        self.allocator.mesh_morph_target_slice(&mesh).map(|slice| slice.buffer)
    }

    /// It has no material yet.
    pub fn paint(
        &self,
        pipeline: &RenderPipeline,
        elements: &BindGroup,
        mesh: Option<AssetId<Mesh>>,
    ) -> Option<Paint> {
        let (pipeline, elements) = (pipeline.clone(), elements.clone());
        let mut paint = Paint { pipeline, elements, material: None, vertices: None, indices: None };
        if let Some(mesh) = mesh {
            paint.vertices = Some(self.vertices(mesh)?.0.clone());
            if let Some(format) = self.get(mesh)?.index_format() {
                paint.indices = Some((self.indices(mesh)?.0.clone(), format));
            }
        }
        Some(paint)
    }
}
