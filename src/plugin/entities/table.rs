//! The render world's copy of where each entity is, by id. Only what changed is copied and uploaded.

use bevy::{
    camera::{
        primitives::Aabb,
        visibility::{NoFrustumCulling, RenderLayers, VisibilityRange},
    },
    ecs::{entity_disabling::Disabled, query::QueryData, system::SystemParam},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, GpuResourceAppExt,
        sync_world::{MainEntity, MainEntityHashMap},
    },
    utils::Parallel,
};
use bytemuck::{Pod, Zeroable};

use super::SortId;
use crate::{
    SortError, SortedEntities,
    plugin::{
        buffers::{PagedArray, max_elements},
        engine::Engine,
    },
};

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app.init_gpu_resource::<EntityTable>().add_systems(ExtractSchedule, extract_entities);
}

/// `Bounds` in `view_keys.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bounds {
    pub center: Vec3,
    pub radius: f32,
    pub anchor: Vec3,
    pub audience: u32,
}

/// Which views show an entity. Most entities share one, so they are kept once and numbered.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Audience {
    layers: Vec<u64>,
    /// The bits of the least and greatest distance.
    range: [u32; 2],
}

const NOBODY: u32 = 0;
const DEFAULT_AUDIENCE: u32 = 1;

impl Audience {
    fn new(layers: Option<&RenderLayers>, range: Option<&VisibilityRange>) -> Self {
        let range =
            range.map_or([0.0, f32::MAX], |range| [range.start_margin.start, range.end_margin.end]);
        Self { layers: layers.unwrap_or_default().bits().to_vec(), range: range.map(f32::to_bits) }
    }
}

#[derive(Resource, Default)]
pub(crate) struct EntityTable {
    /// One more than the highest id.
    pub length: u32,
    pub ids: MainEntityHashMap<u32>,
    /// The entities that gave up an id this frame, and that id.
    pub released: Vec<(MainEntity, u32)>,
    pub bounds: PagedArray<Bounds>,
    /// From materials, so it is set when a mesh is queued.
    pub biases: PagedArray<f32>,
    pub positions: PagedArray<[f32; 4]>,
    audiences: HashMap<Audience, u32>,
}

impl EntityTable {
    pub fn check_limit(&self, engine: &Engine) -> Result<(), SortError> {
        let bytes = |entities| u64::from(entities) * size_of::<Bounds>() as u64;
        let most = max_elements(engine, size_of::<Bounds>());
        if self.length > most {
            return Err(SortError::PastDeviceLimit {
                buffer: "entities",
                needed: bytes(self.length),
                limit: bytes(most),
            });
        }
        Ok(())
    }

    /// By audience, the distances at which a view on these layers shows it.
    pub fn ranges(&self, layers: &RenderLayers) -> Vec<Vec2> {
        let mut ranges = vec![Vec2::ZERO; self.audiences.len() + 1];
        for (audience, &number) in &self.audiences {
            if audience.layers.iter().zip(layers.bits()).any(|(a, b)| a & b != 0) {
                ranges[number as usize] = audience.range.map(f32::from_bits).into();
            }
        }
        ranges
    }

    fn audience_number(&mut self, audience: Audience) -> u32 {
        let next = self.audiences.len() as u32 + 1;
        *self.audiences.entry(audience).or_insert(next)
    }

    fn release(&mut self, entity: Entity) {
        if let Some(id) = self.ids.remove(&MainEntity::from(entity)) {
            self.bounds.set(id, Bounds::zeroed());
            self.biases.set(id, 0.0);
            self.positions.set(id, [0.0; 4]);
            self.released.push((entity.into(), id));
        }
    }

    fn apply(&mut self, Update { id, mut bounds, position, audience, .. }: Update) {
        if let Some(audience) = audience {
            bounds.audience = self.audience_number(*audience);
        }
        self.bounds.set(id, bounds);
        self.positions.set(id, position.extend(0.0).into());
    }
}

#[derive(QueryData)]
pub(crate) struct Placed {
    entity: Entity,
    id: Ref<'static, SortId>,
    transform: &'static GlobalTransform,
    aabb: Option<&'static Aabb>,
    visibility: Option<&'static InheritedVisibility>,
    layers: Option<&'static RenderLayers>,
    range: Option<&'static VisibilityRange>,
    is_never_culled: Has<NoFrustumCulling>,
}

pub(crate) struct Update {
    id: u32,
    /// The entity, if it may not be known by this id yet.
    newcomer: Option<Entity>,
    bounds: Bounds,
    position: Vec3,
    /// Unless `bounds` has its number already.
    audience: Option<Box<Audience>>,
}

impl PlacedItem<'_, '_> {
    fn update(&self, is_unknown: bool) -> Update {
        let (affine, position) = (self.transform.affine(), self.transform.translation());
        let center =
            self.aabb.map_or(position, |aabb| affine.transform_point3a(aabb.center).into());
        let radius = match self.aabb {
            _ if self.is_never_culled => f32::MAX,
            Some(aabb) => (affine.matrix3.abs() * aabb.half_extents).length().min(f32::MAX),
            // Bevy does not cull what has no bounds either.
            None => f32::MAX,
        };
        let is_visible = self.visibility.is_none_or(|visibility| visibility.get());
        let is_special = self.layers.is_some() || self.range.is_some();
        Update {
            id: self.id.get(),
            newcomer: (is_unknown || self.id.is_changed()).then_some(self.entity),
            bounds: Bounds {
                center,
                radius,
                anchor: if self.range.is_some_and(|range| range.use_aabb) {
                    center
                } else {
                    position
                },
                audience: if is_visible { DEFAULT_AUDIENCE } else { NOBODY },
            },
            position,
            audience: (is_visible && is_special)
                .then(|| Box::new(Audience::new(self.layers, self.range))),
        }
    }
}

type AnyChange = Or<(
    Changed<SortId>,
    Changed<GlobalTransform>,
    Changed<Aabb>,
    Changed<InheritedVisibility>,
    Changed<RenderLayers>,
    Changed<VisibilityRange>,
    Added<NoFrustumCulling>,
)>;

#[derive(SystemParam)]
pub(crate) struct Removals<'w, 's> {
    ids: RemovedComponents<'w, 's, SortId>,
    aabbs: RemovedComponents<'w, 's, Aabb>,
    layers: RemovedComponents<'w, 's, RenderLayers>,
    ranges: RemovedComponents<'w, 's, VisibilityRange>,
    culling: RemovedComponents<'w, 's, NoFrustumCulling>,
    disabling: RemovedComponents<'w, 's, Disabled>,
}

pub(crate) fn extract_entities(
    table: If<ResMut<EntityTable>>,
    sorted: Extract<Res<SortedEntities>>,
    all: Extract<Query<Placed>>,
    changed: Extract<Query<Placed, AnyChange>>,
    disabled: Extract<Query<Entity, (With<SortId>, Added<Disabled>)>>,
    mut removals: Extract<Removals>,
    mut updates: Local<Parallel<Vec<Update>>>,
) {
    let table = table.into_inner().into_inner();
    table.length = sorted.ids.len();
    table.released.clear();

    // The table is new, perhaps after the device was lost, or holds mostly audiences no longer in use.
    if table.audiences.is_empty() || table.audiences.len() > 2 * table.length as usize + 64 {
        table.audiences = [(Audience::new(None, None), DEFAULT_AUDIENCE)].into();
        all.par_iter().for_each_init(
            || updates.borrow_local_mut(),
            |list, placed| list.push(placed.update(true)),
        );
    } else if !all.is_empty() {
        changed.par_iter().for_each_init(
            || updates.borrow_local_mut(),
            |list, placed| list.push(placed.update(false)),
        );
    }
    let Removals { ids, aabbs, layers, ranges, culling, disabling } = &mut *removals;
    let touched = aabbs
        .read()
        .chain(layers.read())
        .chain(ranges.read())
        .chain(culling.read())
        .chain(disabling.read());
    updates.borrow_local_mut().extend(all.iter_many(touched).map(|placed| placed.update(true)));

    // All ids are given up before any is taken, since they may have changed hands.
    for entity in ids.read().chain(&disabled).filter(|&entity| !all.contains(entity)) {
        table.release(entity);
    }
    for update in updates.iter_mut().flatten() {
        if let Some(entity) = update.newcomer
            && table.ids.get(&MainEntity::from(entity)) != Some(&update.id)
        {
            table.release(entity);
        }
    }
    for list in updates.iter_mut() {
        list.shrink_to(2 * list.len());
        for update in list.drain(..) {
            table.ids.extend(update.newcomer.map(|entity| (MainEntity::from(entity), update.id)));
            table.apply(update);
        }
    }
    table.ids.shrink_to(4 * table.ids.len());
}
