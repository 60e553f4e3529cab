//! Gives each emitter its follower in the render world.

use bevy::{
    camera::{
        primitives::Aabb,
        visibility::{NoFrustumCulling, RenderLayers, VisibilityRange},
    },
    ecs::{archetype::Archetype, query::QueryData, system::SystemParam},
    math::Affine3A,
    mesh::MeshTag,
    platform::collections::HashMap,
    prelude::*,
    render::Extract,
};

use super::{
    emitter::{DrawKind, Drawing, Emitter, Stance, Surface},
    look::{BillboardBlend, Billboards, ParticleLook},
    source::{ParticleKey, ParticleSource},
    surfaces::Surfaces,
};
#[cfg(feature = "draw")]
use crate::plugin::adapter::receives_shadows;
use crate::{
    SortError,
    gpu::{user::UserFunction, variant::UserModule},
    plugin::{
        followers::Followers,
        sources::{
            assets::{shader_text, touched_assets},
            bounds::{Audience, Bounds},
            control::{ControlChanged, Controls},
            marks::IsDrawn2d,
            sort_groups::SortGroups,
        },
        status::Status,
    },
};

/// Key functions, each checked once for each version of its text.
#[derive(Default)]
pub(crate) struct KeyShaders(HashMap<AssetId<Shader>, (String, Result<UserModule, SortError>)>);

impl KeyShaders {
    fn get(&mut self, id: AssetId<Shader>, shaders: &Assets<Shader>) -> Status<UserModule> {
        let text = shader_text(shaders, id)?;
        let check = || (text.to_owned(), UserModule::new(text, UserFunction::ParticleKey));
        Ok(self.0.entry(id).or_insert_with(check).1.clone()?)
    }

    fn forget_outdated(&mut self, shaders: &Assets<Shader>) {
        self.0
            .retain(|&id, (text, _)| shaders.get(id).is_some_and(|it| it.source.as_str() == text));
    }
}

#[derive(QueryData)]
pub(crate) struct MainEmitter {
    entity: EntityRef<'static>,
    source: &'static ParticleSource,
    billboards: Option<&'static Billboards>,
    look: Option<&'static ParticleLook>,
    blend: Option<&'static BillboardBlend>,
    controls: Controls,
    transform: &'static GlobalTransform,
    visibility: &'static InheritedVisibility,
    layers: Option<&'static RenderLayers>,
    range: Option<&'static VisibilityRange>,
    aabb: Option<&'static Aabb>,
    is_never_culled: Has<NoFrustumCulling>,
    tag: Option<&'static MeshTag>,
}

impl MainEmitterItem<'_, '_> {
    fn drawing(&self, surfaces: &mut Surfaces, images: &Assets<Image>) -> Option<Drawing> {
        let (look, (surface, tint), blend) = match self.billboards {
            Some(it) => (it.look(), (Surface::Billboard(it.texture.id()), it.color), it.blend),
            None => (
                self.look?.clone(),
                surfaces.of(self.entity.id())?,
                self.blend.copied().unwrap_or_default(),
            ),
        };
        #[cfg(not(feature = "draw"))]
        let receives_shadows = |_| false;
        let fades = self.range.is_some_and(|range| !range.is_abrupt());
        let kind = DrawKind { surface, shape: look.shape.clone(), is_soft: look.soft > 0.0, fades };
        let image = kind.texture().and_then(|texture| images.get(texture));
        Some(Drawing {
            kind,
            look,
            sampler: image.map_or_else(default, |image| image.sampler.clone()),
            tint: tint.into(),
            blend,
            receives_shadows: receives_shadows(self.entity),
            tag: self.tag.map_or(0, |tag| tag.0),
        })
    }
}

fn key_shader(source: &ParticleSource) -> Option<AssetId<Shader>> {
    if let ParticleKey::Function(shader) = &source.key { Some(shader.id()) } else { None }
}

type AnyChange = Or<(
    Changed<ParticleSource>,
    Changed<Billboards>,
    Changed<ParticleLook>,
    Changed<GlobalTransform>,
    Changed<InheritedVisibility>,
    Changed<RenderLayers>,
    Changed<VisibilityRange>,
    Changed<Aabb>,
    Changed<MeshTag>,
    Changed<BillboardBlend>,
    ControlChanged,
)>;

/// Finds the emitters whose components or assets have changed.
#[derive(SystemParam)]
pub(crate) struct Changes<'w, 's> {
    components: Query<'w, 's, Entity, (With<ParticleSource>, AnyChange)>,
    images: MessageReader<'w, 's, AssetEvent<Image>>,
    billboards: Query<'w, 's, (Entity, &'static Billboards)>,
    shaders: MessageReader<'w, 's, AssetEvent<Shader>>,
    sources: Query<'w, 's, (Entity, &'static ParticleSource)>,
    surfaces: Surfaces<'w, 's>,
}

impl Changes<'_, '_> {
    fn read(&mut self) -> Vec<Entity> {
        let mut changed = Vec::from_iter(&self.components);
        let (images, shaders) =
            (touched_assets(&mut self.images), touched_assets(&mut self.shaders));
        self.surfaces.list_changed(|image| images.contains(&image), &mut changed);
        if !images.is_empty() {
            let users = self.billboards.iter().filter(|(_, it)| images.contains(&it.texture.id()));
            changed.extend(users.map(|(entity, _)| entity));
        }
        if !shaders.is_empty() {
            let users = self
                .sources
                .iter()
                .filter(|(_, it)| key_shader(it).is_some_and(|id| shaders.contains(&id)));
            changed.extend(users.map(|(entity, _)| entity));
        }
        changed
    }
}

pub(crate) fn extract_emitters(
    mut followers: Followers<Emitter>,
    all: Extract<
        Query<
            (Entity, &Archetype),
            (With<ParticleSource>, With<GlobalTransform>, With<InheritedVisibility>),
        >,
    >,
    sources: Extract<Query<MainEmitter>>,
    mut changes: Extract<Changes>,
    assets: Extract<(Res<Assets<Shader>>, Res<Assets<Image>>)>,
    mut key_shaders: Local<KeyShaders>,
    groups: Res<SortGroups>,
    with_own_bounds: Extract<Query<(), Or<(With<Mesh3d>, IsDrawn2d)>>>,
) {
    let (shaders, images) = &*assets;
    key_shaders.forget_outdated(shaders);
    let changed = changes.read().into_iter().chain(groups.changed.iter().copied());
    followers.follow_changes(&all, changed, |entity| {
        let main = sources.get(entity).expect("an emitter");
        // Bevy fits the `Aabb` to a mesh or a sprite.
        let aabb = main.aabb.filter(|_| !with_own_bounds.contains(entity));
        let world_from_local =
            if main.source.world_space { Affine3A::IDENTITY } else { main.transform.affine() };
        let (control, is_grouped) = (main.controls.own(), groups.contains(entity));
        let stance = Stance {
            entity,
            spot: control.on_top_of(main.source.bias).spot(main.transform),
            key: main.source.key.clone(),
            order: main.source.order,
            merges: main.source.merges() && control.point.is_none() && !is_grouped,
            is_grouped,
            world_from_local,
            local_from_world: world_from_local.matrix3.try_inverse().unwrap_or(Mat3A::NAN),
            bounds: Bounds::around(main.transform, aabb, main.is_never_culled),
            audience: Audience::new(main.layers, main.range, aabb.is_some()),
        };
        Emitter {
            source: main.source.clone(),
            stance,
            drawing: main.drawing(&mut changes.surfaces, images),
            translation: main.transform.translation(),
            is_hidden: !main.visibility.get(),
            key_shader: key_shader(main.source).map(|shader| key_shaders.get(shader, shaders)),
        }
    });
}
