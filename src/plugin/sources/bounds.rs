//! Where an entity is, and which views show it. `bounds.wgsl` is the counterpart on the GPU.

use std::hash::{Hash, Hasher};

use bevy::{
    camera::{
        primitives::Aabb,
        visibility::{RenderLayers, VisibilityRange},
    },
    math::{DVec3, Vec3A},
    prelude::*,
};
use bytemuck::{Pod, Zeroable};

/// The audience of what is hidden or gone.
pub(super) const NOBODY: u32 = 0;
/// A bit of [`Bounds::audience`], for an entity that has an [`ExactPoint`].
pub(super) const HAS_SORT_POINT: u32 = 1 << 31;

#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bounds {
    /// From the translation to the centre of a sphere around the entity, by which most are sorted too.
    /// Their sum would lose the bits that tell near things apart far from the origin.
    pub to_center: Vec3,
    pub radius: f32,
    pub translation: Vec3,
    pub audience: u32,
}

/// What an entity is sorted by, if its bounds cannot say: the sum of the two, taken exactly.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ExactPoint {
    pub rounded: [f32; 3],
    pub rest: [f32; 3],
}

impl ExactPoint {
    fn new(point: DVec3) -> Self {
        let rounded = point.as_vec3();
        Self { rounded: rounded.into(), rest: (point - rounded.as_dvec3()).as_vec3().into() }
    }

    pub fn offset_from(&self, eye: Vec3) -> Vec3 {
        Vec3::from(self.rounded) - eye + Vec3::from(self.rest)
    }
}

impl Bounds {
    /// `sorted_by` is in the entity's space.
    pub(super) fn new(
        transform: &GlobalTransform,
        sorted_by: Option<Vec3A>,
        aabb: Option<&Aabb>,
        is_never_culled: bool,
    ) -> (Self, Option<ExactPoint>) {
        let affine = transform.affine();
        let center = aabb.map(|aabb| aabb.center).or(sorted_by).unwrap_or_default();
        let to_center = affine.matrix3 * center;
        let radius = match aabb.filter(|_| !is_never_culled) {
            Some(aabb) => (affine.matrix3.abs() * aabb.half_extents).length().min(f32::MAX),
            None => f32::MAX,
        };
        let point = sorted_by.unwrap_or(center);
        // The rounding of a short way to the centre is too small to matter.
        let sort_point = (point != center || to_center.length_squared() > 1.0)
            .then(|| ExactPoint::new(affine.as_daffine3().transform_point3(point.as_dvec3())));
        let audience = if sort_point.is_some() { HAS_SORT_POINT } else { NOBODY };
        let translation = transform.translation();
        (Self { to_center: to_center.into(), radius, translation, audience }, sort_point)
    }

    /// Around an entity that is not sorted by a point of its own.
    pub fn around(transform: &GlobalTransform, aabb: Option<&Aabb>, is_never_culled: bool) -> Self {
        Self::new(transform, None, aabb, is_never_culled).0
    }

    pub fn center_from(&self, eye: Vec3) -> Vec3 {
        self.translation - eye + self.to_center
    }
}

/// Which views show an entity. Most entities share one, so they are kept once and numbered.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Audience {
    layers: Layers,
    /// The bits of the least and greatest distance.
    range: [u32; 2],
    from_center: bool,
}

#[derive(Clone, PartialEq, Eq)]
struct Layers(RenderLayers);

impl Hash for Layers {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.bits().hash(state);
    }
}

impl Audience {
    pub fn new(
        layers: Option<&RenderLayers>,
        range: Option<&VisibilityRange>,
        has_aabb: bool,
    ) -> Self {
        let from_center = has_aabb && range.is_some_and(|range| range.use_aabb);
        let range =
            range.map_or([0.0, f32::MAX], |range| [range.start_margin.start, range.end_margin.end]);
        Self {
            layers: Layers(layers.cloned().unwrap_or_default()),
            range: range.map(f32::to_bits),
            from_center,
        }
    }

    pub fn range_for(&self, view: &RenderLayers) -> ShownRange {
        let is_on_layer = self.layers.0.intersects(view);
        let [start, end] = if is_on_layer { self.range.map(f32::from_bits) } else { [0.0; 2] };
        ShownRange { start, end, from_center: self.from_center.into() }
    }
}

/// The distances at which a view shows an audience.
#[derive(Clone, Copy, Default, encase::ShaderType)]
pub(crate) struct ShownRange {
    start: f32,
    end: f32,
    from_center: u32,
}

impl ShownRange {
    pub fn shows(&self, bounds: &Bounds, eye: Vec3) -> bool {
        let offset =
            if self.from_center == 0 { bounds.translation - eye } else { bounds.center_from(eye) };
        (self.start..self.end).contains(&offset.length())
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        pod Bounds { to_center, radius, translation, audience } == "Bounds"
            in "kernels/entities/view_keys.wgsl"
    );
    assert_twins!(
        pod ExactPoint { rounded, rest } == "ExactPoint" in "kernels/entities/view_keys.wgsl"
    );
    assert_twins!(
        encase ShownRange { start, end, from_center } == "ShownRange"
            in "kernels/entities/view_keys.wgsl"
    );
}
