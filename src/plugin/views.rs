//! Each camera's order of entities and of particles.

use std::ops::Range;

use bevy::{
    camera::{primitives::Frustum, visibility::RenderLayers},
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{
        Extract, GpuResourceAppExt, Render,
        camera::ExtractedCamera,
        diagnostic::DiagnosticsRecorder,
        render_resource::{
            BindGroup, BindGroupEntries, BindGroupLayoutDescriptor, BindGroupLayoutEntries, Buffer,
            PipelineCache, ShaderStages, binding_types::storage_buffer_read_only_sized,
        },
        renderer::RenderDevice,
        sync_world::RenderEntity,
    },
};

use super::{
    Prepare,
    activity::Feature,
    buffers::Mirror,
    engine::Engine,
    entities::table::EntityTable,
    order::{GpuOrder, KeyKernel, Keys},
    particles::{CustomKeys, Particles, placements},
    problems::Problems,
    viewpoint::{Ruler, Viewpoint},
};
use crate::{Metric, Order, SortCamera, SortError, key::Encoding};

pub(super) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<SortViews>()
        .init_gpu_resource::<SortedIndices>()
        .add_systems(ExtractSchedule, extract_views.in_set(Feature::Any))
        .add_systems(Render, (sort_views.in_set(Prepare::Views), publish.in_set(Prepare::Publish)));
}

/// Each view's sorted ids on the GPU, in the render world.
///
/// It is up to date from `RenderSystems::PrepareBindGroups` on, and the buffers hold this frame's
/// order from [`GpuSortSystems::Consume`](crate::GpuSortSystems::Consume) on. Views are the render
/// world's entities of 3D cameras.
#[derive(Resource, Default)]
pub struct SortedIndices {
    views: EntityHashMap<[Result<SortedIds, NoOrder>; 2]>,
    particle_ids: EntityHashMap<Range<u32>>,
    errors: EntityHashMap<SortError>,
}

/// Why a view has no [`SortedIds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoOrder {
    /// There are no such elements in the world, or the view is no active 3D camera.
    #[error("there is nothing to sort")]
    Empty,
    /// Kernels are still compiling, or the device cannot do the sort.
    #[error("the order is not ready")]
    NotReady,
}

/// What one view sees, from back to front. The buffers may be others next frame.
#[derive(Clone, Debug)]
pub struct SortedIds {
    /// A `u32` id for each element.
    pub ids: Buffer,
    /// A `u32` key for each element. They ascend.
    pub keys: Buffer,
    /// The five words `6, count, 0, 0, 0`: arguments for `draw_indirect` or `draw_indexed_indirect`
    /// of one quad for each element.
    pub draw_args: Buffer,
}

impl SortedIds {
    /// The depth, less any bias, that one of [`keys`](Self::keys) stands for.
    pub fn depth(key: u32) -> f32 {
        f32::decode(key, Order::Descending)
    }

    /// The layout for the WGSL module `bevy_gpu_sort::api::sorted`.
    pub fn bind_group_layout() -> BindGroupLayoutDescriptor {
        let buffer = storage_buffer_read_only_sized(false, None);
        let stages = ShaderStages::VERTEX_FRAGMENT | ShaderStages::COMPUTE;
        BindGroupLayoutDescriptor::new(
            "sorted ids",
            &BindGroupLayoutEntries::sequential(stages, (buffer, buffer, buffer)),
        )
    }

    /// A bind group of that layout.
    pub fn bind_group(&self, device: &RenderDevice, pipelines: &PipelineCache) -> BindGroup {
        let buffers = (
            self.ids.as_entire_binding(),
            self.keys.as_entire_binding(),
            self.draw_args.as_entire_binding(),
        );
        let layout = pipelines.get_bind_group_layout(&Self::bind_group_layout());
        device.create_bind_group("sorted ids", &layout, &BindGroupEntries::sequential(buffers))
    }
}

impl SortedIndices {
    /// The view's entities, by their [`SortId`](crate::SortId).
    pub fn entities(&self, view: Entity) -> Result<&SortedIds, NoOrder> {
        self.views.get(&view).ok_or(NoOrder::Empty)?[0].as_ref().map_err(|&why| why)
    }

    /// The view's particles, from all emitters. [`particle_ids`](Self::particle_ids) says whose they are.
    pub fn particles(&self, view: Entity) -> Result<&SortedIds, NoOrder> {
        self.views.get(&view).ok_or(NoOrder::Empty)?[1].as_ref().map_err(|&why| why)
    }

    /// This frame's ids of an emitter's particles, from the first of its range on. `source` is the
    /// main world's entity.
    pub fn particle_ids(&self, source: Entity) -> Option<Range<u32>> {
        self.particle_ids.get(&source).cloned()
    }

    /// Why an emitter, grid or buffer sort is left out, if it is. The error is also logged, once.
    pub fn error(&self, source: Entity) -> Option<&SortError> {
        self.errors.get(&source)
    }
}

/// By the render world's entity.
#[derive(Resource, Default, Deref, DerefMut)]
pub(super) struct SortViews(EntityHashMap<SortView>);

#[derive(Default)]
pub(super) struct SortView {
    pub settings: SortCamera,
    pub viewpoint: Viewpoint,
    pub layers: RenderLayers,
    pub transform: GlobalTransform,
    pub clip_from_view: Mat4,
    projection: Option<Projection>,
    pub uniform: Mirror,
    ranges: Mirror,
    placements: Mirror,
    custom_keys: CustomKeys,
    pub entities: ViewOrder,
    own_key_particles: ViewOrder,
    pub particles: ViewOrder,
}

#[derive(Default)]
pub(super) struct ViewOrder {
    order: Option<GpuOrder>,
    is_ready: bool,
}

impl ViewOrder {
    /// The order, if it is sorted this frame.
    pub fn get(&self) -> Option<&GpuOrder> {
        self.order.as_ref().filter(|_| self.is_ready)
    }

    fn queue(&mut self, engine: &mut Engine, keys: KeyKernel) {
        self.is_ready =
            self.order.get_or_insert_with(|| GpuOrder::new(engine)).queue(engine, keys).is_some();
    }

    fn publish(&self, is_empty: bool) -> Result<SortedIds, NoOrder> {
        let order = self.get().ok_or(if is_empty { NoOrder::Empty } else { NoOrder::NotReady })?;
        let [ids, keys, draw_args] = [order.ids.buffer(), order.keys.buffer(), &order.draw_args]
            .map(|buffer| buffer.clone().into());
        Ok(SortedIds { ids, keys, draw_args })
    }
}

impl SortView {
    pub fn ruler(&self, metric: Metric) -> Ruler {
        Ruler::new(metric, &self.transform, self.projection.as_ref())
    }

    fn sort_entities(&mut self, engine: &mut Engine, table: &EntityTable) {
        let keys = KeyKernel {
            keys: Keys::View,
            buffers: vec![
                ("view", self.uniform.set(engine, &self.viewpoint)),
                ("bounds", table.bounds.binding()),
                ("biases", table.biases.binding()),
                ("ranges", self.ranges.set(engine, &table.ranges(&self.layers))),
            ],
            length: table.length,
            presorted: None,
        };
        self.entities.queue(engine, keys);
    }

    fn sort_particles(&mut self, engine: &mut Engine, particles: &Particles) {
        let placements = placements(particles, self);
        let mut custom_keys = std::mem::take(&mut self.custom_keys);
        let custom_binding = custom_keys.queue(engine, particles, self);
        let buffers = vec![
            ("view", self.uniform.set(engine, &self.viewpoint)),
            ("placements", self.placements.set(engine, &placements)),
            ("owners", particles.owners.binding()),
            ("spheres", particles.spheres.binding()),
            ("looks", particles.looks.binding()),
            ("custom_keys", custom_binding),
        ];
        if particles.own_key_length == 0 {
            self.own_key_particles = default();
        } else {
            let keys = KeyKernel {
                keys: Keys::OwnKeyParticles,
                buffers: buffers.clone(),
                length: particles.own_key_length,
                presorted: None,
            };
            self.own_key_particles.queue(engine, keys);
        }
        // While the kernels for own keys compile, the other emitters go on without those.
        let keys = |presorted| KeyKernel {
            keys: Keys::Particles,
            buffers: buffers.clone(),
            length: particles.length,
            presorted,
        };
        self.particles.queue(engine, keys(self.own_key_particles.get()));
        if !self.particles.is_ready && self.own_key_particles.is_ready {
            self.particles.queue(engine, keys(None));
        }
        self.custom_keys = custom_keys;
    }
}

fn extract_views(
    mut views: If<ResMut<SortViews>>,
    cameras: Extract<
        Query<
            (
                RenderEntity,
                &Camera,
                &GlobalTransform,
                &Frustum,
                Option<&Projection>,
                Option<&RenderLayers>,
                Option<&SortCamera>,
            ),
            With<Camera3d>,
        >,
    >,
) {
    let mut previous = std::mem::take(&mut views.0.0);
    for (entity, camera, transform, frustum, projection, layers, settings) in
        cameras.iter().filter(|(_, camera, ..)| camera.is_active)
    {
        let mut view = previous.remove(&entity).unwrap_or_default();
        view.settings = settings.copied().unwrap_or_default();
        view.layers = layers.cloned().unwrap_or_default();
        (view.transform, view.projection) = (*transform, projection.cloned());
        view.clip_from_view = camera.clip_from_view();
        view.viewpoint = Viewpoint::new(view.ruler(view.settings.metric), frustum);
        views.insert(entity, view);
    }
}

fn sort_views(
    engine: If<ResMut<Engine>>,
    mut views: ResMut<SortViews>,
    table: ResMut<EntityTable>,
    particles: Res<Particles>,
    cameras: Query<&ExtractedCamera>,
    recorder: Option<Res<DiagnosticsRecorder>>,
) {
    let (engine, table) = (engine.into_inner().into_inner(), table.into_inner());
    let within_limit = table
        .check_limit(engine)
        .inspect_err(|error| error_once!("Entities are sorted on the CPU only: {error}"));
    let has_entities = within_limit.is_ok() && table.length > 0;
    if within_limit.is_ok() {
        table.bounds.upload(engine, table.length);
        table.biases.upload(engine, table.length);
    }
    views.retain(|&entity, _| cameras.contains(entity));
    for (&entity, view) in views.iter_mut() {
        if has_entities {
            view.sort_entities(engine, table);
        } else {
            view.entities = default();
        }
        if particles.is_gathered {
            view.sort_particles(engine, &particles);
        } else {
            (view.particles, view.own_key_particles) = default();
        }
        let camera = cameras.get(entity).expect("a retained view").order;
        for (name, order) in
            [("entities", view.entities.get()), ("particles", view.particles.get())]
        {
            if let Some(order) = order.filter(|_| recorder.is_some()) {
                engine.report_count(
                    format!("gpu_sort/camera_{camera}/visible_{name}"),
                    &order.draw_args,
                );
            }
        }
    }
}

fn publish(
    problems: Res<Problems>,
    mut sorted: ResMut<SortedIndices>,
    views: Res<SortViews>,
    table: Res<EntityTable>,
    particles: Res<Particles>,
) {
    let orders = |view: &SortView| {
        [
            view.entities.publish(table.length == 0),
            view.particles.publish(particles.emitters.is_empty()),
        ]
    };
    sorted.views = views.iter().map(|(&entity, view)| (entity, orders(view))).collect();
    sorted.particle_ids.clone_from(&particles.ids);
    sorted.errors = problems.iter().map(|(entity, error)| (entity, error.clone())).collect();
}
