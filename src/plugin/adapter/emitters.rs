//! What an emitter has in common with a mesh: a material of any type, and a record.

use std::{any::TypeId, sync::Arc};

use bevy::{
    asset::{StrongHandle, UntypedAssetId, uuid::Uuid},
    ecs::{
        archetype::{Archetype, ArchetypeId},
        component::ComponentId,
        system::{SystemChangeTick, SystemParam},
    },
    light::NotShadowReceiver,
    math::Affine3A,
    pbr::{MeshFlags, MeshTransforms, MeshUniform, PreparedMaterial},
    platform::collections::HashMap,
    prelude::*,
    render::{erased_render_asset::ErasedRenderAssets, view::RenderVisibilityRanges},
};

use super::records::{Record, as_shaders_read};

/// Finds an entity's `MeshMaterial3d` by reflection. Bevy itself notes only those of visible entities.
#[derive(SystemParam)]
pub(crate) struct MaterialFinder<'w, 's> {
    registry: Res<'w, AppTypeRegistry>,
    components: &'w bevy::ecs::component::Components,
    ticks: SystemChangeTick,
    by_archetype: Local<'s, HashMap<ArchetypeId, Option<MaterialComponent>>>,
}

pub(crate) struct MaterialComponent {
    id: ComponentId,
    reflect: ReflectComponent,
    material: TypeId,
}

impl MaterialFinder<'_, '_> {
    fn component(&mut self, archetype: &Archetype) -> Option<&MaterialComponent> {
        let find = || {
            let (registry, standard) =
                (self.registry.read(), MeshMaterial3d::<StandardMaterial>::type_ident());
            archetype.iter_components().find_map(|id| {
                let registration = registry.get(self.components.get_info(id)?.type_id()?)?;
                let info = Some(registration.type_info())
                    .filter(|it| it.type_path_table().ident() == standard)?;
                let reflect = registration.data::<ReflectComponent>()?.clone();
                Some(MaterialComponent {
                    id,
                    reflect,
                    material: info.generics().first()?.type_id(),
                })
            })
        };
        self.by_archetype.entry(archetype.id()).or_insert_with(find).as_ref()
    }

    pub fn is_in(&mut self, archetype: &Archetype) -> bool {
        self.component(archetype).is_some()
    }

    /// Since the system last ran.
    pub fn has_changed(&mut self, entity: EntityRef) -> bool {
        let ticks =
            self.component(entity.archetype()).and_then(|it| entity.get_change_ticks_by_id(it.id));
        ticks.is_some_and(|ticks| ticks.is_changed(self.ticks.last_run(), self.ticks.this_run()))
    }

    pub fn of(&mut self, entity: EntityRef) -> Option<UntypedAssetId> {
        let component = self.component(entity.archetype())?;
        let handle =
            component.reflect.reflect(entity)?.reflect_ref().as_tuple_struct().ok()?.field(0)?;
        let inner = handle.reflect_ref().as_enum().ok()?.field_at(0)?;
        match inner.try_downcast_ref::<Arc<StrongHandle>>() {
            Some(strong) => Some(UntypedHandle::Strong(strong.clone()).id()),
            None => Some(UntypedAssetId::Uuid {
                type_id: component.material,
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
    /// Where a material is in its bind group.
    pub fn slot(&self, material: Option<UntypedAssetId>) -> u32 {
        material.and_then(|it| self.materials.get(it)).map_or(0, |it| it.binding.slot.0)
    }

    /// A material's fragment shader finds its slot and flags there. `fading` is the main world's
    /// entity if its `VisibilityRange` dithers; such a record is good for one frame.
    pub fn record(
        &self,
        world_from_local: Affine3A,
        slot: u32,
        fading: Option<Entity>,
        receives_shadows: bool,
        tag: u32,
    ) -> Record {
        let range = fading.and_then(|entity| self.ranges.lod_index_for_entity(entity.into()));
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
        as_shaders_read(&MeshUniform::new(&transforms, 0, slot.into(), None, None, None, Some(tag)))
    }
}
