//! Hash grids on the GPU, over particles or entities.

use std::{mem::offset_of, sync::Arc};

use bevy::{
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{
        GpuResourceAppExt, MainWorld,
        render_asset::RenderAssets,
        render_resource::BindGroupLayoutDescriptor,
        renderer::{RenderContext, RenderGraph},
        storage::GpuShaderBuffer,
    },
};

use super::{
    engine::{Engine, Mirror, Path},
    errors::{Problems, need_plugin},
    followers::{Follower, Followers, in_use},
    schedule::{GpuSortSystems, IntoStep, Step},
    sources::{
        bounds::Bounds,
        marks::{DepthSorted, Marks},
        particles::ParticleSource,
        roll::{Roll, Rolls},
        table::EntityTable,
    },
    status::{Prepared, Status, Unready},
};
use crate::{
    CellSize, GridAxes,
    gpu::{Grid, GridBuffers, GridSpec, Sorter, buffers::Bindings, plan::Plan},
};

/// Builds a hash grid on the GPU each frame, for [`SpatialGrids`].
///
/// Beside a [`ParticleSource`] it holds that emitter's live particles, in the space of their buffer,
/// and a neighbour's index is its index in the emitter's range. On any other entity it holds the
/// translations of all [`DepthSorted`] entities, and with `all_blended_meshes` of all meshes. A
/// neighbour's index is then its [`SortId`](crate::SortId).
#[derive(Component, Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Component, Clone)]
#[type_path = "bevy_gpu_sort::plugin::grids"]
#[component(on_add = need_plugin)]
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
pub struct SpatialGrids(EntityHashMap<Arc<Grid>>);

#[derive(Component)]
#[require(GpuGrid)]
struct Request {
    grid: SpatialGrid,
    points: Points,
}

enum Points {
    Particles(ParticleSource),
    Entities(Arc<Roll>),
}

#[derive(Component, Default)]
struct GpuGrid {
    tuned: Prepared<Inputs, Arc<Grid>>,
    stand_in: Prepared<Inputs, Arc<Grid>>,
    has_been_ready: bool,
    /// A count, then the ids on `listed`.
    ids: Mirror,
    listed: Option<Arc<Roll>>,
}

/// Everything that a prepared grid depends on.
#[derive(Clone, PartialEq)]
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
        self.0.get(&entity).map(Arc::as_ref)
    }

    /// The layout of [`Grid::bind_group`], for a pipeline's descriptor.
    pub fn bind_group_layout() -> BindGroupLayoutDescriptor {
        BindGroupLayoutDescriptor::new("grid", &Grid::LAYOUT)
    }
}

pub(super) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<SpatialGrids>()
        .add_systems(RenderGraph, build.run_if(has_grids).in_set(GpuSortSystems::BuildGrids));
}

fn has_grids(grids: Res<SpatialGrids>) -> bool {
    !grids.0.is_empty()
}

pub(super) fn extract() -> impl Step {
    extract_requests.when(in_use::<SpatialGrid, Request>)
}

pub(super) fn prepare() -> impl Step {
    prepare_grids.when(any_with_component::<Request>.or_else(has_grids))
}

fn extract_requests(
    mut followers: Followers<Request>,
    mut world: ResMut<MainWorld>,
    mut grids: Local<Option<QueryState<(Entity, &SpatialGrid, Option<&ParticleSource>)>>>,
    mut rolls: Local<Rolls>,
) {
    let grids = grids.get_or_insert_with(|| world.query());
    let grids = Vec::from_iter(
        grids.iter(&world).map(|(entity, &grid, source)| (entity, grid, source.cloned())),
    );
    let mut entities = || {
        let mark = (!world.resource::<Marks>().all_meshes)
            .then(|| world.register_component::<DepthSorted>());
        Points::Entities(rolls.keeper(&mut world, mark.as_slice()).roll(&world))
    };
    followers.follow(grids.into_iter().map(|(entity, grid, source)| {
        (entity, Request { grid, points: source.map_or_else(&mut entities, Points::Particles) })
    }));
    rolls.sweep();
}

fn prepare_grids(
    mut engine: If<ResMut<Engine>>,
    mut grids: Query<(&Follower, &Request, &mut GpuGrid)>,
    mut published: ResMut<SpatialGrids>,
    mut problems: ResMut<Problems>,
    table: Res<EntityTable>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
) {
    published.0.clear();
    for (&Follower(entity), request, mut gpu) in &mut grids {
        let inputs = match &request.points {
            Points::Particles(source) => particle_inputs(request.grid, source, &buffers),
            Points::Entities(roll) => gpu.entity_inputs(&engine, request.grid, roll, &table),
        };
        if let Ok(grid) = problems.note(entity, "SpatialGrid", gpu.prepare(&mut engine, inputs)) {
            published.0.insert(entity, grid);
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
) -> Status<Inputs> {
    let (elements, [alive, count]) = source.buffers(buffers)?;
    let owned =
        |input: Option<(&wgpu::Buffer, u32)>| input.map(|(buffer, word)| (buffer.clone(), word));
    let spec = spec(grid, source.range_in(elements), source.stride, source.position);
    Ok(Inputs { spec, elements: elements.clone(), alive: owned(alive), count: owned(count) })
}

impl GpuGrid {
    /// A grid that has been ready once stays ready as it grows.
    fn prepare(&mut self, engine: &mut Engine, inputs: Status<Inputs>) -> Status<Arc<Grid>> {
        let tuned = self.tuned.update(inputs.clone(), |inputs| {
            // The stand-in must have compiled by the time that it is needed.
            inputs.checked(engine, Path::StandIn)?;
            inputs.prepare(engine, Path::Tuned)
        });
        if self.has_been_ready && matches!(tuned, Err(Unready::Compiling)) {
            return self.stand_in.update(inputs, |it| it.prepare(engine, Path::StandIn)).cloned();
        }
        self.has_been_ready |= tuned.is_ok();
        self.stand_in = default();
        tuned.cloned()
    }

    fn entity_inputs(
        &mut self,
        engine: &Engine,
        grid: SpatialGrid,
        roll: &Arc<Roll>,
        table: &EntityTable,
    ) -> Status<Inputs> {
        table.check_limit(engine)?;
        if !self.listed.replace(roll.clone()).is_some_and(|listed| Arc::ptr_eq(&listed, roll)) {
            let mut words = Vec::from_iter([0].into_iter().chain(roll.ids()));
            words[0] = words.len() as u32 - 1;
            self.ids.set_bytes(engine, bytemuck::cast_slice(&words));
        }
        let bounds = if table.length == 0 { &engine.zeros } else { table.bounds.binding().buffer };
        let range = 0..(bounds.size() / size_of::<Bounds>() as u64) as u32;
        let grid = SpatialGrid { gathers: false, ..grid };
        let spec = spec(grid, range, size_of::<Bounds>(), offset_of!(Bounds, translation));
        let ids = |word| Some((self.ids.binding().buffer.clone(), word));
        Ok(Inputs { spec, elements: bounds.clone(), alive: ids(1), count: ids(0) })
    }
}

impl Inputs {
    fn buffers(&self) -> GridBuffers<'_> {
        let [alive, count] = [&self.alive, &self.count]
            .map(|input| input.as_ref().map(|(buffer, word)| (buffer, *word)));
        GridBuffers { elements: &self.elements, alive, count }
    }

    fn checked(&self, engine: &mut Engine, path: Path) -> Status<(Sorter, Plan, Bindings<'_>)> {
        path.checked(engine, |sorter, tuning| sorter.plan_grid(&self.spec, self.buffers(), tuning))
    }

    fn prepare(&self, engine: &mut Engine, path: Path) -> Status<Arc<Grid>> {
        let (sorter, plan, bindings) = self.checked(engine, path)?;
        Ok(Arc::new(sorter.instantiate_grid(&self.spec, self.buffers(), &plan, bindings)?))
    }
}

fn build(grids: Res<SpatialGrids>, mut context: RenderContext) {
    let descriptor = wgpu::ComputePassDescriptor { label: Some("gpu_sort grids"), ..default() };
    let mut pass = context.command_encoder().begin_compute_pass(&descriptor);
    grids.0.values().for_each(|grid| grid.record(&mut pass));
}
