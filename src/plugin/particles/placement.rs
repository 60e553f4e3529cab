//! How each emitter is sorted in one view.

use bevy::prelude::*;
use encase::ShaderType;

use super::{ParticleKey, Particles};
use crate::{
    key::KeyType,
    plugin::{viewpoint::Ruler, views::SortView},
};

/// As in `keys.wgsl`.
const BY_CAMERA: u32 = 1;
const BY_RULER: u32 = 2;
const BY_FIELD: u32 = 3;
const BY_FUNCTION: u32 = 4;

/// `Placement` in `keys.wgsl`. The default is hidden.
#[derive(Clone, Copy, Default, ShaderType)]
pub(crate) struct Placement {
    ruler: Ruler,
    mode: u32,
    flip: u32,
    bias: f32,
    origin_key: u32,
}

/// By emitter number.
pub(crate) fn placements(particles: &Particles, view: &SortView) -> Vec<Placement> {
    let camera = view.viewpoint.ruler;
    let mut placements = vec![Placement::default()];
    placements.extend(particles.emitters.iter().map(|emitter| {
        let source = &emitter.source;
        let (mode, ruler) = match source.key {
            _ if !emitter.layers.intersects(&view.layers) => return default(),
            _ if source.merges() => (BY_CAMERA, camera),
            ParticleKey::Camera => (BY_RULER, camera),
            ParticleKey::Metric(metric) => (BY_RULER, view.ruler(metric)),
            ParticleKey::Field(_) => (BY_FIELD, camera),
            ParticleKey::Function(_) => (BY_FUNCTION, camera),
        };
        let origin_key = camera.depth_key(emitter.transform.translation(), source.bias);
        Placement {
            ruler,
            mode,
            flip: KeyType::Float.flip(source.order),
            bias: source.bias,
            origin_key,
        }
    }));

    // Emitters at one depth must not share a key, or the sort would leave them mixed.
    let mut placed: Vec<_> =
        placements.iter_mut().filter(|placement| placement.mode > BY_CAMERA).collect();
    placed.sort_by_key(|placement| placement.origin_key);
    let (mut least, greatest) = (0, u32::MAX - placed.len() as u32);
    for placement in placed {
        placement.origin_key = placement.origin_key.min(greatest).max(least);
        least = placement.origin_key + 1;
    }
    placements
}
