//! How each emitter is sorted in one view.

use bevy::{
    math::{Affine3A, DVec3},
    prelude::*,
};
use encase::ShaderType;

use crate::{
    key::KeyType,
    plugin::{
        ruler::Ruler,
        sources::{
            cameras::View,
            particles::{Emitter, ParticleKey},
        },
    },
};

/// As in `keys.wgsl`.
const BY_CAMERA: u32 = 1;
const BY_RULER: u32 = 2;
const BY_FIELD: u32 = 3;
const BY_FUNCTION: u32 = 4;

/// `Placement` in `keys.wgsl`. The default is hidden.
#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct Placement {
    ruler: Ruler,
    anchor: Vec3,
    mode: u32,
    anchor_offset: Vec3,
    flip: u32,
    bias: f32,
    origin_key: u32,
}

/// A point in an emitter's space that is next to the eye, and its offset from the eye. Measured from
/// there, particles near the eye keep their precision, wherever the emitter is.
fn anchor(world_from_local: Affine3A, eye: Vec3) -> (Vec3, Vec3) {
    let (exact, eye) = (world_from_local.as_daffine3(), eye.as_dvec3());
    let to_eye = eye - exact.translation;
    let has_inverse = exact.matrix3.determinant().is_normal();
    // In a flattened emitter that point is far out, where it would cost more precision than it saves.
    let helps = |anchor: &DVec3| {
        (exact.matrix3.abs() * anchor.abs()).length() <= 8.0 * to_eye.length()
            && anchor.as_vec3().is_finite()
    };
    let anchor = has_inverse.then(|| exact.matrix3.inverse() * to_eye).filter(helps);
    let anchor = anchor.unwrap_or_default().as_vec3();
    (anchor, (exact.transform_point3(anchor.as_dvec3()) - eye).as_vec3())
}

/// By emitter number.
pub(super) fn placements(emitters: &[&Emitter], view: &View) -> Vec<Placement> {
    let (camera, eye) = (view.viewpoint.ruler, view.viewpoint.eye);
    let mut placements = vec![Placement::default()];
    placements.extend(emitters.iter().map(|emitter| {
        let source = &emitter.source;
        let (mode, ruler) = match source.key {
            _ if !emitter.is_seen_by(&view.viewpoint, &view.layers) => return default(),
            _ if source.merges() => (BY_CAMERA, camera),
            ParticleKey::Camera => (BY_RULER, camera),
            ParticleKey::Metric(metric) => (BY_RULER, view.ruler(metric)),
            ParticleKey::Field(_) => (BY_FIELD, camera),
            ParticleKey::Function(_) => (BY_FUNCTION, camera),
        };
        let (anchor, anchor_offset) = anchor(emitter.world_from_local(), eye);
        Placement {
            ruler,
            anchor,
            mode,
            anchor_offset,
            flip: KeyType::Float.flip(source.order),
            bias: source.bias,
            origin_key: camera.depth_key(emitter.transform.translation() - eye, source.bias),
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

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Placement { ruler, anchor, mode, anchor_offset, flip, bias, origin_key } == "Placement"
            in "kernels/particles/keys.wgsl"
    );
}
