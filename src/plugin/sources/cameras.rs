//! The 3D cameras, each of which has a *view* while there is anything to sort for it.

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

use super::{ids::Ids, particles::ParticleSource};
use crate::plugin::{
    errors::need_plugin,
    followers::Followers,
    ruler::{Metric, Ruler, Viewpoint, depth_gradient},
};

/// Changes how a 3D camera orders what is transparent. A camera without it has the defaults.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Component, Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::viewpoint"]
#[component(on_add = need_plugin)]
pub struct SortCamera {
    /// What "back to front" means, for unmarked objects too.
    pub metric: Metric,
    /// Trades exactness for a bounded number of draws. With `Some(n)`, marked meshes are cut into about
    /// `n` slices by depth, and within a slice each draw group, and then the particles, take one draw.
    /// The order stays exact within a group, across slices, and around unmarked objects.
    pub depth_slices: Option<NonZeroU16>,
}

/// On a 3D camera: how often its particles and sorted triangles may change between those that cannot share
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
#[cfg_attr(not(feature = "draw"), expect(dead_code, reason = "only drawing reads all of it"))]
pub(crate) struct View {
    /// The camera's own entity in the render world.
    pub camera: Entity,
    pub camera_order: isize,
    pub settings: SortCamera,
    pub draw_budget: DrawBudget,
    pub triangle_budget: TriangleBudget,
    pub viewpoint: Viewpoint,
    pub layers: RenderLayers,
    pub transform: GlobalTransform,
    pub clip_from_view: Mat4,
    pub projection: Option<Projection>,
}

impl View {
    #[cfg(feature = "draw")]
    pub fn is_orthographic(&self) -> bool {
        matches!(self.projection, Some(Projection::Orthographic(_)))
    }

    pub fn ruler(&self, metric: Metric) -> Ruler {
        Ruler::new(metric, depth_gradient(&self.transform), self.projection.as_ref())
    }
}

pub(crate) fn finish(render_app: &mut SubApp) {
    let in_use = |demand: Demand, views: Query<(), With<View>>| {
        demand.has_sources() || !demand.settings.is_empty() || !views.is_empty()
    };
    render_app.add_systems(ExtractSchedule, extract_views.run_if(in_use));
}

#[derive(SystemParam)]
struct Demand<'w, 's> {
    ids: Extract<'w, 's, Res<'static, Ids>>,
    emitters: Extract<'w, 's, Query<'static, 'static, (), With<ParticleSource>>>,
    settings: Extract<'w, 's, Query<'static, 'static, (), With<SortCamera>>>,
}

impl Demand<'_, '_> {
    fn has_sources(&self) -> bool {
        self.ids.length() > 0 || !self.emitters.is_empty()
    }
}

#[derive(QueryData)]
struct MainCamera {
    entity: Entity,
    render_entity: &'static RenderEntity,
    camera: &'static Camera,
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
    cameras: Extract<Query<MainCamera, With<Camera3d>>>,
) {
    let view = |main: MainCameraItem| {
        let MainCameraItem { camera, transform, projection, .. } = main;
        let mut settings = main.settings.copied().unwrap_or_default();
        settings.metric = settings.metric.check().unwrap_or_default();
        // A view must end exactly when Bevy starts the camera's queue anew, which it does not while
        // the size is unknown.
        let renders = camera.is_active
            && camera.physical_target_size().is_none_or(|size| size.min_element() > 0);
        (renders && (demand.has_sources() || settings.metric != Metric::Depth)).then(|| {
            let ruler = Ruler::new(settings.metric, depth_gradient(transform), projection);
            let frustum = (main.without_culling != (true, true)).then_some(main.frustum);
            let view = View {
                camera: main.render_entity.id(),
                camera_order: camera.order,
                settings,
                draw_budget: main.draw_budget.copied().unwrap_or_default(),
                triangle_budget: main.triangle_budget.copied().unwrap_or_default(),
                viewpoint: Viewpoint::new(ruler, transform.translation(), frustum),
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
