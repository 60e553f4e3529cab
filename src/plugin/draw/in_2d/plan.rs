//! Orders each 2D view's items, and finds where they cut its particles.

use bevy::{
    core_pipeline::core_2d::{AlphaMask2d, Opaque2d, Transparent2d},
    ecs::system::SystemParam,
    math::FloatOrd,
    prelude::*,
    render::{
        render_phase::{
            DrawFunctionId, DrawFunctions, PhaseItemExtraIndex, SortedRenderPhase,
            ViewSortedRenderPhases,
        },
        render_resource::CachedRenderPipelineId,
        view::ExtractedView,
    },
};

use super::{
    lanes::{DrawParticles, FlatLanes, Tenants},
    marks::Marks2d,
    order::{self, Locator, Rank, SpriteOrder},
    pipelines::{Brush, Brushes},
    solids::SolidPhases,
};
use crate::plugin::{
    diagnostics::{Counts, GpuSortDiagnostics},
    draw::{
        proxies,
        ranks::Ranks,
        sequence::{Entry, Sequence},
    },
    engine::Engine,
    errors::Problems,
    keyed_id::KeyedId,
    lanes::{
        cuts::Cutter,
        particles::PieceAssets,
        reach::{Ball, Reaches},
        rounds::Rounds,
    },
    orders::ViewOrders,
    paint::proxy_entity,
    sources::{
        cameras::View,
        particles::{DrawKind, Particles},
        sort_groups::SortGroups,
    },
    status::Unready,
};

/// What the lanes of all 2D views are made from.
#[derive(SystemParam)]
pub(super) struct Means<'w> {
    engine: Option<ResMut<'w, Engine>>,
    particles: Res<'w, Particles>,
    assets: PieceAssets<'w>,
    brushes: Brushes<'w>,
    counts: ResMut<'w, Counts>,
    problems: ResMut<'w, Problems>,
}

impl Means<'_> {
    /// By kind, for those that are ready to be drawn. It compiles for the hidden too.
    fn brushes(&mut self, view: &View, camera: &ExtractedView) -> Vec<Option<Brush>> {
        let brush = |(kind, sources): &(DrawKind, Vec<Entity>)| {
            kind.texture()?;
            let brush =
                Rounds::require(self.engine.as_mut()?).and(self.brushes.get(view, camera, kind));
            if let Err(Unready::Failed(error)) = &brush {
                sources
                    .iter()
                    .for_each(|&it| self.problems.report(it, "ParticleLook", error.clone()));
            }
            self.counts.is_compiling |= brush == Err(Unready::Compiling);
            brush.ok()
        };
        self.particles.roster.kinds.iter().map(brush).collect()
    }

    /// `None` unless the view sees some particles that it can draw. The others are hidden, since they
    /// would count as changes between lanes.
    fn tenants(
        &mut self,
        view: &View,
        camera: &ExtractedView,
        orders: &mut ViewOrders,
    ) -> Option<(Tenants, Reaches)> {
        let (by_kind, placements) = (self.brushes(view, camera), &mut orders.particles.placements);
        orders.particles.order.ready()?;
        let (mut tenants, mut reaches, mut undrawn) =
            (Tenants::default(), Reaches::default(), Vec::new());
        let Particles { roster, stances, .. } = &*self.particles;
        for (index, (stance, is_seen)) in stances.iter().zip(placements.are_seen()).enumerate() {
            let brush =
                roster.emitters[index].kind.filter(|_| is_seen).and_then(|kind| by_kind[kind]);
            tenants.add(brush, view.layer(stance.spot.layer));
            match brush {
                Some(_) => reaches.add_emitter(stance, view, &placements.layers),
                None => undrawn.extend(is_seen.then_some(index)),
            }
        }
        if !undrawn.is_empty() {
            placements.hide(self.engine.as_ref()?, &undrawn);
        }
        (!tenants.brushes.is_empty()).then_some((tenants, reaches))
    }
}

pub(super) fn plan(
    mut views: Query<(Entity, &View, &mut ViewOrders, &mut SpriteOrder, &mut FlatLanes)>,
    (cameras, mut phases): (Query<&ExtractedView>, ResMut<ViewSortedRenderPhases<Transparent2d>>),
    (mut opaque, mut masked): (SolidPhases<Opaque2d>, SolidPhases<AlphaMask2d>),
    (marks, groups): (Res<Marks2d>, Res<SortGroups>),
    draw_functions: Res<DrawFunctions<Transparent2d>>,
    mut means: Means,
) {
    let draw_particles = draw_functions.read().id::<DrawParticles>();
    for (follower, view, orders, mut order, lanes) in &mut views {
        let (orders, lanes, ranks) = (orders.into_inner(), lanes.into_inner(), order.0.take());
        let camera = cameras.get(view.camera).ok();
        let phase = camera.and_then(|it| phases.get_mut(&it.retained_view_entity));
        let (Some(flat), Some(camera), Some(phase)) = (view.flat, camera, phase) else {
            *lanes = default();
            continue;
        };
        let ranks = &ranks.unwrap_or_else(|| Ranks::new(&groups, view, |_| None));
        let locator = Locator { view, marks: &marks, ranks };
        if flat.orders_sprites {
            opaque.take(camera.retained_view_entity, phase, |mesh| locator.z_if_placed(mesh));
            masked.take(camera.retained_view_entity, phase, |mesh| locator.z_if_placed(mesh));
        }
        let items = order::sort(phase, locator);

        let tenants = flat.draws_particles.then(|| means.tenants(view, camera, orders)).flatten();
        let (Some((tenants, reaches)), Some(engine)) = (tenants, &mut means.engine) else {
            *lanes = default();
            continue;
        };
        merge(&mut lanes.sequence, (phase, &items), (orders, reaches), locator);
        let assets = (&means.assets, &means.brushes.meshes);
        if lanes.prepare(engine, (view, orders, &tenants), &means.particles, assets).is_err() {
            *lanes = default();
        }
        proxies::insert(phase, &lanes.sequence, |number| proxy(follower, number, draw_particles));
        means.counts.add(GpuSortDiagnostics::DRAWS, lanes.lanes.draw_count());
        means.counts.add(GpuSortDiagnostics::PAST_DRAW_BUDGET, lanes.sliced_parts());
    }
}

/// `items` are the ranks of the phase's.
fn merge(
    sequence: &mut Sequence,
    (phase, items): (&SortedRenderPhase<Transparent2d>, &[Rank]),
    (orders, mut reaches): (&ViewOrders, Reaches),
    locator: Locator,
) {
    let placements = &orders.particles.placements;
    let blocks = locator.ranks.of_blocks(&placements.blocks);
    let mut blocks = Vec::from_iter(blocks.map(|(tie, block)| (locator.in_group(tie), block)));
    blocks.sort_unstable();

    // A rank has no room in a `KeyedId`, so each goes by how many items are behind it.
    let item_places = (0..items.len() as u32).map(|index| KeyedId::new(index, Cutter::UNMARKED));
    let block_places = (0..).zip(&blocks).map(|(index, &(rank, block))| {
        (
            KeyedId::new(items.partition_point(|&item| item < rank) as u32, index),
            Entry::Block(block),
        )
    });
    sequence.begin(Some(1), placements.blocks.len(), 0, std::iter::empty());
    sequence.merge(item_places, block_places, |place, item| {
        let (place, _) = item.map_or_else(|| blocks[place.id() as usize].0, |index| items[index]);
        let key = placements.layers.key(place);
        let ball = || {
            item.map_or(Ball::EVERYWHERE, |index| {
                locator.marks.ball(phase.items[index].entity.1.id())
            })
        };
        reaches.need_cut(key, ball).then(|| Cutter::at_key(key))
    });
}

/// An item that only has `draw_function` called, which finds `owner` as its entity and `number` as the start of its batch.
fn proxy(owner: Entity, number: u32, draw_function: DrawFunctionId) -> Transparent2d {
    Transparent2d {
        sort_key: FloatOrd(0.0),
        entity: (owner, proxy_entity(number)),
        pipeline: CachedRenderPipelineId::INVALID,
        draw_function,
        batch_range: number..number + 1,
        extracted_index: usize::MAX,
        extra_index: PhaseItemExtraIndex::None,
        indexed: false,
    }
}
