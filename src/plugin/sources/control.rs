//! The components by which an artist places things in the order.

use bevy::{ecs::query::QueryData, math::DVec3, prelude::*};

use crate::plugin::errors::need_plugin;

/// The point by which this entity is sorted, in its own space, such as a character's feet.
///
/// Without it, a 3D mesh is sorted by the centre of its bounds, and all else by its origin, which for a
/// sprite is its anchor. With it, an emitter or a mesh with [`SortTriangles`](crate::SortTriangles) is
/// sorted within itself and placed as a whole. Beside a [`SortGroup`], it places the group.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::control"]
#[component(on_add = need_plugin)]
#[require(Transform)]
pub struct SortPoint(pub Vec3);

/// Sorts this entity as if it were that much nearer the camera. Beside a [`SortGroup`], it moves the group.
///
/// It adds to the bias of a material or of a [`ParticleSource`](crate::ParticleSource).
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::control"]
#[component(on_add = need_plugin)]
#[require(Transform)]
pub struct SortBias(pub f32);

impl SortBias {
    /// Pins it in front of all that is not pinned there.
    pub const FRONT: Self = Self(f32::INFINITY);
    /// Pins it behind all that is not pinned there.
    pub const BACK: Self = Self(f32::NEG_INFINITY);
}

/// Has this entity and all that is drawn below it take one place in the order, at this entity's origin.
///
/// Inside, they are sorted as usual, and those that tie are in the order of the hierarchy. Groups can
/// be nested. An emitter or a mesh with [`SortTriangles`](crate::SortTriangles) takes one place in its group.
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::control"]
#[component(on_add = need_plugin)]
#[require(Transform)]
pub struct SortGroup;

pub(crate) type HasControl = Or<(With<SortPoint>, With<SortBias>, With<SortGroup>)>;
pub(crate) type ControlChanged = Or<(Changed<SortPoint>, Changed<SortBias>, Added<SortGroup>)>;

/// What something is sorted by, if it is sorted as a whole.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spot {
    pub point: DVec3,
    /// The z of its entity, for 2D.
    pub layer: f32,
    pub bias: f32,
}

#[derive(QueryData)]
pub(crate) struct Controls {
    point: Option<&'static SortPoint>,
    bias: Option<&'static SortBias>,
    pub is_group: Has<SortGroup>,
}

/// A point and a bias. Those that are no numbers are left out, and `misplaced.rs` reports them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Control {
    pub point: Option<Vec3>,
    pub bias: f32,
}

impl ControlsItem<'_, '_> {
    /// For the entity's group if it is one, and otherwise for itself.
    pub fn outer(&self) -> Control {
        Control {
            point: self.point.map(|it| it.0).filter(|point| point.is_finite()),
            bias: self.bias.map(|it| it.0).filter(|bias| !bias.is_nan()).unwrap_or_default(),
        }
    }

    /// For what the entity itself draws.
    pub fn own(&self) -> Control {
        if self.is_group { default() } else { self.outer() }
    }
}

/// Of two opposite pins, the second counts.
pub(crate) fn add_biases(first: f32, second: f32) -> f32 {
    if second.is_infinite() { second } else { first + second }
}

impl Control {
    pub fn on_top_of(self, bias: f32) -> Self {
        Self { bias: add_biases(bias, self.bias), ..self }
    }

    #[inline]
    pub fn spot(self, transform: &GlobalTransform) -> Spot {
        let origin = transform.translation();
        let placed =
            |point: Vec3| transform.affine().as_daffine3().transform_point3(point.as_dvec3());
        Spot {
            point: self.point.map_or(origin.as_dvec3(), placed),
            layer: origin.z,
            bias: self.bias,
        }
    }
}
