//! Gives each emitter its follower in the render world.

use bevy::{
    camera::visibility::RenderLayers,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::Extract,
};

use super::{
    emitter::Emitter,
    source::{Billboards, ParticleKey, ParticleSource},
};
use crate::{
    SortError,
    gpu::{user::UserFunction, variant::UserModule},
    plugin::{
        followers::Followers,
        status::{Status, Unready},
    },
};

/// Key functions, each checked once for each version of its text.
#[derive(Default)]
pub(crate) struct KeyShaders(HashMap<AssetId<Shader>, (String, Result<UserModule, SortError>)>);

impl KeyShaders {
    fn get(&mut self, id: AssetId<Shader>, shaders: &Assets<Shader>) -> Status<UserModule> {
        let text = shaders.get(id).ok_or(Unready::Loading)?.source.as_str();
        let check = || (text.to_owned(), UserModule::new(text, UserFunction::ParticleKey));
        Ok(self.0.entry(id).or_insert_with(check).1.clone()?)
    }

    fn forget_outdated(&mut self, shaders: &Assets<Shader>) {
        self.0
            .retain(|&id, (text, _)| shaders.get(id).is_some_and(|it| it.source.as_str() == text));
    }
}

pub(crate) fn extract_emitters(
    mut followers: Followers<Emitter>,
    sources: Extract<
        Query<(
            Entity,
            &ParticleSource,
            Option<&Billboards>,
            &GlobalTransform,
            &InheritedVisibility,
            Option<&RenderLayers>,
        )>,
    >,
    shaders: Extract<Res<Assets<Shader>>>,
    mut key_shaders: Local<KeyShaders>,
) {
    key_shaders.forget_outdated(&shaders);
    let mut hidden_kinds = HashSet::new();
    followers.follow(sources.iter().filter_map(
        |(entity, source, billboards, transform, shown, layers)| {
            let shader = if let ParticleKey::Function(shader) = &source.key {
                Some(shader.id())
            } else {
                None
            };
            // A pool may be large, and one of each kind warms all that the others would.
            let kind = (shader, source.merges(), billboards.map(|look| look.texture.id()));
            (shown.get() || hidden_kinds.insert(kind)).then(|| {
                let emitter = Emitter {
                    source: source.clone(),
                    billboards: billboards.cloned(),
                    transform: *transform,
                    is_hidden: !shown.get(),
                    layers: layers.cloned().unwrap_or_default(),
                    key_shader: shader.map(|shader| key_shaders.get(shader, &shaders)),
                };
                (entity, emitter)
            })
        },
    ));
}
