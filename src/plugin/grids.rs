//! Hash grids on the GPU, over particles or entities.

use std::mem::offset_of;

use bevy::{
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{
        Extract, GpuResourceAppExt, Render,
        render_asset::RenderAssets,
        render_resource::BindGroupLayoutDescriptor,
        renderer::{RenderContext, RenderGraph},
        storage::GpuShaderBuffer,
    },
};

use super::{
    GpuSortSystems, Prepare,
    activity::Feature,
    buffers::Mirror,
    engine::Engine,
    entities::table::{Bounds, EntityTable},
    problems::Problems,
};
use crate::{
    CellSize, GridAxes, ParticleSource, SortError,
    gpu::{Grid, GridBuffers, GridSpec},
};

/// Builds a hash grid on the GPU each frame, for [`SpatialGrids`].
///
/// Beside a [`ParticleSource`] it holds that emitter's live particles, in the space of their buffer,
/// and a neighbour's index is its index in the emitter's range. On any other entity it holds the
/// translations of all entities with a [`SortId`](crate::SortId), and a neighbour's index is that id.
#[derive(Component, Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Component, Clone)]
pub struct SpatialGrid {
    /// The side of a cell.
    pub cell_size: CellSize,
    /// Whether the grid is 3D or 2D.
    pub axes: GridAxes,
    /// Whether to copy whole particles into cell order, for [`Grid::gathered`].
    pub gathers: bool,
}

impl SpatialGrid {
    /// A 3D grid.
    pub fn new(cell_size: CellSize) -> Self {
        Self { cell_size, axes: GridAxes::Xyz, gathers: false }
    }
}

/// The grids of all [`SpatialGrid`]s, in the render world.
///
/// They are built just before [`GpuSortSystems::Simulate`]. For substeps, call [`Grid::record`] again
/// in your own pass.
#[derive(Resource, Default)]
pub struct SpatialGrids {
    grids: EntityHashMap<Entry>,
    /// A count, then the ids in use.
    entity_ids: Mirror,
    listed_entities: Option<usize>,
}

struct Entry {
    grid: SpatialGrid,
    source: Option<ParticleSource>,
    prepared: Option<(Inputs, Result<Grid, SortError>)>,
}

/// Everything that a prepared grid depends on.
#[derive(PartialEq)]
struct Inputs {
    spec: GridSpec,
    elements: wgpu::Buffer,
    alive: Option<(wgpu::Buffer, u32)>,
    count: Option<(wgpu::Buffer, u32)>,
}

impl SpatialGrids {
    /// The grid of an entity of the main world. It is `None` until its buffers have loaded and its
    /// kernels have compiled, and [`SortedIndices::error`](crate::SortedIndices::error) has any other reason.
    pub fn get(&self, entity: Entity) -> Option<&Grid> {
        self.grids.get(&entity)?.prepared.as_ref()?.1.as_ref().ok()
    }

    /// The layout of [`Grid::bind_group`], for a pipeline's descriptor.
    pub fn bind_group_layout() -> BindGroupLayoutDescriptor {
        BindGroupLayoutDescriptor::new("grid", &Grid::LAYOUT)
    }
}

pub(super) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<SpatialGrids>()
        .add_systems(ExtractSchedule, extract_grids.in_set(Feature::Grids))
        .add_systems(Render, prepare_grids.in_set(Prepare::Gameplay).in_set(Feature::Grids))
        .add_systems(
            RenderGraph,
            build_grids.run_if(Feature::Grids.is_in_use()).in_set(GpuSortSystems::BuildGrids),
        );
}

fn extract_grids(
    mut grids: If<ResMut<SpatialGrids>>,
    requests: Extract<Query<(Entity, &SpatialGrid, Option<&ParticleSource>)>>,
) {
    let mut previous = std::mem::take(&mut grids.grids);
    for (entity, &grid, source) in &requests {
        let prepared = previous.remove(&entity).and_then(|entry| entry.prepared);
        grids.grids.insert(entity, Entry { grid, source: source.cloned(), prepared });
    }
}

fn prepare_grids(
    mut engine: If<ResMut<Engine>>,
    grids: ResMut<SpatialGrids>,
    mut problems: ResMut<Problems>,
    table: Res<EntityTable>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
) {
    let SpatialGrids { grids, entity_ids, listed_entities } = grids.into_inner();
    let entities_fit = table.check_limit(&engine);
    if entities_fit.is_err() || grids.values().all(|entry| entry.source.is_some()) {
        (*entity_ids, *listed_entities) = default();
    } else if listed_entities.replace(table.ids.len()) != Some(table.ids.len())
        || !table.released.is_empty()
    {
        let mut words: Vec<_> =
            [table.ids.len() as u32].into_iter().chain(table.ids.values().copied()).collect();
        words[1..].sort_unstable();
        entity_ids.set_bytes(&engine, bytemuck::cast_slice(&words));
    }

    for (&entity, entry) in grids {
        let inputs = match (&entry.source, &entities_fit) {
            (Some(source), _) => particle_inputs(entry.grid, source, &buffers),
            (None, Ok(())) => Some(entity_inputs(entry.grid, &table, entity_ids)),
            (None, Err(error)) => {
                problems.report(entity, "SpatialGrid", error.clone());
                None
            }
        };
        if entry.prepared.as_ref().map(|(with, _)| with) != inputs.as_ref() {
            entry.prepared = inputs
                .and_then(|inputs| inputs.prepare(&mut engine).map(|outcome| (inputs, outcome)));
        }
        if let Some((_, Err(error))) = &entry.prepared {
            problems.report(entity, "SpatialGrid", error.clone());
        }
    }
}

fn spec(
    SpatialGrid { cell_size, axes, gathers }: SpatialGrid,
    range: std::ops::Range<u32>,
    stride: usize,
    position: usize,
) -> GridSpec {
    let [stride, position] = [stride, position].map(|bytes| bytes.try_into().unwrap_or(u32::MAX));
    GridSpec { cell_size, axes, range, stride, position, gathers }
}

fn particle_inputs(
    grid: SpatialGrid,
    source: &ParticleSource,
    buffers: &RenderAssets<GpuShaderBuffer>,
) -> Option<Inputs> {
    let (elements, [alive, count]) = source.buffers(buffers)?;
    let owned =
        |input: Option<(&wgpu::Buffer, u32)>| input.map(|(buffer, word)| (buffer.clone(), word));
    let spec = spec(grid, source.range_in(elements), source.stride, source.position);
    Some(Inputs { spec, elements: elements.clone(), alive: owned(alive), count: owned(count) })
}

fn entity_inputs(grid: SpatialGrid, table: &EntityTable, ids: &Mirror) -> Inputs {
    let (bounds, ids) = (table.bounds.binding().buffer, ids.binding().buffer);
    let range = 0..(bounds.size() / size_of::<Bounds>() as u64) as u32;
    let spec = spec(
        SpatialGrid { gathers: false, ..grid },
        range,
        size_of::<Bounds>(),
        offset_of!(Bounds, translation),
    );
    Inputs {
        spec,
        elements: bounds.clone(),
        alive: Some((ids.clone(), 1)),
        count: Some((ids.clone(), 0)),
    }
}

impl Inputs {
    /// `None` while a kernel is compiling.
    fn prepare(&self, engine: &mut Engine) -> Option<Result<Grid, SortError>> {
        let [alive, count] = [&self.alive, &self.count]
            .map(|input| input.as_ref().map(|(buffer, word)| (buffer, *word)));
        let buffers = GridBuffers { elements: &self.elements, alive, count };
        let (plan, bindings) = match engine.sorter.plan_grid(&self.spec, buffers) {
            Ok(planned) => planned,
            Err(error) => return Some(Err(error)),
        };
        engine.compile_all(&plan)?;
        Some(engine.sorter.instantiate_grid(&self.spec, buffers, &plan, bindings))
    }
}

fn build_grids(grids: Res<SpatialGrids>, mut context: RenderContext) {
    let mut ready = grids.grids.keys().filter_map(|&entity| grids.get(entity)).peekable();
    if ready.peek().is_some() {
        let mut pass = context.command_encoder().begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some("gpu_sort grids"),
            ..default()
        });
        ready.for_each(|grid| grid.record(&mut pass));
    }
}
