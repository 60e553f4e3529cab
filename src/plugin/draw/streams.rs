//! Turns a view's GPU orders into indirect draws.

use bevy::{diagnostic::FrameCount, prelude::*, render::render_resource::Buffer};
use bytemuck::{Pod, Zeroable};
use encase::ShaderType;
use wgpu::BufferBinding;

use super::{
    ViewDraw, ViewDraws,
    groups::{Drawable, Geometry, Groups},
    members::Members,
    strategy::{Strategy, WORDS_PER_COMMAND},
};
use crate::{
    gpu::buffers::WORD,
    plugin::{
        buffers::{GpuArray, Mirror},
        engine::{Engine, KernelName, SHAPE},
        entities::table::EntityTable,
        order::{GpuOrder, KeyKernel, Keys},
        views::{SortView, SortViews},
    },
};

const CUTS: KernelName = KernelName::new("kernels/draw/cuts.wgsl");
const DRAWS: KernelName = KernelName::new("kernels/draw/draws.wgsl");
const COMMANDS: KernelName = KernelName::new("kernels/draw/commands.wgsl");

/// The size of `Draw` in `types.wgsl`, and where its count is.
pub(super) const DRAW_SIZE: u64 = 8 * WORD;
pub(super) const DRAW_COUNT_OFFSET: u64 = 5 * WORD;

/// `Params` in `types.wgsl`.
#[derive(ShaderType)]
struct Params {
    cutters: u32,
    slices: u32,
    streams: u32,
    listed: u32,
    frame: u32,
}

/// `Kind` in `types.wgsl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct GpuKind {
    geometry: Geometry,
    stream: u32,
}

/// `Stream` in `draws.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stream {
    geometry: Geometry,
    pub words_per_part: u32,
    pub commands: u32,
}

#[derive(Default)]
pub(super) struct GpuStreams {
    pub streams: Vec<Stream>,
    /// This frame's `draws` and `commands`, as Bevy's render pass takes them.
    pub indirect: Option<[Buffer; 2]>,
    /// Keys are streams, and ids are ranks among the view's sorted entities.
    order: Option<GpuOrder>,
    /// If a stream has several meshes. Keys are kinds, and ids are the elements that start a run of one mesh.
    runs: Option<GpuOrder>,
    /// The strategy that `kinds` is for.
    kinds_for: Option<Strategy>,
    kinds: Mirror,
    params: Mirror,
    cutters: Mirror,
    stream_table: Mirror,
    cuts: GpuArray,
    draws: GpuArray,
    commands: GpuArray,
}

/// Whether the kernels that every stream needs have compiled.
pub(super) fn can_cut(engine: &mut Engine) -> bool {
    [CUTS, DRAWS].into_iter().all(|name| engine.kernel(name).is_some())
}

impl GpuStreams {
    /// Queues the picking of the streams' elements out of the view's sorted entities, if the GPU can.
    pub fn pick(
        &mut self,
        engine: &mut Engine,
        view: &SortView,
        members: &mut Members,
        groups: &Groups,
        strategy: &Strategy,
        entities: u32,
    ) -> Option<()> {
        let kinds_for = self.kinds_for.take();
        let sorted = view.entities.get().filter(|_| {
            engine.device.features().contains(wgpu::Features::INDIRECT_FIRST_INSTANCE)
        })?;

        if groups.has_changed || kinds_for.as_ref() != Some(strategy) {
            let mut stream_of = vec![0; groups.all.len()];
            (1..).zip(&strategy.streams).for_each(|(stream, &group)| stream_of[group] = stream);
            let on_gpu = |kind: &Option<Drawable>| {
                kind.map_or(default(), |kind| GpuKind {
                    geometry: kind.geometry,
                    stream: stream_of[kind.group],
                })
            };
            let kinds: Vec<_> = groups.kinds.iter().map(on_gpu).collect();
            self.kinds.set_bytes(engine, bytemuck::cast_slice(&kinds));
        }
        self.kinds_for = Some(strategy.clone());
        let mut buffers = vec![
            ("entity_ids", sorted.ids.binding()),
            ("entity_args", sorted.args_binding()),
            ("members", members.by_id.upload(engine, entities)),
            ("kinds", self.kinds.binding()),
        ];
        let kernel = |keys, buffers| KeyKernel { keys, buffers, length: entities, presorted: None };
        let order = self.order.get_or_insert_with(|| GpuOrder::new(engine));
        if strategy.streams.len() == 1 {
            order.queue_unsorted(engine, kernel(Keys::Streams, buffers.clone()))?;
        } else {
            order.queue(engine, kernel(Keys::Streams, buffers.clone()))?;
        }

        if !strategy.streams.iter().any(|&group| groups.all[group].is_mixed) {
            self.runs = None;
            return Some(());
        }
        engine.kernel(COMMANDS)?;
        buffers
            .extend([("stream_ranks", order.ids.binding()), ("stream_args", order.args_binding())]);
        let runs = self.runs.get_or_insert_with(|| GpuOrder::new(engine));
        runs.queue_unsorted(engine, kernel(Keys::Runs, buffers))
    }
}

impl ViewDraw {
    /// The buffers that several kernels read. Zeros stand in for those that this frame has no use for.
    pub fn shared_buffers<'a>(
        &'a self,
        view: &'a SortView,
        zeros: &'a wgpu::Buffer,
    ) -> Vec<(&'static str, BufferBinding<'a>)> {
        let has_meshes = !self.sequence.strategy.streams.is_empty();
        let or_zeros = |binding: Option<BufferBinding<'a>>| {
            binding.unwrap_or(zeros.as_entire_buffer_binding())
        };
        let mut buffers = vec![
            ("params", self.streams.params.binding()),
            ("members", or_zeros(has_meshes.then(|| self.members.by_id.binding()))),
            ("kinds", or_zeros(has_meshes.then(|| self.streams.kinds.binding()))),
        ];
        for ([keys, ids, args], order) in [
            (
                ["entity_keys", "entity_ids", "entity_args"],
                view.entities.get().filter(|_| has_meshes),
            ),
            (
                ["stream_keys", "stream_ranks", "stream_args"],
                self.streams.order.as_ref().filter(|_| has_meshes),
            ),
            (
                ["particle_keys", "particle_ids", "particle_args"],
                view.particles.get().filter(|_| self.sequence.has_particles),
            ),
            (
                ["run_kinds", "run_starts", "run_args"],
                self.streams.runs.as_ref().filter(|_| has_meshes),
            ),
        ] {
            buffers.extend([
                (keys, or_zeros(order.map(|order| order.keys.binding()))),
                (ids, or_zeros(order.map(|order| order.ids.binding()))),
                (args, or_zeros(order.map(GpuOrder::args_binding))),
            ]);
        }
        buffers
    }

    pub fn streamed_members(&self) -> u32 {
        self.sequence.strategy.streams.iter().map(|&group| self.groups.all[group].members).sum()
    }

    /// Returns how many words of commands they need.
    fn lay_out_streams(&mut self, entities: u32) -> u32 {
        let (strategy, parts) = (&self.sequence.strategy, self.sequence.parts());
        let mut words = 0;
        let stream = |&group: &usize| {
            let group = &self.groups.all[group];
            let words_per_part = strategy.commands_per_part(group, entities) * WORDS_PER_COMMAND;
            words += parts * words_per_part;
            Stream {
                geometry: group.geometry,
                words_per_part,
                commands: words - parts * words_per_part,
            }
        };
        self.streams.streams = strategy.streams.iter().map(stream).collect();
        words
    }

    fn queue_draws(&mut self, engine: &mut Engine, view: &SortView, entities: u32) -> Option<()> {
        let command_words = self.lay_out_streams(entities);
        let (gpu, sequence) = (&mut self.streams, &self.sequence);
        let draws = (gpu.streams.len() as u32 + 1) * sequence.parts();
        gpu.cutters.set_bytes(engine, bytemuck::cast_slice(&sequence.cutters));
        gpu.stream_table.set_bytes(engine, bytemuck::cast_slice(&gpu.streams));
        gpu.cuts.fit(engine, sequence.cutters.len() as u32 + 2, size_of::<UVec2>());
        gpu.draws.fit(engine, draws, DRAW_SIZE as usize);
        gpu.commands.fit(engine, command_words, WORD as usize);
        gpu.indirect = Some([&gpu.draws, &gpu.commands].map(|array| array.buffer().clone().into()));

        let (gpu, zeros) = (&self.streams, engine.zeros.clone());
        let mut buffers = self.shared_buffers(view, &zeros);
        buffers.extend([
            ("view", view.uniform.binding()),
            ("cutters", gpu.cutters.binding()),
            ("streams", gpu.stream_table.binding()),
            ("cuts", gpu.cuts.binding()),
            ("draws", gpu.draws.binding()),
            ("commands", gpu.commands.binding()),
        ]);
        let commands = if command_words > 0 { self.streamed_members().max(draws) } else { 0 };
        for (name, threads) in [(CUTS, 1), (DRAWS, draws), (COMMANDS, commands)] {
            if threads > 0 {
                let kernel = engine.kernel(name)?;
                engine.dispatch(&kernel, &buffers, threads.div_ceil(SHAPE.threads));
            }
        }
        Some(())
    }
}

pub(super) fn queue(
    mut draws: ResMut<ViewDraws>,
    mut engine: If<ResMut<Engine>>,
    views: Res<SortViews>,
    table: Res<EntityTable>,
    frame: Res<FrameCount>,
) {
    for (entity, draw) in draws.iter_mut().filter(|(_, draw)| !draw.sequence.steps.is_empty()) {
        let sequence = &draw.sequence;
        let params = Params {
            cutters: sequence.cutters.len() as u32,
            slices: sequence.strategy.slices,
            streams: sequence.strategy.streams.len() as u32,
            listed: sequence.listed.len() as u32,
            // Only mesh records need it, and it would otherwise be uploaded every frame.
            frame: if draw.members.count > 0 { frame.0 } else { 0 },
        };
        draw.streams.params.set(&engine, &params);
        if sequence.strategy.streams.is_empty() {
            // The kinds may change unseen from here on.
            draw.streams.kinds_for = None;
        }
        if sequence.has_streams() {
            draw.queue_draws(&mut engine, &views[entity], table.length)
                .expect("kernels that have compiled");
        }
    }
}
