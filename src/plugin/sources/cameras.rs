//! The cameras, each of which has a *view* while there is anything to sort for it.

use std::num::NonZeroU16;

use bevy::{
    camera::{
        primitives::Frustum,
        visibility::{NoCpuCulling, RenderLayers},
    },
    ecs::{query::QueryData, system::SystemParam},
    prelude::*,
    render::{Extract, sync_world::RenderEntity, view::NoIndirectDrawing},
};

use super::{
    control::{HasControl, Spot},
    ids::Ids,
    particles::ParticleSource,
};
use crate::{
    Order,
    key::Encoding,
    plugin::{
        errors::need_plugin,
        followers::Followers,
        ruler::{Metric, Ruler, Viewpoint, depth_gradient},
        schedule::{IntoStep, Step},
    },
};

/// Changes how a camera orders what is transparent. A camera without it has the defaults.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::viewpoint"]
#[component(on_add = need_plugin)]
pub struct SortCamera {
    /// What "back to front" means. In 3D it holds for unmarked objects too.
    pub metric: Metric,
    /// In 3D, trades exactness for a bounded number of draws. With `Some(n)`, marked meshes are cut into about
    /// `n` slices by depth, and within a slice each draw group, and then the particles, take one draw.
    /// The order stays exact within a group, across slices, and around unmarked objects.
    pub depth_slices: Option<NonZeroU16>,
}

/// On a camera: how often its particles and sorted triangles may change between those that cannot share
/// a draw, and still be in exact order. Past that they are drawn in slices by depth.
///
/// The draws are issued whether they are needed or not, so a high budget costs CPU time.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::viewpoint"]
pub struct DrawBudget(pub u16);

impl Default for DrawBudget {
    fn default() -> Self {
        Self(64)
    }
}

/// On a 3D camera: how many triangles it sorts for [`SortTriangles`](crate::SortTriangles). Past that,
/// the meshes that are smallest on screen keep their authored order.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::viewpoint"]
pub struct TriangleBudget(pub u32);

impl Default for TriangleBudget {
    fn default() -> Self {
        Self(2_000_000)
    }
}

#[derive(Component)]
pub(crate) struct View {
    /// The camera's own entity in the render world.
    pub camera: Entity,
    pub camera_order: isize,
    /// `None` for a 3D camera.
    pub flat: Option<Flat>,
    pub settings: SortCamera,
    pub draw_budget: DrawBudget,
    pub triangle_budget: TriangleBudget,
    /// In 2D its eye is the world's origin, so that ties stay ties as the camera moves.
    pub viewpoint: Viewpoint,
    pub layers: RenderLayers,
    pub transform: GlobalTransform,
    pub clip_from_view: Mat4,
    pub projection: Option<Projection>,
}

/// What the plugin does for a 2D camera.
#[derive(Clone, Copy)]
pub(crate) struct Flat {
    pub orders_sprites: bool,
    pub draws_particles: bool,
}

/// Where something is in a view's order, from back to front.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub layer: u32,
    pub key: u32,
}

fn ruler(
    metric: Metric,
    camera: &GlobalTransform,
    projection: Option<&Projection>,
    is_2d: bool,
) -> Ruler {
    match metric {
        // Bevy orders 2D by z, however the camera is turned.
        Metric::Depth | Metric::Distance if is_2d => Ruler::new(Metric::Depth, Vec3::NEG_Z, None),
        _ => Ruler::new(metric, depth_gradient(camera), projection),
    }
}

impl View {
    pub fn is_orthographic(&self) -> bool {
        matches!(self.projection, Some(Projection::Orthographic(_)))
    }

    pub fn ruler(&self, metric: Metric) -> Ruler {
        ruler(metric, &self.transform, self.projection.as_ref(), self.flat.is_some())
    }

    /// Whether z comes before the metric.
    #[inline]
    pub fn has_layers(&self) -> bool {
        self.flat.is_some() && matches!(self.settings.metric, Metric::Axis(_))
    }

    #[inline]
    pub fn layer(&self, z: f32) -> u32 {
        // Adding 256 rounds to 2^-15, so that the children of a parent that is turned over keep their layer.
        if self.has_layers() { (z + 256.0).encode(Order::Ascending) } else { 0 }
    }

    pub fn offset(&self, spot: &Spot) -> Vec3 {
        (spot.point - self.viewpoint.eye.as_dvec3()).as_vec3()
    }

    pub fn place(&self, spot: &Spot) -> Place {
        let key = self.viewpoint.ruler.depth_key(self.offset(spot), spot.bias);
        Place { layer: self.layer(spot.layer), key }
    }
}

/// Whether there are 2D views, or else 3D ones. It holds for one more frame, in which a camera that has
/// become the other sort lets go of what it had.
pub(crate) fn has_views<const FLAT: bool>(views: Query<&View>, mut had: Local<bool>) -> bool {
    let has = views.iter().any(|view| view.flat.is_some() == FLAT);
    std::mem::replace(&mut *had, has) || has
}

pub(crate) fn extract() -> impl Step {
    let in_use = |demand: Demand, views: Query<(), With<View>>| {
        demand.has_sources() || !demand.settings.is_empty() || !views.is_empty()
    };
    extract_views.when(in_use)
}

#[derive(SystemParam)]
pub(crate) struct Demand<'w, 's> {
    ids: Extract<'w, 's, Res<'static, Ids>>,
    emitters: Extract<'w, 's, Query<'static, 'static, (), With<ParticleSource>>>,
    settings: Extract<'w, 's, Query<'static, 'static, (), With<SortCamera>>>,
    controls: Extract<'w, 's, Query<'static, 'static, (), HasControl>>,
    cameras_3d: Extract<'w, 's, Query<'static, 'static, (), With<Camera3d>>>,
}

impl Demand<'_, '_> {
    fn has_sources(&self) -> bool {
        self.ids.length() > 0 || !self.emitters.is_empty()
    }

    /// `None` if there is nothing to do.
    pub fn in_2d(&self, settings: Option<&SortCamera>) -> Option<Flat> {
        let has_axis = settings.is_some_and(|it| matches!(it.metric.check(), Ok(Metric::Axis(_))));
        let orders_sprites = self.ids.length() > 0 && (has_axis || !self.controls.is_empty());
        // The overlay of a 3D game must not show its particles again.
        let draws_particles =
            !self.emitters.is_empty() && (settings.is_some() || self.cameras_3d.is_empty());
        (cfg!(feature = "draw_2d") && (orders_sprites || draws_particles))
            .then_some(Flat { orders_sprites, draws_particles })
    }
}

#[derive(QueryData)]
struct MainCamera {
    entity: Entity,
    render_entity: &'static RenderEntity,
    camera: &'static Camera,
    is_3d: Has<Camera3d>,
    transform: &'static GlobalTransform,
    frustum: &'static Frustum,
    projection: Option<&'static Projection>,
    layers: Option<&'static RenderLayers>,
    settings: Option<&'static SortCamera>,
    draw_budget: Option<&'static DrawBudget>,
    triangle_budget: Option<&'static TriangleBudget>,
    without_culling: (Has<NoCpuCulling>, Has<NoIndirectDrawing>),
}

fn extract_views(
    mut followers: Followers<View>,
    demand: Demand,
    cameras: Extract<Query<MainCamera, Or<(With<Camera3d>, With<Camera2d>)>>>,
) {
    let view = |main: MainCameraItem| {
        let MainCameraItem { camera, transform, projection, .. } = main;
        let mut settings = main.settings.copied().unwrap_or_default();
        settings.metric = settings.metric.check().unwrap_or_default();
        let flat = if main.is_3d { None } else { Some(demand.in_2d(main.settings)?) };
        // A view must end exactly when Bevy starts the camera's queue anew, which it does not while
        // the size is unknown.
        let renders = camera.is_active
            && camera.physical_target_size().is_none_or(|size| size.min_element() > 0);
        (renders && (demand.has_sources() || settings.metric != Metric::Depth)).then(|| {
            let ruler = ruler(settings.metric, transform, projection, !main.is_3d);
            let eye = if main.is_3d { transform.translation() } else { Vec3::ZERO };
            let frustum = (main.without_culling != (true, true)).then_some(main.frustum);
            let view = View {
                camera: main.render_entity.id(),
                camera_order: camera.order,
                flat,
                settings,
                draw_budget: main.draw_budget.copied().unwrap_or_default(),
                triangle_budget: main.triangle_budget.copied().unwrap_or_default(),
                viewpoint: Viewpoint::new(ruler, eye, frustum),
                layers: main.layers.cloned().unwrap_or_default(),
                transform: *transform,
                clip_from_view: camera.clip_from_view(),
                projection: projection.cloned(),
            };
            (main.entity, view)
        })
    };
    followers.follow(cameras.iter().filter_map(view));
}
