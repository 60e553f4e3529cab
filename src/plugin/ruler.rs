//! Measuring and culling points. `view.wgsl` is the counterpart on the GPU.
//!
//! Points come as *offsets* from the viewer, so their precision depends on their distance from it,
//! and not from the world's origin.

use bevy::{camera::primitives::Frustum, math::DVec3, prelude::*};
use encase::ShaderType;

use crate::{Order, SortError, key::Encoding};

/// As in `view.wgsl`. No depth has a key below the first.
pub(crate) const PINNED_BACK: u32 = 0x0040_0000;
const PINNED_FRONT: u32 = 0xff80_0000;
const PINNED_SHIFT: u32 = 10;

/// How far a point is from a viewer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::viewpoint"]
pub enum Metric {
    /// Along the viewer's forward direction. For a camera that is the depth in its view, by which
    /// Bevy sorts. Points behind the viewer are negative.
    #[default]
    Depth,
    /// In a straight line, which does not change as the viewer turns. An orthographic camera has no
    /// point to measure from, and uses [`Depth`](Self::Depth).
    Distance,
    /// Along this direction in world space, from the viewer. For a 2D camera, z stays the layer, and this
    /// orders what is marked within each: `Dir3::Y` draws what is lower on the screen in front.
    Axis(Dir3),
}

impl Metric {
    /// A scene can hold any vector for a direction.
    pub(super) fn check(self) -> Result<Self, SortError> {
        match self {
            Self::Axis(axis) if !(0.9..1.1).contains(&axis.length()) => Err(SortError::BadSetup(
                format!("the axis {} is no direction; give it a length of 1", *axis),
            )),
            _ => Ok(self),
        }
    }
}

/// Unlike `GlobalTransform::forward`, this is defined for a scale of 0.
pub(crate) fn forward(viewer: &GlobalTransform) -> Vec3 {
    Vec3::from(-viewer.affine().z_axis).normalize_or(Vec3::NEG_Z)
}

/// How the depth in a camera's view grows with position. It is not `forward` under scale or shear.
pub(crate) fn depth_gradient(camera: &GlobalTransform) -> Vec3 {
    let axes = camera.affine().matrix3;
    let normal = axes.x_axis.as_dvec3().cross(axes.y_axis.as_dvec3());
    let gradient = (normal / -normal.dot(axes.z_axis.as_dvec3())).as_vec3();
    if gradient.is_finite() { gradient } else { forward(camera) }
}

/// A [`Metric`] for one viewer.
#[derive(Clone, Copy, Debug, Default, ShaderType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Ruler {
    direction: Vec3,
    radial: u32,
}

impl Ruler {
    /// `depth` is what [`Metric::Depth`] measures along.
    pub fn new(metric: Metric, depth: Vec3, projection: Option<&Projection>) -> Self {
        let is_orthographic = matches!(projection, Some(Projection::Orthographic(_)));
        Self {
            direction: if let Metric::Axis(axis) = metric { *axis } else { depth },
            radial: u32::from(metric == Metric::Distance && !is_orthographic),
        }
    }

    /// What it measures along, unless that is a straight line to each point.
    pub fn direction(&self) -> Option<Vec3> {
        (self.radial == 0).then_some(self.direction)
    }

    #[inline]
    pub fn measure(&self, offset: Vec3) -> f32 {
        if self.radial == 0 { self.direction.dot(offset) } else { offset.length() }
    }

    /// The most that a measure changes over a unit of length.
    pub fn steepness(&self) -> f32 {
        if self.radial == 0 { self.direction.length() } else { 1.0 }
    }

    /// Ascends from back to front. A positive bias moves a point towards the viewer, and an infinite one pins it.
    #[inline]
    pub fn depth_key(&self, offset: Vec3, bias: f32) -> u32 {
        Self::key_of(self.measure(offset), bias)
    }

    #[inline]
    pub fn key_of(measure: f32, bias: f32) -> u32 {
        let key = |bias: f32| -> u32 { (measure - bias).encode(Order::Descending) };
        match bias {
            f32::INFINITY => PINNED_FRONT + (key(0.0) >> PINNED_SHIFT),
            f32::NEG_INFINITY => PINNED_BACK + (key(0.0) >> PINNED_SHIFT),
            _ => key(bias),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, ShaderType)]
pub(crate) struct Viewpoint {
    pub ruler: Ruler,
    pub eye: Vec3,
    /// For offsets from the eye.
    frustum: [Vec4; 5],
}

impl Viewpoint {
    /// Without a frustum, it sees all that is finite.
    pub fn new(ruler: Ruler, eye: Vec3, frustum: Option<&Frustum>) -> Self {
        let plane = |side: usize| {
            let plane = frustum.map_or(Vec4::W, |frustum| frustum.half_spaces[side].normal_d());
            plane.with_w(plane.as_dvec4().dot(DVec3::from(eye).extend(1.0)) as f32)
        };
        Self { ruler, eye, frustum: std::array::from_fn(plane) }
    }

    pub fn sees(&self, offset: Vec3, radius: f32) -> bool {
        offset.extend(radius).is_finite()
            && self.frustum.iter().all(|plane| plane.dot(offset.extend(1.0)) > -radius)
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Ruler { direction, radial } == "Ruler" in "kernels/entities/view_keys.wgsl"
    );
    assert_twins!(
        encase Viewpoint { ruler, eye, frustum } == "Viewpoint" in "kernels/entities/view_keys.wgsl"
    );
}
