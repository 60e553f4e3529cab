//! Puts each view's scene to `strategy` and `sequence`, and prepares what they decide on.

use bevy::{
    core_pipeline::core_3d::Transparent3d, prelude::*, render::render_phase::DrawFunctions,
};

use super::{
    items::{self, Locator, MovedMeshes},
    render::DrawSorted,
    strategy::{Scene, Strategy},
    view::{AllLanes, AllLanesItem, ViewDraw},
};
use crate::plugin::{
    adapter::{MeshAssets, MeshInputs, Phases, SortPoints, proxy},
    diagnostics::{Counts, GpuSortDiagnostics},
    engine::{Engine, max_elements},
    keyed_id::KeyedId,
    lanes::{
        cuts::Cutter,
        groups::Groups,
        meshes::MeshLanes,
        reach::{Ball, Reaches},
    },
    orders::ViewOrders,
    ruler::Metric,
    sources::{cameras::View, members::Members, table::EntityTable},
};

pub(super) fn plan(
    mut views: Query<(Entity, &View, &ViewOrders, &mut Members, AllLanes, &mut ViewDraw)>,
    mut phases: Phases,
    mut engine: Option<ResMut<Engine>>,
    mut counts: ResMut<Counts>,
    table: Res<EntityTable>,
    draw_functions: Res<DrawFunctions<Transparent3d>>,
    (assets, points, mut moved): (MeshAssets, SortPoints, ResMut<MovedMeshes>),
) {
    let draw_sorted = draw_functions.read().id::<DrawSorted>();
    for (follower, view, orders, members, mut lanes, draw) in &mut views {
        let (members, draw) = (members.into_inner(), draw.into_inner());
        let other_lanes = lanes.particles.lanes.all.len();
        let has_meshes = members.count > 0 || members.left_some;
        let is_bevy_s = !has_meshes && other_lanes == 0 && view.settings.metric == Metric::Depth;
        let Some(phase) = phases.of(view.camera).filter(|_| !is_bevy_s) else {
            (*draw, *lanes.meshes, *lanes.particles) = default();
            if !has_meshes {
                *members = default();
            }
            continue;
        };

        let mut strategy = None;
        if let Some(engine) = &mut engine {
            lanes.meshes.groups.resolve(engine, members, &assets);
            let scene = Scene {
                groups: &Vec::from_iter(lanes.meshes.groups.all.iter().map(|group| group.size)),
                bevy_items: phase.items.len() as u32,
                other_lanes,
                depth_slices: view.settings.depth_slices.map(|slices| slices.get().into()),
                entities: table.length,
                max_words: max_elements(engine, size_of::<u32>()),
            };
            strategy = prepare_mesh_lanes(engine, scene, orders, members, &mut lanes.meshes);
        }
        let why_on_cpu = match (&strategy, other_lanes) {
            (None, _) => GpuSortDiagnostics::MESHES_WITHOUT_GPU,
            (_, 0) => GpuSortDiagnostics::MESHES_IN_MIXED_GROUPS,
            _ => GpuSortDiagnostics::MESHES_AMONG_PARTICLES,
        };
        draw.adopt(strategy.unwrap_or_default(), members, &lanes.meshes.groups);

        let has_mesh_lanes = !lanes.meshes.lanes.all.is_empty();
        let mut reaches =
            if has_mesh_lanes { Reaches::everywhere() } else { lanes.particles.reaches.clone() };
        let locator = Locator { view, table: &table, points: &points };
        let items = items::sort(phase, locator, &mut moved, draw.had_items);
        draw.had_items = !items.is_empty();
        let groups = &lanes.meshes.groups;
        let slices = (has_mesh_lanes || other_lanes > 0).then_some(draw.strategy.slices);
        let listed = sort_on_cpu(&draw.laneless_ids, locator).into_iter().map(|place| {
            let member = members.by_id.get(place.id());
            (place, groups.kinds[member.kind as usize].expect("a drawable kind"), member.input)
        });
        draw.sequence.merge(slices, items, listed, |place, item| {
            let item = item.map(|index| &phase.items[index]);
            let needs_cut = reaches.need_cut(place.key(), || ball(place.id(), item, locator));
            needs_cut
                .then(|| item.map_or_else(|| locator.marked(place.id()), |it| locator.item(it)))
        });
        let proxies = draw.sequence.proxies.iter().enumerate();
        items::insert(
            phase,
            proxies
                .map(|(number, it)| (it.items_before, proxy(follower, number as u32, draw_sorted))),
        );
        if let Some(engine) = &engine {
            draw.cut_lanes(engine, view, slices, &mut lanes);
        }

        counts.add(GpuSortDiagnostics::MESHES_ON_GPU, lanes.meshes.picked_members());
        counts.add(why_on_cpu, draw.laneless_ids.len() as u32);
        let lane_draws = lanes.meshes.lanes.draw_count() + lanes.particles.lanes.draw_count();
        counts.add(GpuSortDiagnostics::DRAWS, draw.sequence.listed_draws() + lane_draws);
        counts.add(GpuSortDiagnostics::PARTICLES_SLICED, lanes.particles.sliced_parts());
    }
}

/// `None` if the scene's strategy has lanes that the GPU cannot make, or not yet.
fn prepare_mesh_lanes(
    engine: &mut Engine,
    scene: Scene,
    orders: &ViewOrders,
    members: &mut Members,
    meshes: &mut MeshLanes,
) -> Option<Strategy> {
    let can_pick = orders.entities.order.ready().is_some()
        && engine.device.features().contains(wgpu::Features::INDIRECT_FIRST_INSTANCE);
    let strategy = Some(scene.strategy()).filter(|wanted| can_pick || wanted.groups.is_empty());
    let shapes = strategy.as_ref().map_or(Vec::new(), |strategy| scene.shapes(strategy));
    meshes.prepare(engine, members, &shapes, scene.entities).ok().and(strategy)
}

impl ViewDraw {
    fn adopt(&mut self, strategy: Strategy, members: &Members, groups: &Groups) {
        if groups.has_changed || strategy != self.strategy {
            let is_laneless = |kind: u32| {
                groups.kinds[kind as usize]
                    .is_some_and(|kind| !strategy.groups.contains(&kind.group))
            };
            let members = if strategy.groups.len() == groups.all.len() {
                &[]
            } else {
                members.by_id.values()
            };
            let laneless = (0..).zip(members).filter(|(_, member)| is_laneless(member.kind));
            self.laneless_ids = laneless.map(|(id, _)| id).collect();
            self.strategy = strategy;
        }
    }

    fn cut_lanes(
        &mut self,
        engine: &Engine,
        view: &View,
        slices: Option<u32>,
        lanes: &mut AllLanesItem,
    ) {
        self.cuts.take_if(|_| slices.is_none());
        let cut = |slices| {
            self.cuts.get_or_insert_default().prepare(engine, &self.sequence.cutters, slices)
        };
        let parts = slices.map_or(0, cut);
        lanes.meshes.lanes.prepare(engine, parts, 1, self.sequence.listed.len() as u32);
        lanes.particles.divide(engine, view, parts);
    }
}

/// Around a listed member or an item.
fn ball(id: u32, item: Option<&Transparent3d>, Locator { view, table, points }: Locator) -> Ball {
    let eye = view.viewpoint.eye;
    if id != Cutter::UNMARKED {
        let bounds = table.bounds.get(id);
        return Ball { offset: bounds.center_from(eye), radius: bounds.radius };
    }
    let sphere = item.and_then(|item| points.sphere(item.entity.1));
    sphere.map_or(Ball::EVERYWHERE, |(center, radius)| Ball {
        offset: (center - eye.as_dvec3()).as_vec3(),
        radius,
    })
}

/// Those of `ids` that the view shows, in order.
fn sort_on_cpu(ids: &[u32], locator: Locator) -> Vec<KeyedId> {
    let Locator { view, table, .. } = locator;
    let ranges = table.ranges(&view.layers);
    let shown = ids.iter().filter(|&&id| table.shows(id, &view.viewpoint, &ranges));
    let mut sorted = Vec::from_iter(shown.map(|&id| locator.place(locator.marked(id))));
    KeyedId::sort(&mut sorted);
    sorted
}

pub(super) fn bind(
    engine: If<Res<Engine>>,
    mut views: Query<(&Members, &ViewDraw, &mut MeshLanes)>,
    (inputs, assets): (MeshInputs, MeshAssets),
) {
    for (members, draw, mut meshes) in &mut views {
        meshes.bind(&engine, members, &draw.sequence.listed, &inputs, &assets);
    }
}
