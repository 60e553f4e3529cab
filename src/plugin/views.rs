//! Each camera's order of entities and of particles.

use bevy::{
    camera::{primitives::Frustum, visibility::RenderLayers},
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{
        Extract, GpuResourceAppExt, Render, camera::ExtractedCamera,
        diagnostic::DiagnosticsRecorder, sync_world::RenderEntity,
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
    viewpoint::{Ruler, Viewpoint},
};
use crate::{Metric, SortCamera};

pub(super) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<SortViews>()
        .add_systems(ExtractSchedule, extract_views.in_set(Feature::Any))
        .add_systems(Render, sort_views.in_set(Prepare::Views));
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
