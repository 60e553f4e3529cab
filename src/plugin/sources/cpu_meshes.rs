//! The meshes with `SortTriangles` as they are posed, for a device that cannot sort.

use std::sync::Arc;

use bevy::{
    math::Affine3A,
    mesh::{
        VertexAttributeValues,
        morph::{MeshMorphWeights, MorphWeights},
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract,
        sync_world::{MainEntityHashMap, MainEntityHashSet},
    },
};

use super::{assets::touched_assets, marks::Marks};

#[derive(Clone)]
pub(crate) struct CpuMesh {
    pub positions: Arc<[Vec3]>,
    pub triangles: Arc<[[u32; 3]]>,
    pub world_from_local: Affine3A,
}

#[derive(Resource, Default)]
pub(crate) struct CpuMeshes {
    /// Whether there is an engine, but it has failed.
    pub are_wanted: bool,
    pub by_entity: MainEntityHashMap<CpuMesh>,
    /// Those whose mesh has left the main world.
    pub unreadable: MainEntityHashSet,
    /// A mesh for the render world alone can be read only in the frame in which it goes there.
    at_rest: HashMap<AssetId<Mesh>, CpuMesh>,
}

pub(crate) fn extract(
    meshes: ResMut<CpuMeshes>,
    world: Extract<&World>,
    mut events: Extract<MessageReader<AssetEvent<Mesh>>>,
) {
    let CpuMeshes { by_entity, unreadable, at_rest, .. } = meshes.into_inner();
    touched_assets(&mut events).iter().for_each(|id| _ = at_rest.remove(id));
    let (assets, marks) = (world.resource::<Assets<Mesh>>(), world.resource::<Marks>());
    let mut posed = |entity: EntityRef| {
        let id = entity.get::<Mesh3d>()?.id();
        if !at_rest.contains_key(&id) {
            at_rest.insert(id, CpuMesh::new(assets.get(id)?)?);
        }
        let mut mesh = CpuMesh {
            world_from_local: entity.get::<GlobalTransform>()?.affine(),
            ..at_rest[&id].clone()
        };
        let (weights, skin) = (entity.get(), entity.get());
        let is_seen = entity.get().is_none_or(|seen: &ViewVisibility| seen.get());
        if is_seen && (weights.is_some() || skin.is_some()) {
            // Where a joint or the weights are missing, it is sorted at rest.
            let asset = assets.get(id).filter(|it| it.try_indices_option().is_ok())?;
            weights.and_then(|weights| mesh.morph(asset, weights, &world));
            skin.and_then(|skin| mesh.skin(asset, skin, &world));
        }
        Some(mesh)
    };
    (*by_entity, *unreadable) = default();
    for entity in marks.with_triangles.iter().filter_map(|&id| world.get_entity(id).ok()) {
        match posed(entity) {
            Some(mesh) => _ = by_entity.insert(entity.id().into(), mesh),
            None => _ = unreadable.insert(entity.id().into()),
        }
    }
}

impl CpuMesh {
    fn new(mesh: &Mesh) -> Option<Self> {
        let positions = mesh.try_attribute(Mesh::ATTRIBUTE_POSITION).ok()?.as_float3()?;
        let corners = match mesh.try_indices_option().ok()? {
            Some(indices) => Vec::from_iter(indices.iter().map(|index| index as u32)),
            None => Vec::from_iter(0..positions.len() as u32),
        };
        let positions = bytemuck::cast_slice(positions).into();
        Some(Self {
            positions,
            triangles: corners.as_chunks().0.into(),
            world_from_local: default(),
        })
    }

    fn morph(&mut self, mesh: &Mesh, weights: &MeshMorphWeights, world: &World) -> Option<()> {
        let weights = match weights {
            MeshMorphWeights::Value { weights } => weights,
            MeshMorphWeights::Reference(owner) => world.get::<MorphWeights>(*owner)?.weights(),
        };
        let positions = Arc::make_mut(&mut self.positions);
        for (target, weight) in
            mesh.try_morph_targets().ok()?.chunks(positions.len().max(1)).zip(weights)
        {
            positions
                .iter_mut()
                .zip(target)
                .for_each(|(position, way)| *position += weight * way.position);
        }
        Some(())
    }

    fn skin(&mut self, mesh: &Mesh, skin: &SkinnedMesh, world: &World) -> Option<()> {
        use VertexAttributeValues::{Float32x4, Uint16x4};
        let attributes = [Mesh::ATTRIBUTE_JOINT_INDEX, Mesh::ATTRIBUTE_JOINT_WEIGHT]
            .map(|it| mesh.try_attribute(it).ok());
        let [Some(Uint16x4(indices)), Some(Float32x4(weights))] = attributes else { return None };
        let bindposes =
            world.resource::<Assets<SkinnedMeshInverseBindposes>>().get(&skin.inverse_bindposes)?;
        let joint = |(&joint, bindpose): (&Entity, &Mat4)| {
            Some(world.get::<GlobalTransform>(joint)?.affine() * *bindpose)
        };
        let joints: Vec<_> =
            skin.joints.iter().zip(bindposes.iter()).map(joint).collect::<Option<_>>()?;
        for ((position, indices), weights) in
            Arc::make_mut(&mut self.positions).iter_mut().zip(indices).zip(weights)
        {
            let pull = |(&index, weight): (&u16, &f32)| {
                Some(weight * joints.get(usize::from(index))?.transform_point3(*position))
            };
            *position = indices.iter().zip(weights).filter_map(pull).sum();
        }
        self.world_from_local = Affine3A::IDENTITY;
        Some(())
    }
}
