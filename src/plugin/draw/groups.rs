//! Draw groups: the kinds of mesh that share a pipeline, a material bind group and mesh buffers.

use bevy::{
    pbr::{MaterialBindGroupAllocators, PreparedMaterial},
    platform::collections::HashMap,
    prelude::*,
    render::{
        erased_render_asset::ErasedRenderAssets,
        mesh::{RenderMesh, RenderMeshBufferInfo, allocator::MeshAllocator},
        render_asset::RenderAssets,
        render_resource::{BindGroup, Buffer, IndexFormat, PipelineCache, RenderPipeline},
    },
};
use bytemuck::{Pod, Zeroable};

use super::{ViewDraws, members::Kind};
use crate::plugin::engine::Engine;

/// `Geometry` in `types.wgsl`: where a mesh's vertices or indices are.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Geometry {
    pub count: u32,
    pub first: u32,
    base_vertex: u32,
}

impl Geometry {
    const NO_INDICES: u32 = u32::MAX;

    /// `None` if the mesh has no indices.
    pub fn base_vertex(&self) -> Option<u32> {
        (self.base_vertex != Self::NO_INDICES).then_some(self.base_vertex)
    }
}

/// How to draw one kind.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Drawable {
    pub group: usize,
    pub geometry: Geometry,
}

pub(super) struct Group {
    /// Any one of its kinds.
    kind: Kind,
    index_format: Option<IndexFormat>,
    pub geometry: Geometry,
    /// Whether it has meshes with other geometry than that.
    pub is_mixed: bool,
    pub members: u32,
    pub bindings: Option<Bindings>,
}

pub(super) struct Bindings {
    pub pipeline: RenderPipeline,
    pub material: BindGroup,
    pub vertices: Buffer,
    pub indices: Option<(Buffer, IndexFormat)>,
}

#[derive(Default)]
pub(super) struct Groups {
    pub all: Vec<Group>,
    /// By kind number. `None` if its mesh or material is not loaded.
    pub kinds: Vec<Option<Drawable>>,
    /// In this frame.
    pub has_changed: bool,
}

/// Whether the GPU can say how many commands a multi-draw has. DX12 loses their first instance.
fn has_multi_draw(engine: &Engine) -> bool {
    engine.device.features().contains(wgpu::Features::MULTI_DRAW_INDIRECT_COUNT)
        && engine.backend != wgpu::Backend::Dx12
}

pub(super) fn resolve(
    mut draws: ResMut<ViewDraws>,
    engine: If<Res<Engine>>,
    meshes: Res<RenderAssets<RenderMesh>>,
    materials: Res<ErasedRenderAssets<PreparedMaterial>>,
    allocator: Res<MeshAllocator>,
) {
    let locate = |mesh: &AssetId<Mesh>| {
        let vertices = allocator.mesh_vertex_slice(mesh)?.range;
        Some(match meshes.get(*mesh)?.buffer_info {
            RenderMeshBufferInfo::Indexed { count, index_format } => {
                let first = allocator.mesh_index_slice(mesh)?.range.start;
                (Geometry { count, first, base_vertex: vertices.start }, Some(index_format))
            }
            RenderMeshBufferInfo::NonIndexed => (
                Geometry {
                    count: vertices.len() as u32,
                    first: vertices.start,
                    base_vertex: Geometry::NO_INDICES,
                },
                None,
            ),
        })
    };
    let mixes_meshes = has_multi_draw(&engine);

    for draw in draws.values_mut() {
        let Groups { all, kinds, has_changed } = &mut draw.groups;
        *has_changed = draw.members.has_changed || meshes.is_changed() || materials.is_changed();
        if !*has_changed {
            continue;
        }
        all.clear();
        let mut group_of = HashMap::new();
        let mut drawable = |&(kind, members): &(Kind, u32)| {
            let (geometry, index_format) = locate(&kind.mesh).filter(|_| members > 0)?;
            let bind_group = (kind.material.type_id(), materials.get(kind.material)?.binding.group);
            let slabs = allocator.mesh_slabs(&kind.mesh)?;
            let key = (
                kind.pipeline,
                bind_group,
                slabs,
                index_format,
                (!mixes_meshes).then_some(kind.mesh),
            );
            let group = *group_of.entry(key).or_insert_with(|| {
                all.push(Group {
                    kind,
                    index_format,
                    geometry,
                    is_mixed: false,
                    members: 0,
                    bindings: None,
                });
                all.len() - 1
            });
            all[group].is_mixed |= all[group].geometry != geometry;
            all[group].members += members;
            Some(Drawable { group, geometry })
        };
        *kinds = [None].into_iter().chain(draw.members.kinds.iter().map(&mut drawable)).collect();
    }
}

/// Bevy may replace any of these from one frame to the next.
pub(super) fn bind(
    mut draws: ResMut<ViewDraws>,
    pipelines: Res<PipelineCache>,
    materials: Res<ErasedRenderAssets<PreparedMaterial>>,
    material_allocators: Res<MaterialBindGroupAllocators>,
    allocator: Res<MeshAllocator>,
) {
    let bindings = |&Group { kind, index_format, .. }: &Group| {
        let slab = material_allocators
            .get(&kind.material.type_id())?
            .get(materials.get(kind.material)?.binding.group)?;
        Some(Bindings {
            pipeline: pipelines.get_render_pipeline(kind.pipeline)?.clone(),
            material: slab.bind_group()?.clone(),
            vertices: allocator.mesh_vertex_slice(&kind.mesh)?.buffer.clone(),
            indices: match index_format {
                Some(format) => {
                    Some((allocator.mesh_index_slice(&kind.mesh)?.buffer.clone(), format))
                }
                None => None,
            },
        })
    };
    for group in draws.values_mut().flat_map(|draw| &mut draw.groups.all) {
        group.bindings = bindings(group);
    }
}
