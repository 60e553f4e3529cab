//! The indirect draws of lanes, one for each part.

use std::mem::offset_of;

use bevy::render::{render_phase::TrackedRenderPass, render_resource::Buffer};
use encase::ShaderType;

use super::cuts::CUTS;
use crate::{
    gpu::buffers::WORD,
    plugin::{
        engine::{Buffers, Engine, GpuArray, KernelName, Mirror, Recording},
        paint::{Geometry, Paint, Painter},
        status::Status,
    },
};

pub(crate) const WORDS_PER_COMMAND: u32 = 5;

/// `Draw` in `types.wgsl`, which only the GPU writes.
#[derive(bytemuck::Zeroable)]
#[repr(C)]
struct Draw {
    args: [u32; 5],
    command_count: u32,
    start: u32,
    commands: u32,
}

/// How a range of a lane becomes a draw.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// An element is an instance of the lane's geometry.
    Instances,
    /// The same, but elements have several geometries. Each *run* of one is a command of a multi-draw.
    Runs { commands_per_part: u32 },
    /// An element is as many vertices as the geometry has, which every device can draw from any start.
    Vertices,
    /// As `Instances`, but counted from 0 in each draw. A second vertex buffer has the first element.
    Copies,
    /// An element is any number of triangles in the lane's own indices.
    Mixed,
}

impl Shape {
    /// As in `draws.wgsl`.
    fn code(self) -> u32 {
        match self {
            Self::Instances | Self::Runs { .. } => 0,
            Self::Vertices => 1,
            Self::Copies => 2,
            Self::Mixed => 3,
        }
    }
}

pub(crate) struct Lane {
    pub geometry: Geometry,
    pub shape: Shape,
    /// `None` while something is not ready. Nothing is then drawn, as Bevy skips an item.
    pub paint: Option<Paint>,
}

/// How to draw one kind of mesh.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Drawable {
    pub group: usize,
    pub geometry: Geometry,
}

/// `Lane` in `types.wgsl`.
#[derive(ShaderType)]
pub(super) struct GpuLane {
    geometry: Geometry,
    shape: u32,
    words_per_part: u32,
    commands: u32,
}

/// `Lanes` in `types.wgsl`.
#[derive(Default, ShaderType)]
pub(super) struct Table {
    parts: u32,
    count: u32,
    first_instance: u32,
    entities: u32,
    #[shader(size(runtime))]
    all: Vec<GpuLane>,
}

/// How lanes find their elements.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// The one lane is a whole order.
    Whole,
    /// Each lane is picked out of the view's entities, by an order that has lanes, counted from 1, for
    /// keys, and ranks for ids.
    Entities,
    /// The same for pieces, whose parts have been divided into rounds.
    Rounds,
}

impl Source {
    /// What kernels call the keys, ids and count of the order that picks the lanes.
    pub const PICKED: [&str; 3] = ["picked_lanes", "picked_ranks", "picked_args"];

    fn kernel(self) -> KernelName {
        KernelName::new("kernels/draw/draws.wgsl")
            .flag("PICKED", !matches!(self, Self::Whole))
            .flag("ROUNDS", matches!(self, Self::Rounds))
    }

    pub fn require(self, engine: &mut Engine) -> Status {
        engine.require_all([CUTS, self.kernel()])
    }
}

/// The lanes that draw one order.
#[derive(Default)]
pub(crate) struct Lanes {
    pub all: Vec<Lane>,
    /// How many times the lanes take turns within a part.
    rounds: u32,
    table: Table,
    gpu_table: Mirror,
    draws: GpuArray,
    commands: GpuArray,
    /// The last two, as Bevy's render pass takes them.
    indirect: Option<[Buffer; 2]>,
}

impl Lanes {
    /// Instances of the elements are numbered from `first_instance`. The first `entities` ids of
    /// their order are those of entities.
    pub fn prepare(
        &mut self,
        engine: &Engine,
        parts: u32,
        rounds: u32,
        first_instance: u32,
        entities: u32,
    ) {
        if self.all.is_empty() {
            *self = Self::default();
            return;
        }
        let (mut words, parts) = (0, parts * rounds);
        self.rounds = rounds;
        let on_gpu = |&Lane { geometry, shape, .. }: &Lane| {
            let words_per_part = match shape {
                Shape::Runs { commands_per_part } => commands_per_part * WORDS_PER_COMMAND,
                _ => 0,
            };
            let commands = words;
            words += parts * words_per_part;
            GpuLane { geometry, shape: shape.code(), words_per_part, commands }
        };
        let all = self.all.iter().map(on_gpu).collect();
        self.table = Table { parts, count: self.all.len() as u32, first_instance, entities, all };
        self.gpu_table.set(engine, &self.table);
        self.draws.fit(engine, self.draw_count(), size_of::<Draw>());
        self.commands.fit(engine, words, WORD as usize);
        self.indirect =
            Some([&self.draws, &self.commands].map(|array| array.buffer().clone().into()));
    }

    pub fn draw_count(&self) -> u32 {
        self.table.count * self.table.parts
    }

    pub(super) fn buffers(&self) -> Buffers<'_> {
        vec![
            ("lanes", self.gpu_table.binding()),
            ("draws", self.draws.binding()),
            ("commands", self.commands.binding()),
        ]
    }

    /// `buffers` gives what the source reads.
    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        source: Source,
        buffers: impl FnOnce() -> Buffers<'a>,
    ) {
        if !self.all.is_empty() {
            let unless_mixed = vec![("offsets", recording.engine.zeros.as_entire_buffer_binding())];
            let buffers = [self.buffers(), buffers(), unless_mixed].concat();
            recording.dispatch(source.kernel(), &buffers, self.draw_count());
        }
    }

    pub fn draw_part<'w>(
        &'w self,
        pass: &mut TrackedRenderPass<'w>,
        painter: &mut Painter<'w>,
        part: u32,
    ) {
        for round in part * self.rounds..(part + 1) * self.rounds {
            for (index, lane) in self.all.iter().enumerate() {
                if painter.set(pass, &lane.paint) {
                    self.draw(pass, index, round);
                }
            }
        }
    }

    /// Draws the lane at `index` in one round. Rounds count on from part to part.
    fn draw<'w>(&'w self, pass: &mut TrackedRenderPass<'w>, index: usize, round: u32) {
        let [draws, commands] = self.indirect.as_ref().expect("prepared lanes");
        let (lane, on_gpu) = (&self.all[index], &self.table.all[index]);
        let offset = (index as u64 * u64::from(self.table.parts) + u64::from(round))
            * size_of::<Draw>() as u64;
        let first = u64::from(on_gpu.commands + round * on_gpu.words_per_part) * WORD;
        let count = offset + offset_of!(Draw, command_count) as u64;
        if lane.shape == Shape::Copies {
            pass.set_vertex_buffer(1, draws.slice(offset + offset_of!(Draw, start) as u64..));
        }
        match (lane.shape, lane.geometry.base_vertex().is_some()) {
            (Shape::Runs { commands_per_part }, true) => pass.multi_draw_indexed_indirect_count(
                commands,
                first,
                draws,
                count,
                commands_per_part,
            ),
            (Shape::Runs { commands_per_part }, false) => {
                pass.multi_draw_indirect_count(commands, first, draws, count, commands_per_part)
            }
            (_, true) => pass.draw_indexed_indirect(draws, offset),
            (_, false) => pass.draw_indirect(draws, offset),
        }
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase GpuLane { geometry, shape, words_per_part, commands } == "Lane"
            in "kernels/draw/draws.wgsl"
    );
    assert_twins!(
        encase Table { parts, count, first_instance, entities, all } == "Lanes" in "kernels/draw/draws.wgsl"
    );
    assert_twins!(
        pod Draw { args, command_count, start, commands } == "Draw" in "kernels/draw/draws.wgsl"
    );
}
