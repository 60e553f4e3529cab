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
    sprite_render::{Mesh2dPipeline, ViewKeyCache},
};

use super::{
    lane::{DrawParticles, FlatLane, Pipelines},
    marks::Marks2d,
    order::{self, Locator, Rank, SpriteOrder},
    solids::SolidPhases,
};
use crate::plugin::{
    diagnostics::{Counts, GpuSortDiagnostics},
    draw::{
        proxies,
        sequence::{Entry, Sequence},
    },
    engine::Engine,
    errors::Problems,
    keyed_id::KeyedId,
    lanes::{
        bindings::status,
        cuts::Cutter,
        lane::Source,
        particles::PieceAssets,
        reach::{Ball, Reaches},
    },
    orders::ViewOrders,
    paint::proxy_entity,
    sources::{
        cameras::View,
        particles::{Emitter, Particles},
    },
    status::Unready,
};

/// What the lanes of all 2D views are made from.
#[derive(SystemParam)]
pub(super) struct Means<'w, 's> {
    engine: Option<ResMut<'w, Engine>>,
    particles: Res<'w, Particles>,
    emitters: Query<'w, 's, &'static Emitter>,
    assets: PieceAssets<'w>,
    pipelines: ResMut<'w, Pipelines>,
    mesh_pipeline: Res<'w, Mesh2dPipeline>,
    view_keys: Res<'w, ViewKeyCache>,
    counts: ResMut<'w, Counts>,
    problems: ResMut<'w, Problems>,
}

impl Means<'_, '_> {
    /// If all is ready to draw particles. It compiles for the hidden too.
    fn pipeline(&mut self, view: &View, camera: &ExtractedView) -> Option<CachedRenderPipelineId> {
        let kinds = self.particles.roster.kinds.iter().filter(|(kind, _)| kind.texture().is_some());
        kinds.clone().next()?;
        let key = *self.view_keys.get(&camera.retained_view_entity.main_entity)?;
        let pipelines = self.pipelines.get(key, &self.mesh_pipeline, &self.assets.cache);
        let pipeline = pipelines[usize::from(view.has_layers())];
        let status =
            Source::Whole.require(self.engine.as_mut()?).and(status(pipeline, &self.assets.cache));
        if let Err(Unready::Failed(error)) = &status {
            kinds
                .flat_map(|(_, sources)| sources)
                .for_each(|&it| self.problems.report(it, "Camera2d", error.clone()));
        }
        self.counts.is_compiling |= status == Err(Unready::Compiling);
        status.ok().map(|()| pipeline)
    }

    /// `None` unless the view sees some particles.
    fn reaches(&self, view: &View, orders: &ViewOrders) -> Option<Reaches> {
        orders.particles.order.ready()?;
        let (placements, mut reaches) = (&orders.particles.placements, None::<Reaches>);
        for (admitted, _) in
            self.particles.roster.emitters.iter().zip(placements.are_seen()).filter(|(_, it)| *it)
        {
            let reaches = reaches.get_or_insert_default();
            if reaches.are_everywhere() {
                break;
            }
            reaches.add_emitter(
                self.emitters.get(admitted.follower).expect("a follower"),
                view,
                &placements.layers,
            );
        }
        reaches
    }
}

pub(super) fn plan(
    mut views: Query<(Entity, &View, &ViewOrders, &SpriteOrder, &mut FlatLane)>,
    (cameras, mut phases): (Query<&ExtractedView>, ResMut<ViewSortedRenderPhases<Transparent2d>>),
    (mut opaque, mut masked): (SolidPhases<Opaque2d>, SolidPhases<AlphaMask2d>),
    marks: Res<Marks2d>,
    draw_functions: Res<DrawFunctions<Transparent2d>>,
    mut means: Means,
) {
    let draw_particles = draw_functions.read().id::<DrawParticles>();
    for (follower, view, orders, SpriteOrder(ranks), lane) in &mut views {
        let lane = lane.into_inner();
        let camera = cameras.get(view.camera).ok();
        let phase = camera.and_then(|it| phases.get_mut(&it.retained_view_entity));
        let (Some(flat), Some(camera), Some(phase)) = (view.flat, camera, phase) else {
            *lane = default();
            continue;
        };
        let locator = Locator { view, marks: &marks, ranks };
        if flat.orders_sprites {
            opaque.take(camera.retained_view_entity, phase, |mesh| locator.z_if_placed(mesh));
            masked.take(camera.retained_view_entity, phase, |mesh| locator.z_if_placed(mesh));
        }
        let items = order::sort(phase, locator);

        let pipeline = flat.draws_particles.then(|| means.pipeline(view, camera)).flatten();
        let (Some(pipeline), Some(reaches), Some(engine)) =
            (pipeline, means.reaches(view, orders), &means.engine)
        else {
            *lane = default();
            continue;
        };
        merge(&mut lane.sequence, (phase, &items), (orders, reaches), locator);
        proxies::insert(phase, &lane.sequence, |number| proxy(follower, number, draw_particles));
        let draws = lane.prepare(engine, pipeline, (orders, &means.particles), &means.assets);
        means.counts.add(GpuSortDiagnostics::DRAWS, draws);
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
