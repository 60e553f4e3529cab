//! Gives each emitter its follower in the render world.

use bevy::{
    asset::UntypedAssetId,
    camera::{
        primitives::Aabb,
        visibility::{NoFrustumCulling, RenderLayers, VisibilityRange},
    },
    ecs::query::QueryData,
    mesh::MeshTag,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::Extract,
};

use super::{
    emitter::{Drawing, Emitter, Surface},
    look::{Billboards, ParticleLook, Shape},
    source::{ParticleKey, ParticleSource},
};
#[cfg(feature = "draw")]
use crate::plugin::adapter::{MaterialFinder, receives_shadows};
use crate::{
    SortError,
    gpu::{user::UserFunction, variant::UserModule},
    plugin::{
        followers::Followers,
        sources::{
            assets::shader_text,
            bounds::{Audience, Bounds},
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
    transform: &'static GlobalTransform,
    visibility: &'static InheritedVisibility,
    layers: Option<&'static RenderLayers>,
    range: Option<&'static VisibilityRange>,
    aabb: Option<&'static Aabb>,
    /// Then the `Aabb` is the mesh's.
    has_mesh: Has<Mesh3d>,
    is_never_culled: Has<NoFrustumCulling>,
    tag: Option<&'static MeshTag>,
}

impl MainEmitterItem<'_, '_> {
    fn key_shader(&self) -> Option<AssetId<Shader>> {
        if let ParticleKey::Function(shader) = &self.source.key { Some(shader.id()) } else { None }
    }

    /// Equal for emitters that need the same kernels, pipelines and textures.
    fn kind(&self, material: Option<UntypedAssetId>) -> impl std::hash::Hash + Eq + use<> {
        let shape = self.look.map(|look| match &look.shape {
            Shape::Quads => (None, 0),
            Shape::Meshes(mesh) => (Some(mesh.id()), 0),
            &Shape::Custom(vertices) => (None, vertices),
        });
        let texture = self.billboards.map(|billboards| billboards.texture.id());
        (self.key_shader(), self.source.merges(), texture, material, shape)
    }

    fn drawing(&self, material: Option<UntypedAssetId>, images: &Assets<Image>) -> Option<Drawing> {
        let (look, surface) = match self.billboards {
            Some(billboards) => {
                let (texture, tint, blend) =
                    (billboards.texture.id(), billboards.color.into(), billboards.blend);
                let sampler =
                    images.get(texture).map_or_else(default, |image| image.sampler.clone());
                (billboards.look(), Surface::Billboard { texture, sampler, tint, blend })
            }
            None => (self.look?.clone(), Surface::Material(material?)),
        };
        #[cfg(not(feature = "draw"))]
        let receives_shadows = |_| false;
        let tag = self.tag.map_or(0, |tag| tag.0);
        Some(Drawing { look, surface, receives_shadows: receives_shadows(self.entity), tag })
    }
}

pub(crate) fn extract_emitters(
    mut followers: Followers<Emitter>,
    sources: Extract<Query<MainEmitter>>,
    assets: Extract<(Res<Assets<Shader>>, Res<Assets<Image>>)>,
    mut key_shaders: Local<KeyShaders>,
    #[cfg(feature = "draw")] mut materials: Extract<MaterialFinder>,
) {
    let (shaders, images) = &*assets;
    key_shaders.forget_outdated(shaders);
    let mut hidden_kinds = HashSet::new();
    followers.follow(sources.iter().filter_map(|main| {
        #[cfg(feature = "draw")]
        let material = main.look.and_then(|_| materials.of(main.entity));
        #[cfg(not(feature = "draw"))]
        let material = None;
        // A pool may be large, and one of each kind warms all that the others would.
        let is_hidden = !main.visibility.get();
        (!is_hidden || hidden_kinds.insert(main.kind(material))).then(|| {
            let aabb = main.aabb.filter(|_| !main.has_mesh);
            let emitter = Emitter {
                source: main.source.clone(),
                drawing: main.drawing(material, images),
                transform: *main.transform,
                is_hidden,
                bounds: Bounds::new(main.transform, None, aabb, main.is_never_culled).0,
                audience: Audience::new(main.layers, main.range, aabb.is_some()),
                key_shader: main.key_shader().map(|shader| key_shaders.get(shader, shaders)),
            };
            (main.entity.id(), emitter)
        })
    }));
}
