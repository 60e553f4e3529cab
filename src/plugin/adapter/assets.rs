//! Where Bevy keeps meshes, materials and pipelines, and how a pass is set up to draw with them.

use std::hash::Hash;

use bevy::{
    ecs::system::SystemParam,
    mesh::{MeshVertexBufferLayouts, PrimitiveTopology},
    pbr::{
        MATERIAL_BIND_GROUP_INDEX, MaterialBindGroupAllocators, MeshPipeline, MeshPipelineKey,
        MeshViewBindGroup, PreparedMaterial, ViewKeyCache,
    },
    prelude::*,
    render::{
        erased_render_asset::ErasedRenderAssets,
        mesh::{RenderMesh, RenderMeshBufferInfo, allocator::MeshAllocator},
        render_asset::RenderAssets,
        render_phase::TrackedRenderPass,
        render_resource::{
            BindGroup, BindGroupLayoutDescriptor, Buffer, IndexFormat, PipelineCache,
            RenderPipeline, RenderPipelineDescriptor, SpecializedMeshPipeline,
        },
        view::ExtractedView,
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
        let vertices = self.allocator.mesh_vertex_slice(&kind.mesh)?.range;
        let geometry = match self.meshes.get(kind.mesh)?.buffer_info {
            RenderMeshBufferInfo::Indexed { count, .. } => {
                let first = self.allocator.mesh_index_slice(&kind.mesh)?.range.start;
                Geometry { count, first, base_vertex: vertices.start }
            }
            RenderMeshBufferInfo::NonIndexed => {
                Geometry::without_indices(vertices.len() as u32, vertices.start)
            }
        };
        let bind_group =
            (kind.material.type_id(), self.materials.get(kind.material)?.binding.group);
        let buffers = (self.allocator.mesh_slabs(&kind.mesh)?, self.index_format(kind));
        Some((geometry, (kind.pipeline, bind_group, buffers)))
    }

    fn index_format(&self, kind: Kind) -> Option<IndexFormat> {
        self.meshes.get(kind.mesh)?.index_format()
    }

    /// Bevy may replace any part of it from one frame to the next.
    pub fn paint(&self, kind: Kind, records: &BindGroup) -> Option<Paint> {
        let slabs = self.material_allocators.get(&kind.material.type_id())?;
        let slab = slabs.get(self.materials.get(kind.material)?.binding.group)?;
        Some(Paint {
            pipeline: self.pipelines.get_render_pipeline(kind.pipeline)?.clone(),
            elements: records.clone(),
            material: Some(slab.bind_group()?.clone()),
            vertices: Some(self.allocator.mesh_vertex_slice(&kind.mesh)?.buffer.clone()),
            indices: match self.index_format(kind) {
                Some(format) => {
                    Some((self.allocator.mesh_index_slice(&kind.mesh)?.buffer.clone(), format))
                }
                None => None,
            },
        })
    }
}

/// Pipelines that suit a camera's format, MSAA and tonemapping.
#[derive(SystemParam)]
pub(crate) struct ViewPipelines<'w, 's> {
    cameras: Query<'w, 's, &'static ExtractedView>,
    keys: Res<'w, ViewKeyCache>,
    mesh_pipeline: Res<'w, MeshPipeline>,
}

impl ViewPipelines<'_, '_> {
    pub fn key(&self, camera: Entity) -> Option<MeshPipelineKey> {
        self.keys.get(&self.cameras.get(camera).ok()?.retained_view_entity).copied()
    }

    /// For premultiplied triangles that `shader` makes from the bindings of `elements` alone.
    pub fn descriptor(
        &self,
        view_key: MeshPipelineKey,
        shader: &Handle<Shader>,
        elements: &BindGroupLayoutDescriptor,
    ) -> RenderPipelineDescriptor {
        let topology = PrimitiveTopology::TriangleList;
        let any_mesh = Mesh::new(topology, default())
            .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, vec![Vec3::ZERO])
            .get_mesh_vertex_buffer_layout(&mut MeshVertexBufferLayouts::default());
        let key = view_key
            | MeshPipelineKey::from_primitive_topology_and_strip_index(topology, None)
            | MeshPipelineKey::BLEND_PREMULTIPLIED_ALPHA;
        let mut descriptor =
            self.mesh_pipeline.specialize(key, &any_mesh).expect("a mesh with positions");
        descriptor.layout.splice(MESH_GROUP.., [elements.clone()]);
        descriptor.primitive.cull_mode = None;
        descriptor.vertex.buffers.clear();
        descriptor.vertex.shader = shader.clone();
        descriptor.fragment.as_mut().expect("a fragment stage").shader = shader.clone();
        descriptor
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Geometry { count, first, base_vertex } == "Geometry" in "kernels/draw/draws.wgsl"
    );
}
