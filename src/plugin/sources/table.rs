//! The render world's copy of where each entity is, by id. Only what changed is copied and uploaded.

use std::sync::Arc;

use bevy::{
    camera::{
        primitives::{Aabb, MeshAabb},
        visibility::{NoFrustumCulling, RenderLayers, VisibilityRange},
    },
    ecs::{
        query::{QueryData, QueryFilter},
        system::SystemParam,
    },
    math::Vec3A,
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, GpuResourceAppExt, RenderApp,
        sync_world::{MainEntity, MainEntityHashMap},
    },
    utils::Parallel,
};
use bytemuck::{Pod, Zeroable};

use super::{
    assets::touched_assets,
    bounds::{Audience, Bounds, ExactPoint, HAS_SORT_POINT, ShownRange},
    control::{ControlChanged, Controls, SortBias, SortGroup, SortPoint, add_biases},
    ids::{Ids, SortId},
    roll::watch_placed,
};
use crate::{
    SortError,
    plugin::{
        engine::{Engine, PagedArray, max_elements},
        lives::{Turns, Watch, having},
        schedule::{IntoStep, Step},
    },
};

/// For fewer than this, waking threads takes longer than the work.
const FEW_ENTITIES: usize = 2_048;

const DEFAULT_AUDIENCE: u32 = 1;

pub(crate) fn finish(app: &mut App) {
    let watch = |world: &mut World| {
        let watch = IdWatch(watch_placed(world, &[]));
        world.insert_resource(watch);
    };
    app.add_systems(PostStartup, watch).sub_app_mut(RenderApp).init_gpu_resource::<EntityTable>();
}

/// `Readers` filters for the entities that need the table.
pub(crate) fn extract<Readers: QueryFilter + 'static>() -> impl Step {
    let is_read = |readers: Extract<Query<(), Readers>>| !readers.is_empty();
    let in_use = |ids: Extract<Res<Ids>>,
                  table: Option<Res<EntityTable>>,
                  readers: Extract<Query<(), Readers>>| {
        table.is_some_and(|table| ids.length() > 0 && !readers.is_empty() || table.turns.is_some())
    };
    is_read.pipe(extract_entities).when(in_use)
}

pub(crate) fn prepare() -> impl Step {
    upload.when(|table: Res<EntityTable>| table.length > 0)
}

#[derive(Resource)]
pub(crate) struct IdWatch(Watch);

#[derive(Resource, Default)]
pub(crate) struct EntityTable {
    /// One more than the highest id.
    pub length: u32,
    /// A disabled entity keeps its id, and has nobody for an audience.
    pub ids: MainEntityHashMap<u32>,
    /// The entities that gave up an id in this frame, and that id.
    pub released: Vec<(MainEntity, u32)>,
    pub bounds: PagedArray<Bounds>,
    pub sort_points: PagedArray<ExactPoint>,
    pub biases: PagedArray<f32>,
    settings: PagedArray<Settings>,
    audiences: HashMap<Audience, u32>,
    /// `None` for a mesh that has not loaded.
    mesh_centers: HashMap<AssetId<Mesh>, Option<Vec3A>>,
    /// Since the last extraction. `None` if the table is new.
    turns: Option<Arc<Turns>>,
}

/// What the CPU keeps of how an entity is placed.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Settings {
    material_bias: f32,
    own_bias: f32,
    has_own_point: u32,
}

pub(crate) fn max_entities(engine: &Engine) -> u32 {
    max_elements(engine, size_of::<Bounds>())
}

impl EntityTable {
    pub fn check_limit(&self, engine: &Engine) -> Result<(), SortError> {
        let bytes = |entities| u64::from(entities) * size_of::<Bounds>() as u64;
        match max_entities(engine) {
            most if self.length <= most => Ok(()),
            most => Err(SortError::PastDeviceLimit {
                buffer: "entities",
                needed: bytes(self.length),
                limit: bytes(most),
            }),
        }
    }

    /// By audience, the distances at which a view on these layers shows it.
    pub fn ranges(&self, layers: &RenderLayers) -> Vec<ShownRange> {
        let mut ranges = vec![ShownRange::default(); self.audiences.len() + 1];
        for (audience, &number) in &self.audiences {
            ranges[number as usize] = audience.range_for(layers);
        }
        ranges
    }

    /// From `eye` to the point by which an entity is sorted, rounded as the GPU rounds it.
    #[inline]
    pub fn sort_offset(&self, id: u32, eye: Vec3) -> Vec3 {
        match self.bounds.get(id) {
            bounds if bounds.audience & HAS_SORT_POINT == 0 => bounds.center_from(eye),
            _ => self.sort_points.get(id).offset_from(eye),
        }
    }

    /// Whether a view with these [`ranges`](Self::ranges) shows an entity.
    #[inline]
    pub fn shows(
        &self,
        id: u32,
        view: &crate::plugin::ruler::Viewpoint,
        ranges: &[ShownRange],
    ) -> bool {
        let bounds = self.bounds.get(id);
        ranges[(bounds.audience & !HAS_SORT_POINT) as usize].shows(&bounds, view.eye)
            && view.sees(bounds.center_from(view.eye), bounds.radius)
    }

    /// `members.rs` finds it as Bevy queues a mesh.
    pub fn set_material_bias(&mut self, id: u32, material_bias: f32) {
        self.set(id, Settings { material_bias, ..self.settings.get(id) });
    }

    pub fn has_own_point(&self, id: u32) -> bool {
        self.settings.get(id).has_own_point != 0
    }

    fn set(&mut self, id: u32, settings: Settings) {
        self.settings.set(id, settings);
        self.biases.set(id, add_biases(settings.material_bias, settings.own_bias));
    }

    /// Takes note of these entities' ids, and hides them until their bounds are extracted.
    fn renew_ids(&mut self, entities: &[Entity], world: &World) {
        let id_of = |entity| {
            let placed =
                world.get_entity(entity).ok().filter(EntityRef::contains::<GlobalTransform>);
            placed?.get().map(SortId::get)
        };
        for &entity in entities {
            let (id, entity) = (id_of(entity), MainEntity::from(entity));
            let old_id = match id {
                Some(id) => self.ids.insert(entity, id),
                None => self.ids.remove(&entity),
            };
            let Some(old_id) = old_id else { continue };
            if Some(old_id) == id {
                let bounds = self.bounds.get(old_id);
                self.bounds
                    .set(old_id, Bounds { audience: bounds.audience & HAS_SORT_POINT, ..bounds });
            } else {
                self.bounds.set(old_id, Bounds::zeroed());
                self.set(old_id, default());
                self.released.push((entity, old_id));
            }
        }
    }

    fn apply(&mut self, changes: &mut Changes) {
        for (index, audience) in changes.audiences.drain(..) {
            let next = self.audiences.len() as u32 + 1;
            changes.bounds[index].1.audience |= *self.audiences.entry(audience).or_insert(next);
        }
        std::mem::take(&mut changes.settings).into_iter().for_each(|(id, it)| self.set(id, it));
        changes.bounds.drain(..).for_each(|(id, bounds)| self.bounds.set(id, bounds));
        changes.sort_points.drain(..).for_each(|(id, point)| self.sort_points.set(id, point));
        changes.bounds.shrink_to(2 * self.length as usize);
        changes.sort_points.shrink_to(2 * self.length as usize);
    }
}

#[derive(QueryData)]
pub(crate) struct Placed {
    entity: Entity,
    id: &'static SortId,
    transform: &'static GlobalTransform,
    mesh: Option<&'static Mesh3d>,
    aabb: Option<&'static Aabb>,
    visibility: Option<&'static InheritedVisibility>,
    layers: Option<&'static RenderLayers>,
    range: Option<&'static VisibilityRange>,
    is_never_culled: Has<NoFrustumCulling>,
    controls: Controls,
}

/// What one thread found. Most changes are only moves, so the rest is listed apart.
#[derive(Default)]
pub(crate) struct Changes {
    bounds: Vec<(u32, Bounds)>,
    sort_points: Vec<(u32, ExactPoint)>,
    settings: Vec<(u32, Settings)>,
    /// By index into `bounds`, audiences other than the default.
    audiences: Vec<(usize, Audience)>,
    /// Entities whose mesh has yet to be measured.
    unmeasured: Vec<Entity>,
}

impl Changes {
    fn push(&mut self, placed: PlacedItem, table: &EntityTable) {
        let Some(&mesh_center) =
            placed.mesh.map_or(Some(&None), |mesh| table.mesh_centers.get(&mesh.id()))
        else {
            return self.unmeasured.push(placed.entity);
        };
        let (id, own) = (placed.id.get(), placed.controls.own());
        let known = table.settings.get(id);
        let settings =
            Settings { own_bias: own.bias, has_own_point: own.point.is_some().into(), ..known };
        if settings != known {
            self.settings.push((id, settings));
        }
        // As in Bevy, a mesh is sorted by its own centre and culled by its entity's `Aabb`.
        let sorted_by = own.point.map(Vec3A::from).or(mesh_center);
        let (mut bounds, sort_point) =
            Bounds::new(placed.transform, sorted_by, placed.aabb, placed.is_never_culled);
        if placed.visibility.is_none_or(|visibility| visibility.get()) {
            match (placed.layers, placed.range) {
                (None, None) => bounds.audience |= DEFAULT_AUDIENCE,
                (layers, range) => self
                    .audiences
                    .push((self.bounds.len(), Audience::new(layers, range, placed.aabb.is_some()))),
            }
        }
        self.bounds.push((id, bounds));
        self.sort_points.extend(sort_point.map(|point| (id, point)));
    }
}

type UsualChange =
    Or<(Changed<GlobalTransform>, Changed<Mesh3d>, Changed<Aabb>, Changed<InheritedVisibility>)>;

/// In a query of their own, these cost nothing to the entities that lack them.
type OtherChange =
    Or<(Changed<RenderLayers>, Changed<VisibilityRange>, Added<NoFrustumCulling>, ControlChanged)>;

#[derive(SystemParam)]
pub(crate) struct Removals<'w, 's> {
    meshes: RemovedComponents<'w, 's, Mesh3d>,
    aabbs: RemovedComponents<'w, 's, Aabb>,
    visibility: RemovedComponents<'w, 's, InheritedVisibility>,
    layers: RemovedComponents<'w, 's, RenderLayers>,
    ranges: RemovedComponents<'w, 's, VisibilityRange>,
    culling: RemovedComponents<'w, 's, NoFrustumCulling>,
    points: RemovedComponents<'w, 's, SortPoint>,
    biases: RemovedComponents<'w, 's, SortBias>,
    groups: RemovedComponents<'w, 's, SortGroup>,
}

impl Removals<'_, '_> {
    fn read(&mut self) -> impl Iterator<Item = Entity> {
        let Self { meshes, aabbs, visibility, layers, ranges, culling, points, biases, groups } =
            self;
        let shapes = meshes.read().chain(aabbs.read()).chain(culling.read());
        let controls = points.read().chain(biases.read()).chain(groups.read());
        shapes.chain(controls).chain(visibility.read()).chain(layers.read()).chain(ranges.read())
    }
}

/// The table is empty unless it `is_read`, so that a 2D game does not pay for it.
fn extract_entities(
    In(is_read): In<bool>,
    table: ResMut<EntityTable>,
    world: Extract<&World>,
    all: Extract<Query<Placed>>,
    changed: Extract<(Query<Placed, UsualChange>, Query<Placed, OtherChange>)>,
    with_changed_mesh: Extract<Query<Placed, AssetChanged<Mesh3d>>>,
    mut removals: Extract<Removals>,
    mut mesh_events: Extract<MessageReader<AssetEvent<Mesh>>>,
    mut changes: Local<Parallel<Changes>>,
) {
    let table = table.into_inner();
    let (IdWatch(watch), meshes) = (world.resource(), world.resource::<Assets<Mesh>>());
    let length = world.resource::<Ids>().length();
    if length == 0 && table.length == 0 || !is_read {
        (*table, *changes) = default();
        return;
    }
    table.length = length;
    table.released.clear();
    table.released.shrink_to(length as usize);

    let turns = table.turns.replace(watch.turns_from_now());
    let mut touched = match &turns {
        Some(turns) => turns.entities(),
        None => {
            let id = world.component_id::<SortId>().expect("the plugin has registered it");
            having(&world, id)
        }
    };
    table.renew_ids(&touched, &world);
    touched.extend(removals.read());

    let touched_meshes = touched_assets(&mut mesh_events);
    touched_meshes.iter().for_each(|id| _ = table.mesh_centers.remove(id));
    // Starting over also drops the audiences that are no longer in use.
    if turns.is_none() || table.audiences.len() > 2 * length as usize + 64 {
        table.audiences = [(Audience::new(None, None, false), DEFAULT_AUDIENCE)].into();
        touched.clear();
        push_all(&all, table, &changes);
    } else {
        // Newcomers are mostly among the changed, for which there are threads.
        touched.retain(|&entity| !changed.0.contains(entity));
        push_all(&changed.0, table, &changes);
        push_all(&changed.1, table, &changes);
        if !touched_meshes.is_empty() {
            push_all(&with_changed_mesh, table, &changes);
        }
    }

    changes.iter_mut().for_each(|changes| touched.extend(std::mem::take(&mut changes.unmeasured)));
    changes.scope(|changes| {
        for placed in all.iter_many(touched) {
            if let Some(mesh) = placed.mesh {
                let measure = || Some(meshes.get(mesh)?.compute_aabb().unwrap_or_default().center);
                table.mesh_centers.entry(mesh.id()).or_insert_with(measure);
            }
            changes.push(placed, table);
        }
    });
    changes.iter_mut().for_each(|changes| table.apply(changes));
    table.ids.shrink_to(4 * table.ids.len());
    table.bounds.trim(length);
    table.sort_points.trim(length);
    table.biases.trim(length);
    table.settings.trim(length);
}

fn push_all<F: QueryFilter>(
    query: &Query<Placed, F>,
    table: &EntityTable,
    changes: &Parallel<Changes>,
) {
    if query.iter().size_hint().1.is_some_and(|most| most < FEW_ENTITIES) {
        changes.scope(|changes| query.iter().for_each(|placed| changes.push(placed, table)));
    } else {
        query.par_iter().for_each_init(
            || changes.borrow_local_mut(),
            |changes, placed| changes.push(placed, table),
        );
    }
}

fn upload(table: ResMut<EntityTable>, engine: If<Res<Engine>>) {
    let table = table.into_inner();
    if let Err(error) = table.check_limit(&engine) {
        return error_once!("Entities are sorted on the CPU only: {error}");
    }
    table.bounds.upload(&engine, table.length);
    table.biases.upload(&engine, table.length);
    table.sort_points.upload(&engine, table.length.min(table.sort_points.values().len() as u32));
}
