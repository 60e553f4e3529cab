//! A hash grid over points in a buffer, for neighbour queries from WGSL.

use encase::ShaderType;
use wgpu::{Buffer, BufferUsages, util::DeviceExt};

use super::{
    GridSpec, PreparedSort, Sorter,
    buffers::{
        Bindings, GpuCount, Slot, WORD, check_bindable, create_storage, shader_bytes, storage,
    },
    plan::{Context, Plan},
    tuning::Tuning,
};
use crate::SortError;

/// The buffers that a [`Grid`] reads. Each needs [`BufferUsages::STORAGE`], and they may be the same.
#[derive(Clone, Copy, Debug)]
pub struct GridBuffers<'a> {
    /// The elements.
    pub elements: &'a Buffer,
    /// A list of the indices of the elements to include, each once, and the word at which it starts.
    pub alive: Option<(&'a Buffer, u32)>,
    /// The word that says how many entries of the list count, or without a list how many elements.
    pub count: Option<(&'a Buffer, u32)>,
}

impl<'a> GridBuffers<'a> {
    /// All elements are points.
    pub fn new(elements: &'a Buffer) -> Self {
        Self { elements, alive: None, count: None }
    }
}

/// `Layout` in `points.wgsl`, with its `Cells` spelled out.
#[derive(ShaderType)]
struct Layout {
    #[shader(align(16))]
    axes: [f32; 3],
    per_unit: f32,
    buckets: u32,
    #[shader(align(16))]
    first_unit: u32,
    position_unit: u32,
    alive_word: u32,
    capacity: u32,
}

/// An unbounded hash grid with no cap on the points in a cell. It holds a copy of their positions, so
/// a pass may move points while it queries them.
///
/// ```no_run
/// # fn example(device: &wgpu::Device, pass: &mut wgpu::ComputePass, boids: &wgpu::Buffer) -> Result<(), bevy_gpu_sort::SortError> {
/// use bevy_gpu_sort::{CellSize, gpu::{GridBuffers, GridSpec, Sorter}, wgsl};
///
/// let shader = "
///     #import bevy_gpu_sort::api::grid::{grid_count, grid_index, grid_position, neighbours_begin, neighbours_next}
///     @group(0) @binding(0) var<storage, read_write> crowding: array<u32>;
///
///     @compute @workgroup_size(64)
///     fn main(@builtin(global_invocation_id) id: vec3<u32>) {
///         if id.x >= grid_count() { return; }
///         var query = neighbours_begin(grid_position(id.x), 2.0);
///         while neighbours_next(&query) { crowding[grid_index(id.x)] += 1u; }
///     }";
/// let module = wgsl::compose(shader, &[("GRID_BIND_GROUP", 1)])?;
/// let spec = GridSpec::new::<[f32; 4]>(100_000, CellSize::new(2.0)?);
/// let grid = Sorter::new(device)?.prepare_grid(&spec, GridBuffers::new(boids))?;
///
/// // Each frame, or each substep.
/// grid.record(pass);
/// pass.set_bind_group(1, grid.bind_group(), &[]);
/// # Ok(()) }
/// ```
pub struct Grid {
    build: PreparedSort,
    bind_group: wgpu::BindGroup,
    gathered: Option<Buffer>,
}

impl Grid {
    /// The layout of [`bind_group`](Self::bind_group).
    pub const LAYOUT: [wgpu::BindGroupLayoutEntry; 3] = {
        const fn entry(binding: u32, ty: wgpu::BufferBindingType) -> wgpu::BindGroupLayoutEntry {
            let ty =
                wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            }
        }
        let storage = wgpu::BufferBindingType::Storage { read_only: true };
        [entry(0, wgpu::BufferBindingType::Uniform), entry(1, storage), entry(2, storage)]
    };

    /// Builds the grid from the points as they then are. This replaces the pass's pipeline and its
    /// first two bind groups.
    pub fn record(&self, pass: &mut wgpu::ComputePass) {
        self.build.record(pass);
    }

    /// What went wrong on this device's fastest path, if the grid's sort takes a slower one for that.
    pub fn fallback_cause(&self) -> Option<&SortError> {
        self.build.fallback_cause()
    }

    /// For the WGSL module `bevy_gpu_sort::api::grid`.
    pub fn bind_group(&self) -> &wgpu::BindGroup {
        &self.bind_group
    }

    /// The elements in cell order, if the spec [`gathers`](GridSpec::gathers). A query's `place` indexes it.
    pub fn gathered(&self) -> Option<&Buffer> {
        self.gathered.as_ref()
    }
}

impl Sorter {
    /// Checks `buffers`, allocates the grid, and compiles any kernel that this sorter has not used yet.
    pub fn prepare_grid(&self, spec: &GridSpec, buffers: GridBuffers) -> Result<Grid, SortError> {
        self.until_accepted(|sorter| {
            let (plan, bindings) = sorter.plan_grid(spec, buffers, sorter.tuning())?;
            sorter.instantiate_grid(spec, buffers, &plan, bindings)
        })
    }

    /// The same, after checking the grid's sort as [`prepare_checked`](Self::prepare_checked) does.
    pub async fn prepare_grid_checked(
        &self,
        queue: &wgpu::Queue,
        spec: &GridSpec,
        buffers: GridBuffers<'_>,
    ) -> Result<Grid, SortError> {
        let plan = |sorter: &Self| Ok(sorter.plan_grid(spec, buffers, sorter.tuning())?.0);
        self.until_right(queue, plan).await?.prepare_grid(spec, buffers)
    }

    pub(crate) fn instantiate_grid(
        &self,
        spec: &GridSpec,
        buffers: GridBuffers,
        plan: &Plan,
        bindings: Bindings,
    ) -> Result<Grid, SortError> {
        let device = self.device();
        let first_unit = spec.range.start * (spec.stride / spec.unit());
        let layout = Layout {
            axes: spec.axes.weights(),
            per_unit: spec.cell_size.per_unit(),
            buckets: spec.buckets(),
            first_unit,
            position_unit: first_unit + spec.position / spec.unit(),
            alive_word: buffers.alive.map_or(0, |(_, word)| word),
            capacity: spec.range.len() as u32,
        };
        let label = Some("gpu_sort grid");
        let layout = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label,
            contents: &shader_bytes(&layout),
            usage: BufferUsages::UNIFORM,
        });
        let create = |size| create_storage(device, "gpu_sort grid", size, BufferUsages::COPY_SRC);
        let [points, table, gathered] = sizes(spec, plan.spec.capacity);
        let (points, table, gathered) =
            (create(points), create(table), spec.gathers.then(|| create(gathered)));

        let own = [
            ("grid", Some(&layout)),
            ("points", Some(&points)),
            ("table", Some(&table)),
            ("gathered", gathered.as_ref()),
        ];
        let mut slots = bindings.slots;
        slots.extend(own.into_iter().filter_map(|(name, buffer)| {
            Some((Slot::Named(name), buffer?.as_entire_buffer_binding()))
        }));
        let build = self.instantiate(plan, &Bindings { slots, count: bindings.count })?;
        let entries = (0..).zip([&layout, &points, &table]).map(|(binding, buffer)| {
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        });
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label,
                entries: &Grid::LAYOUT,
            }),
            entries: &entries.collect::<Vec<_>>(),
        });
        Ok(Grid { build, bind_group, gathered })
    }

    pub(crate) fn plan_grid<'a>(
        &self,
        spec: &GridSpec,
        buffers: GridBuffers<'a>,
        tuning: &Tuning,
    ) -> Result<(Plan, Bindings<'a>), SortError> {
        spec.check()?;
        let context = Context { tuning, ..self.context(buffers.count.is_some()) };
        let limits = context.limits;
        let elements = storage(
            "elements",
            buffers.elements,
            u64::from(spec.range.end) * u64::from(spec.stride),
            limits,
        )?;
        let mut slots = vec![(Slot::Named("elements"), elements)];
        let mut capacity = spec.range.len() as u32;
        if let Some((list, first)) = buffers.alive {
            capacity =
                (list.size() / WORD).saturating_sub(first.into()).clamp(1, capacity.into()) as u32;
            slots.push((
                Slot::Named("alive"),
                storage(
                    "alive list",
                    list,
                    (u64::from(first) + u64::from(capacity)) * WORD,
                    limits,
                )?,
            ));
        }
        sizes(spec, capacity)
            .into_iter()
            .try_for_each(|size| check_bindable("grid", size, limits))?;
        let count =
            buffers.count.map(|(buffer, word)| GpuCount::new(buffer, word, limits)).transpose()?;
        Ok((
            Plan::grid(spec, capacity, buffers.alive.is_some(), context)?,
            Bindings { slots, count },
        ))
    }
}

/// Of the points, the table of the buckets' starts and the points' sketches, and the gathered elements.
fn sizes(spec: &GridSpec, capacity: u32) -> [u64; 3] {
    let capacity = u64::from(capacity);
    let table = u64::from(spec.buckets()) + 4 + capacity.next_multiple_of(4);
    [capacity * 4 * WORD, table * WORD, capacity * u64::from(spec.stride)]
}

#[test]
fn the_layout_matches_its_twin() {
    crate::twins::assert_twins!(
        encase Layout { axes, per_unit, buckets, first_unit, position_unit, alive_word, capacity }
            == "Layout" in "kernels/grid/points.wgsl"
    );
}
