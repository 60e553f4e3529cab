//! Finds the materials of emitters that have a [`ParticleLook`], of whichever sorts the features allow.

use bevy::{
    ecs::{archetype::Archetype, resource::IsResource, system::SystemParam},
    prelude::*,
};

use super::{emitter::Surface, look::ParticleLook};
#[cfg(feature = "draw")]
use crate::plugin::adapter::MaterialFinder;
#[cfg(feature = "draw_2d")]
use crate::plugin::sources::assets::touched_assets;

/// Which cameras draw a material.
#[derive(Clone, Copy)]
pub(crate) enum Space {
    Solid,
    Flat,
}

#[derive(SystemParam)]
pub(crate) struct Surfaces<'w, 's> {
    emitters: Query<'w, 's, EntityRef<'static>, (With<ParticleLook>, Without<IsResource>)>,
    #[cfg(feature = "draw")]
    materials: MaterialFinder<'w, 's>,
    #[cfg(feature = "draw_2d")]
    colors:
        Option<(Res<'w, Assets<ColorMaterial>>, MessageReader<'w, 's, AssetEvent<ColorMaterial>>)>,
    #[cfg(feature = "draw_2d")]
    color_id: bevy::ecs::component::ComponentIdFor<'s, MeshMaterial2d<ColorMaterial>>,
    #[cfg(feature = "draw_2d")]
    colored:
        Query<'w, 's, (Entity, Ref<'static, MeshMaterial2d<ColorMaterial>>), With<ParticleLook>>,
}

#[cfg_attr(
    not(feature = "draw_2d"),
    expect(unused_variables, reason = "only 2D has a use for all")
)]
impl Surfaces<'_, '_> {
    /// Adds the emitters whose material has changed, or has one of these images.
    pub fn list_changed(
        &mut self,
        is_touched: impl Fn(AssetId<Image>) -> bool,
        changed: &mut Vec<Entity>,
    ) {
        #[cfg(feature = "draw")]
        changed.extend(
            self.emitters.iter().filter(|&it| self.materials.has_changed(it)).map(|it| it.id()),
        );
        #[cfg(feature = "draw_2d")]
        if let Some((colors, events)) = &mut self.colors {
            let touched = touched_assets(events);
            let has_changed = |(_, handle): &(Entity, Ref<MeshMaterial2d<ColorMaterial>>)| {
                let texture = colors.get(handle.id()).and_then(|it| it.texture.as_ref());
                handle.is_changed()
                    || touched.contains(&handle.id())
                    || texture.is_some_and(|it| is_touched(it.id()))
            };
            changed.extend(self.colored.iter().filter(has_changed).map(|(entity, _)| entity));
        }
    }

    /// `None` if such entities have no material.
    pub fn space_of(&mut self, archetype: &Archetype) -> Option<Space> {
        #[cfg(feature = "draw_2d")]
        if archetype.contains(self.color_id.get()) {
            return Some(Space::Flat);
        }
        #[cfg(feature = "draw")]
        if self.materials.is_in(archetype) {
            return Some(Space::Solid);
        }
        None
    }

    /// With the colour that tints it.
    pub(super) fn of(&mut self, entity: Entity) -> Option<(Surface, Color)> {
        let emitter = self.emitters.get(entity).ok()?;
        #[cfg(feature = "draw_2d")]
        if let Some(handle) = emitter.get::<MeshMaterial2d<ColorMaterial>>() {
            let material = self.colors.as_ref()?.0.get(handle)?;
            return Some((
                Surface::Flat(material.texture.clone().unwrap_or_default().id()),
                material.color,
            ));
        }
        #[cfg(feature = "draw")]
        if let Some(material) = self.materials.of(emitter) {
            return Some((Surface::Material(material), Color::WHITE));
        }
        None
    }
}
