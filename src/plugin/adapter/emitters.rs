//! What an emitter has in common with a mesh: a material of any type, and a record.

use std::{any::TypeId, sync::Arc};

use bevy::{
    asset::{StrongHandle, UntypedAssetId, uuid::Uuid},
    ecs::{archetype::ArchetypeId, system::SystemParam},
    light::NotShadowReceiver,
    math::Affine3A,
    pbr::{MeshFlags, MeshTransforms, MeshUniform, PreparedMaterial},
    platform::collections::HashMap,
    prelude::*,
    render::{erased_render_asset::ErasedRenderAssets, view::RenderVisibilityRanges},
};

/// Finds an entity's `MeshMaterial3d` by reflection. Bevy itself notes only those of visible entities.
#[derive(SystemParam)]
pub(crate) struct MaterialFinder<'w, 's> {
    registry: Res<'w, AppTypeRegistry>,
    components: &'w bevy::ecs::component::Components,
    /// The component, and the type of its material.
    by_archetype: Local<'s, HashMap<ArchetypeId, Option<(ReflectComponent, TypeId)>>>,
}

impl MaterialFinder<'_, '_> {
    pub fn of(&mut self, entity: EntityRef) -> Option<UntypedAssetId> {
        let archetype = entity.archetype();
        let find = || {
            let (registry, standard) =
                (self.registry.read(), MeshMaterial3d::<StandardMaterial>::type_ident());
            archetype.iter_components().find_map(|component| {
                let registration = registry.get(self.components.get_info(component)?.type_id()?)?;
                let info = Some(registration.type_info())
                    .filter(|it| it.type_path_table().ident() == standard)?;
                Some((
                    registration.data::<ReflectComponent>()?.clone(),
                    info.generics().first()?.type_id(),
                ))
            })
        };
        let (component, type_id) =
            self.by_archetype.entry(archetype.id()).or_insert_with(find).as_ref()?;
        let handle = component.reflect(entity)?.reflect_ref().as_tuple_struct().ok()?.field(0)?;
        let inner = handle.reflect_ref().as_enum().ok()?.field_at(0)?;
        match inner.try_downcast_ref::<Arc<StrongHandle>>() {
            Some(strong) => Some(UntypedHandle::Strong(strong.clone()).id()),
            None => Some(UntypedAssetId::Uuid {
                type_id: *type_id,
                uuid: *inner.try_downcast_ref::<Uuid>()?,
            }),
        }
    }
}

pub(crate) fn receives_shadows(entity: EntityRef) -> bool {
    !entity.contains::<NotShadowReceiver>()
}

#[derive(SystemParam)]
pub(crate) struct EmitterRecords<'w> {
    materials: Res<'w, ErasedRenderAssets<PreparedMaterial>>,
    ranges: Res<'w, RenderVisibilityRanges>,
}

impl EmitterRecords<'_> {
    pub fn fades_with_range(&self, entity: Entity) -> bool {
        self.ranges.entity_has_crossfading_visibility_ranges(entity.into())
    }

    /// For an entity of the main world. A material's fragment shader finds its slot and flags there.
    pub fn record(
        &self,
        entity: Entity,
        world_from_local: Affine3A,
        material: Option<UntypedAssetId>,
        receives_shadows: bool,
        tag: u32,
    ) -> MeshUniform {
        let range = self
            .ranges
            .lod_index_for_entity(entity.into())
            .filter(|_| self.fades_with_range(entity));
        let mut flags = MeshFlags::from_bits_retain(range.map_or(u16::MAX, u16::from).into());
        flags.set(MeshFlags::SHADOW_RECEIVER, receives_shadows);
        flags.set(
            MeshFlags::SIGN_DETERMINANT_MODEL_3X3,
            world_from_local.matrix3.determinant() >= 0.0,
        );
        let transforms = MeshTransforms {
            world_from_local: world_from_local.into(),
            previous_world_from_local: world_from_local.into(),
            flags: flags.bits(),
        };
        let slot = material
            .and_then(|it| self.materials.get(it))
            .map_or_else(default, |it| it.binding.slot);
        MeshUniform::new(&transforms, 0, slot, None, None, None, Some(tag))
    }
}
