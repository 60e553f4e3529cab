//! Measuring and culling points. `view.wgsl` is the counterpart on the GPU.

use bevy::{camera::primitives::Frustum, prelude::*};
use encase::ShaderType;

use crate::{Order, key::Encoding};

/// How far a point is from a viewer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Default, Clone)]
pub enum Metric {
    /// Along the viewer's forward direction, as Bevy sorts. Points behind it are negative.
    #[default]
    Depth,
    /// In a straight line, which does not change as the viewer turns. An orthographic camera has no
    /// point to measure from, and uses [`Depth`](Self::Depth).
    Distance,
    /// Along this direction in world space, from the viewer.
    Axis(Dir3),
}

/// Changes how a 3D camera orders what is transparent. A camera without it has the defaults.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Component, Default, Clone)]
pub struct SortCamera {
    /// What "back to front" means.
    pub metric: Metric,
    /// Trades exactness for a bounded number of draws. With `Some(n)`, marked meshes are cut into about
    /// `n` slices by depth, and within a slice each draw group, and then the particles, take one draw.
    /// The order stays exact within a group, across slices, and around unmarked objects.
    pub depth_slices: Option<std::num::NonZeroU16>,
}

/// A [`Metric`] as seen from somewhere.
#[derive(Clone, Copy, Debug, Default, ShaderType)]
pub(super) struct Ruler {
    plane: Vec4,
    pub origin: Vec3,
    radial: u32,
}

impl Ruler {
    pub fn new(metric: Metric, viewer: &GlobalTransform, projection: Option<&Projection>) -> Self {
        let origin = viewer.translation();
        let is_orthographic = matches!(projection, Some(Projection::Orthographic(_)));
        let direction = match metric {
            Metric::Axis(axis) => axis,
            _ => viewer.forward(),
        };
        Self {
            plane: direction.extend(-direction.dot(origin)),
            origin,
            radial: u32::from(metric == Metric::Distance && !is_orthographic),
        }
    }

    #[inline]
    pub fn measure(&self, position: Vec3) -> f32 {
        match self.radial {
            0 => self.plane.dot(position.extend(1.0)),
            _ => position.distance(self.origin),
        }
    }

    /// Ascends from back to front. A positive bias moves a point towards the viewer.
    #[inline]
    pub fn depth_key(&self, position: Vec3, bias: f32) -> u32 {
        (self.measure(position) - bias).encode(Order::Descending)
    }
}

#[derive(Clone, Copy, Debug, Default, ShaderType)]
pub(super) struct Viewpoint {
    pub ruler: Ruler,
    frustum: [Vec4; 5],
}

impl Viewpoint {
    pub fn new(ruler: Ruler, frustum: &Frustum) -> Self {
        Self { ruler, frustum: std::array::from_fn(|side| frustum.half_spaces[side].normal_d()) }
    }

    #[cfg(feature = "draw")]
    pub fn sees(&self, center: Vec3, radius: f32) -> bool {
        center.extend(radius).is_finite()
            && self.frustum.iter().all(|plane| plane.dot(center.extend(1.0)) > -radius)
    }
}
