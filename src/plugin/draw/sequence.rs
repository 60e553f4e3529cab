//! Merges everything transparent in a view into one back-to-front sequence.

use std::ops::Range;

use bevy::{
    core_pipeline::core_3d::{Transparent3d, TransparentSortingInfo3d},
    pbr::DrawMaterial,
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
    ViewDraw, ViewDraws,
    cutters::{Centers, Cutter, UNMARKED},
    groups::Drawable,
    render::DrawSorted,
    strategy::{Scene, Strategy},
    streams,
};
use crate::{
    GpuSortDiagnostics,
    plugin::{
        buffers::max_elements,
        diagnostics::Counts,
        engine::Engine,
        entities::table::EntityTable,
        keyed_id::KeyedId,
        lists::emptied,
        views::{SortView, SortViews},
    },
};

pub(super) enum Step {
    /// Consecutive listed meshes of one kind.
    Meshes(Drawable, Range<u32>),
    /// What the streams and the particles have between this cutter and the one before.
    Stretch(u32),
}

#[derive(Default)]
pub(super) struct Sequence {
    pub strategy: Strategy,
    pub has_particles: bool,
    pub steps: Vec<Step>,
    /// The steps that each proxy item draws.
    pub proxies: Vec<Range<usize>>,
    pub cutters: Vec<Cutter>,
    /// Bevy's input index of each member that the CPU has ordered.
    pub listed: Vec<u32>,
    /// The members that are in no stream, kept so that the others cost nothing.
    unstreamed_ids: Vec<u32>,
}

impl Sequence {
    /// Whether the GPU orders anything.
    pub fn has_streams(&self) -> bool {
        self.has_particles || !self.strategy.streams.is_empty()
    }

    pub fn parts(&self) -> u32 {
        (self.cutters.len() as u32 + 1) * self.strategy.slices
    }

    fn clear(&mut self) {
        fn clear<T>(list: &mut Vec<T>) {
            emptied(list, list.len());
        }
        clear(&mut self.steps);
        clear(&mut self.proxies);
        clear(&mut self.cutters);
        clear(&mut self.listed);
    }

    /// `None` ends the last stretch.
    fn cut(&mut self, cutter: Option<Cutter>) {
        if self.has_streams() {
            self.steps.push(Step::Stretch(self.cutters.len() as u32));
            self.cutters.extend(cutter);
        }
    }

    fn list(&mut self, drawable: Drawable, input: u32) {
        let instance = self.listed.len() as u32;
        self.listed.push(input);
        let is_open = self.steps.len() > self.closed_steps();
        match self.steps.last_mut() {
            Some(Step::Meshes(same, instances)) if is_open && *same == drawable => {
                instances.end += 1
            }
            _ => self.steps.push(Step::Meshes(drawable, instance..instance + 1)),
        }
    }

    fn closed_steps(&self) -> usize {
        self.proxies.last().map_or(0, |steps| steps.end)
    }

    /// Adds an item to the phase that draws the steps since the last such item.
    fn close(
        &mut self,
        phase: &mut SortedRenderPhase<Transparent3d>,
        draw_function: DrawFunctionId,
        even_if_empty: bool,
    ) {
        let steps = self.closed_steps()..self.steps.len();
        if steps.is_empty() && !even_if_empty {
            return;
        }
        let number = self.proxies.len() as u32;
        self.proxies.push(steps);
        // Bevy's batching leaves an item alone if its main entity is no mesh. The phase hashes only
        // that entity, so each proxy has its own, from the far end of the indices.
        let nobody = Entity::from_raw_u32(Entity::PLACEHOLDER.index_u32() - 1 - number)
            .expect("a valid index");
        phase.add_transient(Transparent3d {
            sorting_info: TransparentSortingInfo3d::AlwaysOnTop,
            distance: 0.0,
            pipeline: CachedRenderPipelineId::INVALID,
            entity: (Entity::PLACEHOLDER, nobody.into()),
            draw_function,
            batch_range: number..number + 1,
            extra_index: PhaseItemExtraIndex::None,
            indexed: false,
        });
    }
}

pub(super) fn plan(
    mut draws: ResMut<ViewDraws>,
    mut phases: ResMut<ViewSortedRenderPhases<Transparent3d>>,
    mut engine: Option<ResMut<Engine>>,
    mut counts: ResMut<Counts>,
    views: Query<&ExtractedView>,
    sort_views: Res<SortViews>,
    draw_functions: Res<DrawFunctions<Transparent3d>>,
    centers: Centers,
) {
    let (draw_material, draw_sorted) =
        (draw_functions.read().id::<DrawMaterial>(), draw_functions.read().id::<DrawSorted>());
    for (entity, draw) in draws.iter_mut() {
        let phase =
            views.get(*entity).ok().and_then(|view| phases.get_mut(&view.retained_view_entity));
        let (Some(view), Some(phase)) = (sort_views.get(entity), phase) else { continue };
        if draw.members.count == 0 && !draw.members.left_some && draw.billboards.is_none() {
            *draw = default();
            continue;
        }
        let can_stream = draw.choose_strategy(
            engine.as_deref_mut(),
            view,
            phase.items.len() as u32,
            centers.table.length,
        );
        draw.merge(view, phase, &centers, draw_material, draw_sorted);
        draw.report(&mut counts, can_stream);
    }
}

impl ViewDraw {
    /// Returns whether the GPU is able to order meshes.
    fn choose_strategy(
        &mut self,
        engine: Option<&mut Engine>,
        view: &SortView,
        bevy_items: u32,
        entities: u32,
    ) -> bool {
        let (mut strategy, mut can_stream) = (Strategy::default(), false);
        self.sequence.has_particles = false;
        if let Some(engine) = engine
            && streams::can_cut(engine)
        {
            self.sequence.has_particles = self.billboards.is_some();
            let scene = Scene {
                groups: &self.groups.all,
                bevy_items,
                has_particles: self.sequence.has_particles,
                depth_slices: view.settings.depth_slices.map(|slices| slices.get().into()),
                entities,
                max_words: max_elements(engine, size_of::<u32>()),
            };
            let wanted = scene.strategy();
            can_stream = wanted.streams.is_empty()
                || self
                    .streams
                    .pick(engine, view, &mut self.members, &self.groups, &wanted, entities)
                    .is_some();
            if can_stream {
                strategy = wanted;
            }
        }
        if self.groups.has_changed || strategy != self.sequence.strategy {
            let is_unstreamed = |kind: u32| {
                self.groups.kinds[kind as usize]
                    .is_some_and(|kind| !strategy.streams.contains(&kind.group))
            };
            let members = if strategy.streams.len() == self.groups.all.len() {
                &[]
            } else {
                self.members.by_id.values()
            };
            self.sequence.unstreamed_ids = (0..)
                .zip(members)
                .filter(|(_, member)| is_unstreamed(member.kind))
                .map(|(id, _)| id)
                .collect();
            if strategy.streams.is_empty() && !self.sequence.strategy.streams.is_empty() {
                self.streams = default();
            }
            self.sequence.strategy = strategy;
        }
        can_stream
    }

    /// The members in no stream that the view sees, in order.
    fn sort_unstreamed(&self, view: &SortView, table: &EntityTable) -> Vec<KeyedId> {
        let (viewpoint, ranges) = (&view.viewpoint, table.ranges(&view.layers));
        let keyed = |&id: &u32| {
            let bounds = table.bounds.get(id);
            let shows = ranges[bounds.audience as usize].shows(&bounds, viewpoint.ruler.origin)
                && viewpoint.sees(bounds.center, bounds.radius);
            shows.then(|| {
                KeyedId::new(viewpoint.ruler.depth_key(bounds.center, table.biases.get(id)), id)
            })
        };
        let mut sorted: Vec<_> = self.sequence.unstreamed_ids.iter().filter_map(keyed).collect();
        KeyedId::sort(&mut sorted);
        sorted
    }

    fn merge(
        &mut self,
        view: &SortView,
        phase: &mut SortedRenderPhase<Transparent3d>,
        centers: &Centers,
        draw_material: DrawFunctionId,
        draw_sorted: DrawFunctionId,
    ) {
        let mut unstreamed = self.sort_unstreamed(view, &centers.table).into_iter().peekable();
        let keyed = |(_, item): (_, Transparent3d)| {
            let cutter = centers.of_item(&item, item.draw_function == draw_material);
            (view.viewpoint.ruler.depth_key(cutter.center, cutter.bias), cutter, item)
        };
        let mut items: Vec<_> = phase.items.drain(..).map(keyed).collect();
        items.sort_by_cached_key(|(key, cutter, item)| (*key, cutter.id, item.entity.1));

        let Self { sequence, members, groups, .. } = self;
        sequence.clear();
        let mut list_up_to = |sequence: &mut Sequence, limit: KeyedId| {
            while let Some(id) = unstreamed.next_if(|&member| member < limit).map(KeyedId::id) {
                let member = members.by_id.get(id);
                sequence.cut(Some(centers.of_marked(id)));
                sequence.list(
                    groups.kinds[member.kind as usize].expect("a drawable kind"),
                    member.input,
                );
            }
        };
        let mut follows_marked = false;
        for (key, cutter, item) in items {
            list_up_to(sequence, KeyedId::new(key, cutter.id));
            sequence.cut(Some(cutter));
            // Bevy draws the instances of a batch in any order, so a marked mesh must join none.
            let is_marked = cutter.id != UNMARKED;
            sequence.close(phase, draw_sorted, is_marked || follows_marked);
            phase.add_retained(item);
            follows_marked = is_marked;
        }
        list_up_to(sequence, KeyedId::new(u32::MAX, u32::MAX));
        sequence.cut(None);
        sequence.close(phase, draw_sorted, false);
    }

    fn report(&self, counts: &mut Counts, can_stream: bool) {
        let sequence = &self.sequence;
        let streams = &sequence.strategy.streams;
        counts.add(GpuSortDiagnostics::MESHES_ON_GPU, self.streamed_members());
        let why_on_cpu = match (sequence.has_particles, can_stream) {
            (_, false) => GpuSortDiagnostics::MESHES_WITHOUT_GPU,
            (true, _) => GpuSortDiagnostics::MESHES_AMONG_PARTICLES,
            (false, _) => GpuSortDiagnostics::MESHES_IN_MIXED_GROUPS,
        };
        counts.add(why_on_cpu, sequence.unstreamed_ids.len() as u32);
        let per_stretch =
            sequence.strategy.slices * (streams.len() as u32 + u32::from(sequence.has_particles));
        let draws = sequence
            .steps
            .iter()
            .map(|step| if matches!(step, Step::Stretch(_)) { per_stretch } else { 1 });
        counts.add(GpuSortDiagnostics::DRAWS, draws.sum());
    }
}
