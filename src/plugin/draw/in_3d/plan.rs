//! Decides how each view draws what is transparent, and prepares that.

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    ecs::query::QueryData,
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_phase::{DrawFunctions, SortedRenderPhase},
        renderer::{RenderDevice, RenderQueue},
    },
};

use super::{
    items::{self, Locator, MovedMeshes},
    picking::pick,
    render::DrawSorted,
    strategy::Strategy,
    view::{AllLanes, ViewDraw},
};
use crate::plugin::{
    adapter::{Phases, proxy},
    diagnostics::GpuSortDiagnostics,
    draw::{
        proxies,
        ranks::{FIRST_TIE, Ranks},
        sequence::Entry,
    },
    engine::Engine,
    keyed_id::KeyedId,
    lanes::{
        cuts::Cutter,
        groups::Groups,
        means::Means,
        particles::PieceAssets,
        pieces::Tenants,
        reach::{Ball, Reaches},
        triangles::{self, DrawWithin, SortedWithin},
    },
    orders::ViewOrders,
    ruler::Metric,
    sources::{
        cameras::{Place, View},
        members::Members,
        sort_groups::SortGroups,
    },
};

#[derive(QueryData)]
#[query_data(mutable)]
pub(super) struct Planned {
    follower: Entity,
    view: &'static View,
    orders: &'static ViewOrders,
    members: &'static mut Members,
    lanes: AllLanes,
    within: &'static mut SortedWithin,
    draw: &'static mut ViewDraw,
}

pub(super) fn plan(
    mut views: Query<Planned>,
    (mut phases, mut moved): (Phases, ResMut<MovedMeshes>),
    (mut engine, device, queue): (Option<ResMut<Engine>>, Res<RenderDevice>, Res<RenderQueue>),
    draw_functions: Res<DrawFunctions<Transparent3d>>,
    sort_groups: Res<SortGroups>,
    mut means: Means,
) {
    let (draw_sorted, draw_within) =
        (draw_functions.read().id::<DrawSorted>(), draw_functions.read().id::<DrawWithin>());
    for PlannedItem { follower, view, orders, members, mut lanes, within, draw } in &mut views {
        let (members, within, draw, means) =
            (members.into_inner(), within.into_inner(), draw.into_inner(), &mut means);
        let (mut engine, seen) = (engine.as_deref_mut(), (view, orders));
        let Some(phase) = phases.of(view.camera) else {
            (*draw, *lanes.meshes, *lanes.pieces, *within) = default();
            continue;
        };

        // In a mixed lane, the emitters' records lie with the meshes'.
        let meshes = members.count as usize + members.held.len();
        let can_mix =
            meshes == 0 || meshes + means.particles.roster.emitters.len() < members.room as usize;
        let loose = triangles::decide(
            engine.as_deref_mut(),
            seen,
            (members, phase, within),
            (&mut draw.mixings, can_mix),
            means,
        );
        let has_cutters = members.count > 0 || !phase.items.is_empty();
        let mut tenants = engine.as_deref_mut().map_or_else(default, |engine| {
            lanes.meshes.groups.resolve(engine, view.camera, members, means);
            Tenants::new(engine, seen, (loose, &lanes.meshes.groups), can_mix, has_cutters, means)
        });
        let has_meshes = meshes > 0 || members.left_some;
        if !has_meshes && !tenants.has_lanes() && view.settings.metric == Metric::Depth {
            (*draw, *lanes.meshes, *lanes.pieces, *within, *members) = default();
            continue;
        }

        // A block has a part of its own, and cuts the others.
        let blocks = &orders.particles.placements.blocks;
        let (bevy_items, had_lanes) =
            ((phase.items.len() + 2 * blocks.len()) as u32, tenants.has_lanes());
        let strategy = (engine.as_deref_mut()).and_then(|engine| {
            pick(engine, seen, (members, &mut lanes.meshes, &mut tenants), bevy_items, means)
        });
        let why_on_cpu = match (&strategy, had_lanes) {
            (None, _) => GpuSortDiagnostics::MESHES_WITHOUT_GPU,
            (_, false) => GpuSortDiagnostics::MESHES_IN_MIXED_GROUPS,
            (_, true) => GpuSortDiagnostics::MESHES_AMONG_PARTICLES,
        };
        draw.adopt(strategy.unwrap_or_default(), members, &lanes.meshes.groups);

        let has_mesh_lanes = !lanes.meshes.lanes.all.is_empty();
        let slices = (has_mesh_lanes || tenants.has_lanes()).then_some(draw.strategy.slices);
        draw.sequence.begin(
            slices,
            blocks.len(),
            tenants.reserved_records(),
            tenants.loose.iter().map(|mesh| mesh.input),
        );
        let reaches = if has_mesh_lanes {
            Reaches::everywhere()
        } else {
            std::mem::take(&mut tenants.reaches)
        };
        let alone = Locator { view, table: &means.table, points: &means.points, ranks: &default() };
        let place = |id| Some(Place { layer: 0, key: alone.place(alone.marked(id)).key() });
        let locator = Locator { ranks: &Ranks::new(&sort_groups, view, place), ..alone };
        draw.merge(phase, &mut moved, (members, &lanes.meshes.groups, blocks), reaches, locator);
        proxies::insert(phase, &draw.sequence, |number| proxy(follower, number, draw_sorted));

        within.prepare(
            engine.as_deref_mut(),
            (phase, follower, draw_within),
            (&device, &queue),
            means,
        );
        draw.cuts.take_if(|_| slices.is_none());
        if let Some(engine) = engine {
            let cut = |slices| {
                draw.cuts.get_or_insert_default().prepare(engine, &draw.sequence.cutters, slices)
            };
            let (parts, first_picked) = (slices.map_or(0, cut), draw.sequence.next_record());
            lanes.meshes.lanes.prepare(engine, parts, 1, first_picked, means.table.length);
            lanes.pieces.prepare(engine, view, &tenants, (parts, first_picked), means);
        }

        let lane_draws = lanes.meshes.lanes.draw_count() + lanes.pieces.lanes.draw_count();
        means.counts.add(
            GpuSortDiagnostics::MESHES_ON_GPU,
            lanes.meshes.picked_members() + tenants.loose.len() as u32,
        );
        means.counts.add(why_on_cpu, draw.laneless_ids.len() as u32);
        means.counts.add(GpuSortDiagnostics::DRAWS, draw.sequence.listed_draws() + lane_draws);
        means.counts.add(GpuSortDiagnostics::PAST_DRAW_BUDGET, lanes.pieces.sliced_parts());
    }
}

impl ViewDraw {
    fn adopt(&mut self, strategy: Strategy, members: &Members, groups: &Groups) {
        if groups.has_changed || strategy != self.strategy {
            let is_laneless = |kind: u32| {
                groups.kinds[kind as usize].is_some_and(|kind| !strategy.has(kind.group))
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

    /// Orders Bevy's items, the members that are in no lane and the blocks, and makes the sequence of them.
    fn merge(
        &mut self,
        phase: &mut SortedRenderPhase<Transparent3d>,
        moved: &mut MovedMeshes,
        (members, groups, blocks): (&Members, &Groups, &[Entity]),
        mut reaches: Reaches,
        locator: Locator,
    ) {
        let items = items::sort(phase, locator, moved, self.had_items);
        self.had_items = !items.is_empty();
        let blocks = HashMap::<_, _>::from_iter(locator.ranks.of_blocks(blocks));
        let listed = sort_on_cpu(&self.laneless_ids, blocks.keys().copied(), locator);
        let listed = listed.into_iter().map(|place| {
            let Some(id) = locator.id_at_tie(place.id()) else {
                return (place, Entry::Block(blocks[&place.id()]));
            };
            let member = members.by_id.get(id);
            (
                place,
                Entry::Mesh(
                    groups.kinds[member.kind as usize].expect("a drawable kind"),
                    member.input,
                ),
            )
        });
        self.sequence.merge(items, listed, |place, item| {
            let item = item.map(|index| &phase.items[index]);
            let needs_cut = reaches.need_cut(place.key(), || ball(place.id(), item, locator));
            let cutter = needs_cut
                .then(|| item.map_or_else(|| locator.at_tie(place.id()), |it| locator.item(it)));
            // To the lanes, all that are in one group are at one cut.
            cutter.map(|cutter| Cutter { id: cutter.id.min(FIRST_TIE), ..cutter })
        });
    }
}

/// Around a listed member or an item.
fn ball(tie: u32, item: Option<&Transparent3d>, locator: Locator) -> Ball {
    let (Locator { table, points, .. }, eye) = (locator, locator.view.viewpoint.eye);
    if let Some(id) = locator.id_at_tie(tie) {
        let bounds = table.bounds.get(id);
        return Ball { offset: bounds.center_from(eye), radius: bounds.radius };
    }
    let sphere = item.and_then(|item| points.sphere(item.entity.1));
    sphere.map_or(Ball::EVERYWHERE, |(center, radius)| Ball {
        offset: (center - eye.as_dvec3()).as_vec3(),
        radius,
    })
}

/// Those of `ids` that the view shows, and the blocks with these tie-breakers, in order.
fn sort_on_cpu(ids: &[u32], blocks: impl Iterator<Item = u32>, locator: Locator) -> Vec<KeyedId> {
    let Locator { view, table, .. } = locator;
    let ranges = table.ranges(&view.layers);
    let shown = ids.iter().filter(|&&id| table.shows(id, &view.viewpoint, &ranges));
    let mut sorted = Vec::from_iter(shown.map(|&id| locator.place(locator.marked(id))));
    sorted.extend(blocks.map(|tie| locator.place(locator.at_tie(tie))));
    KeyedId::sort(&mut sorted);
    sorted
}

/// Once Bevy has made this frame's buffers and bind groups.
pub(super) fn bind(
    mut engine: If<ResMut<Engine>>,
    mut views: Query<Planned>,
    mut phases: Phases,
    mut means: Means,
    assets: PieceAssets,
) {
    let any_mixed = views.iter().any(|it| it.lanes.pieces.is_mixed());
    let plain = any_mixed.then(|| means.brushes.standard.upload_plain(&engine).buffer.clone());
    if any_mixed || !means.pool.is_empty() {
        means.pool.upload(&engine, &means.assets, &means.inputs);
    }
    for PlannedItem { view, orders, members, mut lanes, mut within, draw, .. } in &mut views {
        let reserved = draw.sequence.reserved;
        lanes.meshes.bind(&engine, &members, (reserved, &draw.sequence.listed), &means);
        lanes.pieces.bind(
            &engine,
            orders,
            (lanes.meshes.records(), reserved),
            plain.as_ref(),
            &means,
            &assets,
        );
        if let Some(phase) = phases.of(view.camera) {
            within.bind(&mut engine, phase, &means);
        }
    }
}
