//! What sets Bevy's pipelines for `StandardMaterial` apart, which a mixed lane does for each piece instead.

use std::ops::BitOr;

use bevy::{
    asset::{UntypedAssetId, VisitAssetDependencies},
    mesh::MeshVertexAttribute,
    pbr::{MeshPipelineKey, StandardMaterialKey, StandardMaterialUniform},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, mesh::RenderMesh, render_asset::RenderAssets,
        render_resource::AsBindGroupShaderType, texture::GpuImage,
    },
};
use bytemuck::{Pod, Zeroable};
use encase::ShaderSize;

use super::records::as_shaders_read;
use crate::plugin::engine::{Engine, PagedArray};

/// As in `mixed.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Traits(u32);

impl Traits {
    pub const IS_PARTICLE: Self = Self(1);
    pub const IS_BILLBOARD: Self = Self(2);
    /// A piece is one triangle of the mesh.
    pub const IS_LOOSE: Self = Self(4);
    /// Each corner has an index of its own, and the vertex stage looks its vertex up.
    pub const BY_CORNER: Self = Self(8);
    /// The vertices have been skinned.
    pub const IN_WORLD: Self = Self(16);
    const CULLS_FRONT: Self = Self(32);
    const CULLS_BACK: Self = Self(64);
    const MAPS_NORMALS: Self = Self(128);
    /// On back faces.
    const FLIPS_NORMAL: Self = Self(256);
    /// A `VisibilityRange` fades it.
    pub const DITHERS: Self = Self(512);

    /// From this bit on is the number of a *plain* material: one without textures, which the lane reads
    /// from a table, whatever material it has bound.
    const PLAIN_SHIFT: u32 = 10;

    pub fn has_plain_material(self) -> bool {
        self.0 >> Self::PLAIN_SHIFT != 0
    }

    pub fn when(self, holds: bool) -> Self {
        if holds { self } else { default() }
    }
}

impl BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// In the order of their numbers in `pool.wgsl`.
const ATTRIBUTES: [MeshVertexAttribute; 8] = [
    Mesh::ATTRIBUTE_POSITION,
    Mesh::ATTRIBUTE_NORMAL,
    Mesh::ATTRIBUTE_UV_0,
    Mesh::ATTRIBUTE_UV_1,
    Mesh::ATTRIBUTE_TANGENT,
    Mesh::ATTRIBUTE_COLOR,
    Mesh::ATTRIBUTE_JOINT_INDEX,
    Mesh::ATTRIBUTE_JOINT_WEIGHT,
];
pub(crate) const ABSENT: u8 = u8::MAX;

/// Where in a vertex each of those is, in words, or [`ABSENT`]. `None` for one in a format of the app's own.
pub(crate) fn attribute_offsets(mesh: &RenderMesh) -> [Option<u8>; 8] {
    let attributes =
        || mesh.layout.0.attribute_ids().iter().zip(&mesh.layout.0.layout().attributes);
    ATTRIBUTES.map(|wanted| match attributes().find(|(id, _)| **id == wanted.id) {
        Some((_, found)) => {
            (found.offset / 4).try_into().ok().filter(|_| found.format == wanted.format)
        }
        None => Some(ABSENT),
    })
}

/// What the render world cannot tell of a material.
#[derive(Clone, Copy)]
struct Facts {
    has_textures: bool,
    has_depth_map: bool,
    is_double_sided: bool,
    key: StandardMaterialKey,
    /// Its number in the table of plain materials, or 0.
    plain: u32,
}

#[derive(Resource, Default)]
pub(crate) struct StandardMaterials {
    facts: HashMap<AssetId<StandardMaterial>, Facts>,
    plain: PagedArray<Uniform>,
    /// How many numbers of plain materials there have been, and those that are free again.
    numbers: u32,
    free_numbers: Vec<u32>,
}

/// A material as shaders read it.
type Uniform = [[u32; 4]; StandardMaterialUniform::SHADER_SIZE.get() as usize / 16];

/// The most plain materials. Their table then fits the 128 MiB that WebGPU guarantees for a binding.
const MAX_PLAIN: u32 = 1 << 18;

pub(crate) fn extract_standard_materials(
    known: ResMut<StandardMaterials>,
    mut events: Extract<MessageReader<AssetEvent<StandardMaterial>>>,
    materials: Extract<Res<Assets<StandardMaterial>>>,
    images: Res<RenderAssets<GpuImage>>,
) {
    let known = known.into_inner();
    for event in events.read() {
        let (AssetEvent::Added { id } | AssetEvent::Modified { id } | AssetEvent::Unused { id }) =
            *event
        else {
            continue;
        };
        known
            .free_numbers
            .extend(known.facts.remove(&id).map(|old| old.plain).filter(|&number| number > 0));
        let blends = |it: &&StandardMaterial| {
            matches!(it.alpha_mode, AlphaMode::Blend | AlphaMode::Premultiplied | AlphaMode::Add)
        };
        let Some(material) = materials.get(id).filter(blends) else { continue };
        let mut has_textures = false;
        material.visit_dependencies(&mut |_| has_textures = true);
        let is_plain = !has_textures && material.anisotropy_strength <= 0.0;
        let plain = if is_plain {
            known.add_plain(&material.as_bind_group_shader_type(&images))
        } else {
            0
        };
        let (has_depth_map, is_double_sided) =
            (material.depth_map.is_some(), material.double_sided);
        known.facts.insert(
            id,
            Facts { has_textures, has_depth_map, is_double_sided, key: material.into(), plain },
        );
    }
}

impl StandardMaterials {
    fn add_plain(&mut self, uniform: &StandardMaterialUniform) -> u32 {
        if self.free_numbers.is_empty() && self.numbers + 1 < MAX_PLAIN {
            self.numbers += 1;
            self.free_numbers.push(self.numbers);
        }
        self.free_numbers
            .pop()
            .inspect(|&number| self.plain.set(number, as_shaders_read(uniform)))
            .unwrap_or(0)
    }

    pub fn upload_plain(&mut self, engine: &Engine) -> wgpu::BufferBinding<'_> {
        self.plain.upload(engine, self.numbers + 1)
    }

    pub fn forget_device(&mut self) {
        self.plain.forget_device();
    }

    /// Of a mesh with a material, or without a mesh of a quad. `None` unless the material is a standard
    /// one, or if it would use an attribute that the mesh lacks: Bevy then leaves that feature out.
    pub fn traits(
        &self,
        material: UntypedAssetId,
        mesh: Option<&RenderMesh>,
        view: MeshPipelineKey,
    ) -> Option<Traits> {
        let Facts { has_textures, has_depth_map, is_double_sided, key, plain } =
            *self.facts.get(&material.try_typed().ok()?)?;
        let has = |attribute| mesh.is_none_or(|mesh| mesh.layout.0.contains(attribute));
        let (has_uvs, has_tangents) = (has(Mesh::ATTRIBUTE_UV_0), has(Mesh::ATTRIBUTE_TANGENT));
        let needs_tangents = has_depth_map || key.contains(StandardMaterialKey::ANISOTROPY);
        let is_unreadable = mesh.is_some_and(|mesh| attribute_offsets(mesh).contains(&None));
        if is_unreadable || has_textures && !has_uvs || needs_tangents && !(has_tangents && has_uvs)
        {
            return None;
        }
        let mut culls = [StandardMaterialKey::CULL_FRONT, StandardMaterialKey::CULL_BACK]
            .map(|face| key.contains(face) && mesh.is_some());
        culls.rotate_left(view.contains(MeshPipelineKey::INVERT_CULLING).into());
        let has_normal_map = key.contains(StandardMaterialKey::NORMAL_MAP);
        Some(
            Traits(plain << Traits::PLAIN_SHIFT).when(takes_plain_materials(view))
                | Traits::CULLS_FRONT.when(culls[0])
                | Traits::CULLS_BACK.when(culls[1])
                | Traits::MAPS_NORMALS.when(has_normal_map && has_tangents)
                | Traits::FLIPS_NORMAL.when(is_double_sided && !has_normal_map && !has_tangents),
        )
    }
}

/// The key of the one pipeline that stands in for all that differ only in their [`Traits`].
pub(super) fn mixed_key(key: StandardMaterialKey) -> StandardMaterialKey {
    (key - StandardMaterialKey::CULL_FRONT - StandardMaterialKey::CULL_BACK)
        | StandardMaterialKey::NORMAL_MAP
}

/// Order-independent transparency leaves no buffer for their table, and Bevy applies ambient occlusion
/// as it reads the bound material.
pub(super) fn takes_plain_materials(view: MeshPipelineKey) -> bool {
    !view.intersects(MeshPipelineKey::OIT_ENABLED | MeshPipelineKey::SCREEN_SPACE_AMBIENT_OCCLUSION)
}
