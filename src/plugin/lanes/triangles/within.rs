//! Meshes that are sorted within themselves. Bevy draws each with its own pipeline, and indices from here.

use std::ops::Range;

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    ecs::system::{SystemParamItem, lifetimeless::Read},
    prelude::*,
    render::{
        render_phase::{
            DrawFunctionId, RenderCommand, RenderCommandResult, SortedRenderPhase,
            TrackedRenderPass,
        },
        render_resource::{Buffer, BufferUsages, IndexFormat, RawBufferVec},
        renderer::{RenderDevice, RenderQueue},
        sync_world::MainEntityHashMap,
    },
};

use crate::{
    SortError,
    plugin::{
        adapter::{DrawMaterialWith, Queued, item_of},
        diagnostics::GpuSortDiagnostics,
        engine::{Engine, GpuArray, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
        keyed_id::KeyedId,
        lanes::{
            means::Means,
            pieces::{
                TRIANGLE_SIZE,
                order::{Census, PieceOrder, SeenMesh},
            },
            records::Records,
            rounds::PIECE_LANE_KEYS,
        },
        orders::ViewOrders,
        sources::{cameras::View, members::RECORDS, pool::Pool},
        status::Status,
    },
};

const OWN_INDICES: KernelName = KernelName::new("kernels/pieces/own_indices.wgsl");

pub(crate) type DrawWithin = DrawMaterialWith<DrawOwnIndices>;

#[derive(Component, Default)]
pub(crate) struct SortedWithin {
    meshes: MainEntityHashMap<Sorted>,
    /// In this frame.
    has_kernels: bool,
    /// What the GPU is to sort, and by owner where each mesh is in the pool.
    census: Census,
    addresses: Vec<u32>,
    gpu: Option<Gpu>,
    cpu: Option<RawBufferVec<u32>>,
    indices: Option<Buffer>,
    records: Records,
}

struct Sorted {
    queued: Queued,
    indices: Range<u32>,
    vertices: Option<(Buffer, u32)>,
}

/// All their triangles are sorted by depth, and then each mesh is picked out as if it were a lane.
#[derive(Default)]
struct Gpu {
    pieces: PieceOrder,
    owner_lanes: Mirror,
    addresses: Mirror,
    picked: GpuOrder,
    indices: GpuArray,
}

impl SortedWithin {
    pub(super) fn begin_frame(&mut self) {
        (self.meshes, self.has_kernels, self.census, self.addresses) = default();
        self.cpu.iter_mut().for_each(RawBufferVec::clear);
    }

    pub(super) fn require(&mut self, engine: &mut Engine) -> Status {
        if !self.has_kernels {
            PieceOrder::require(engine)?;
            engine.require_all([PIECE_LANE_KEYS, OWN_INDICES, RECORDS])?;
            self.has_kernels = true;
        }
        Ok(())
    }

    pub(super) fn add_on_gpu(&mut self, &queued: &Queued, mesh: SeenMesh) {
        let first = 3 * self.census.triangles;
        self.census.add_triangles(mesh, self.addresses.len() as u32);
        self.addresses.push(mesh.pooled.address);
        self.meshes.insert(
            queued.entity,
            Sorted { queued, indices: first..3 * self.census.triangles, vertices: None },
        );
    }

    /// Returns whether the CPU has the mesh.
    pub(super) fn add_on_cpu(&mut self, view: &View, &queued: &Queued, means: &mut Means) -> bool {
        let Some(mesh) = means.cpu_meshes.by_entity.get(&queued.entity) else {
            if means.cpu_meshes.unreadable.contains(&queued.entity) {
                let cure = "on this device the CPU sorts triangles; give the mesh `RenderAssetUsages::MAIN_WORLD`";
                means.problems.report(
                    queued.entity.id(),
                    "SortTriangles",
                    SortError::BadSetup(cure.into()),
                );
            }
            return false;
        };
        let mut transform = mesh.world_from_local;
        transform.translation -= Vec3A::from(view.viewpoint.eye);
        let place = |(number, corners): (u32, &[u32; 3])| {
            let [a, b, c] = corners
                .map(|index| mesh.positions.get(index as usize).copied().unwrap_or_default());
            // As in `triangles.wgsl`, whatever the order of the corners.
            let centroid =
                (a.min(b).min(c) + a.max(b).max(c) + a.min(b).max(a.max(b).min(c))) / 3.0;
            KeyedId::new(
                view.viewpoint.ruler.depth_key(transform.transform_point3(centroid), 0.0),
                number,
            )
        };
        let mut order = Vec::from_iter((0..).zip(&*mesh.triangles).map(place));
        KeyedId::sort(&mut order);
        let all = self.cpu.get_or_insert_with(|| RawBufferVec::new(BufferUsages::INDEX));
        let first = all.len() as u32;
        all.extend(order.iter().flat_map(|triangle| mesh.triangles[triangle.id() as usize]));
        self.meshes.insert(
            queued.entity,
            Sorted { queued, indices: first..all.len() as u32, vertices: None },
        );
        true
    }

    /// Once the items have their places. `follower` has this component.
    pub fn prepare(
        &mut self,
        engine: Option<&mut Engine>,
        (phase, follower, draw_within): (
            &mut SortedRenderPhase<Transparent3d>,
            Entity,
            DrawFunctionId,
        ),
        (device, queue): (&RenderDevice, &RenderQueue),
        means: &mut Means,
    ) {
        self.gpu.take_if(|_| self.addresses.is_empty());
        self.cpu.take_if(|indices| indices.is_empty());
        let indices = match (engine, &mut self.cpu) {
            (_, Some(indices)) => {
                indices.write_buffer(device, queue);
                indices.buffer().cloned()
            }
            (Some(engine), _) if !self.addresses.is_empty() => {
                self.gpu.get_or_insert_default().prepare(engine, &self.census, &self.addresses).ok()
            }
            _ => None,
        };
        if indices.is_none() {
            *self = default();
        }
        self.indices = indices;
        for (&entity, sorted) in &mut self.meshes {
            let item = item_of(phase, entity).expect("a mesh that was given back");
            (item.draw_function, item.entity.0) = (draw_within, follower);
            sorted.vertices = means
                .assets
                .meshes
                .vertices(sorted.queued.kind.mesh)
                .map(|(buffer, first)| (buffer.clone(), first));
        }
        for path in [GpuSortDiagnostics::MESHES_SORTED_WITHIN, GpuSortDiagnostics::DRAWS] {
            means.counts.add(path, self.meshes.len() as u32);
        }
    }

    /// Once Bevy has given the items their records.
    pub fn bind(
        &mut self,
        engine: &mut Engine,
        phase: &mut SortedRenderPhase<Transparent3d>,
        means: &Means,
    ) {
        if !self.meshes.is_empty() && engine.require(RECORDS).is_ok() {
            let place = |sorted: &Sorted| {
                Some([sorted.queued.input, item_of(phase, sorted.queued.entity)?.batch_range.start])
            };
            self.records.prepare_for_bevy(
                engine,
                &means.inputs,
                &Vec::from_iter(self.meshes.values().filter_map(place)),
            );
        }
    }

    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        orders: &'a ViewOrders,
        pool: &'a Pool,
    ) {
        self.records.record(recording, Vec::new());
        let Some(gpu) = &self.gpu else { return };
        let shared = vec![("pool", pool.binding()), ("owner_lanes", gpu.owner_lanes.binding())];
        let mut buffers = gpu
            .pieces
            .record(recording, [&shared[..], &[("view", orders.viewpoint.binding())]].concat());
        buffers.extend(shared);
        gpu.picked.record(recording, || buffers.clone());
        buffers.extend([
            ("picked_ranks", gpu.picked.ids.binding()),
            ("meshes", gpu.addresses.binding()),
            ("indices", gpu.indices.binding()),
        ]);
        recording.dispatch(OWN_INDICES, &buffers, self.census.triangles);
    }
}

impl Gpu {
    /// Returns the indices.
    fn prepare(
        &mut self,
        engine: &mut Engine,
        census: &Census,
        addresses: &[u32],
    ) -> Status<Buffer> {
        self.pieces.prepare(engine, census)?;
        self.picked.prepare(
            engine,
            OrderSpec {
                sorts: addresses.len() > 1,
                ..OrderSpec::new(PIECE_LANE_KEYS, census.triangles)
            },
        )?;
        self.owner_lanes.set_slice(engine, &Vec::from_iter(1..=addresses.len() as u32));
        self.addresses.set_slice(engine, addresses);
        self.indices.fit(engine, census.triangles, TRIANGLE_SIZE);
        Ok(self.indices.buffer().clone().into())
    }
}

pub(crate) struct DrawOwnIndices;

impl RenderCommand<Transparent3d> for DrawOwnIndices {
    type Param = ();
    type ViewQuery = ();
    type ItemQuery = Read<SortedWithin>;

    fn render<'w>(
        item: &Transparent3d,
        _: (),
        within: Option<&'w SortedWithin>,
        _: SystemParamItem<'w, '_, ()>,
        pass: &mut TrackedRenderPass<'w>,
    ) -> RenderCommandResult {
        let drawn = within.and_then(|within| {
            let sorted = within.meshes.get(&item.entity.1)?;
            let (vertices, first_vertex) = sorted.vertices.as_ref()?;
            pass.set_vertex_buffer(0, vertices.slice(..));
            pass.set_index_buffer(within.indices.as_ref()?.slice(..), IndexFormat::Uint32);
            pass.draw_indexed(
                sorted.indices.clone(),
                *first_vertex as i32,
                item.batch_range.clone(),
            );
            Some(RenderCommandResult::Success)
        });
        drawn.unwrap_or(RenderCommandResult::Skip)
    }
}
