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
        activity::Feature,
        buffers::{PagedArray, max_elements},
        engine::Engine,
    },
};

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app
        .init_gpu_resource::<EntityTable>()
        .add_systems(ExtractSchedule, extract_entities.in_set(Feature::Entities));
}

/// `Bounds` in `view.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bounds {
    pub center: Vec3,
    pub radius: f32,
    pub translation: Vec3,
    pub audience: u32,
}

/// Which views show an entity. Most entities share one, so they are kept once and numbered.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Audience {
    layers: Vec<u64>,
    /// The bits of the least and greatest distance.
    range: [u32; 2],
    from_center: bool,
}

/// `ShownRange` in `view_keys.wgsl`: the distances at which a view shows an audience.
#[derive(Clone, Copy, Default, encase::ShaderType)]
pub(crate) struct ShownRange {
    start: f32,
    end: f32,
    from_center: u32,
}

impl ShownRange {
    #[cfg(feature = "draw")]
    pub fn shows(&self, bounds: &Bounds, eye: Vec3) -> bool {
        let anchor = if self.from_center == 0 { bounds.translation } else { bounds.center };
        (self.start..self.end).contains(&anchor.distance(eye))
    }
}

/// For fewer than this, waking threads takes longer than the work.
const FEW_ENTITIES: u32 = 2_048;

const NOBODY: u32 = 0;
const DEFAULT_AUDIENCE: u32 = 1;

impl Audience {
    fn new(layers: Option<&RenderLayers>, range: Option<&VisibilityRange>) -> Self {
        let from_center = range.is_some_and(|range| range.use_aabb);
        let range =
            range.map_or([0.0, f32::MAX], |range| [range.start_margin.start, range.end_margin.end]);
        Self {
            layers: layers.unwrap_or_default().bits().to_vec(),
            range: range.map(f32::to_bits),
            from_center,
        }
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
    pub fn ranges(&self, layers: &RenderLayers) -> Vec<ShownRange> {
        let mut ranges = vec![ShownRange::default(); self.audiences.len() + 1];
        for (audience, &number) in &self.audiences {
            if audience.layers.iter().zip(layers.bits()).any(|(a, b)| a & b != 0) {
                let [start, end] = audience.range.map(f32::from_bits);
                ranges[number as usize] =
                    ShownRange { start, end, from_center: audience.from_center.into() };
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
            self.released.push((entity.into(), id));
        }
    }

    fn apply(&mut self, changes: &mut Changes) {
        self.ids.extend(changes.newcomers.drain(..));
        for (index, audience) in changes.audiences.drain(..) {
            changes.bounds[index].1.audience = self.audience_number(audience);
        }
        changes.bounds.drain(..).for_each(|(id, bounds)| self.bounds.set(id, bounds));
        changes.bounds.shrink_to(2 * self.length as usize);
        changes.newcomers.shrink_to(self.length as usize);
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

/// What one thread found. Most changes are only moves, so the rest is listed apart.
#[derive(Default)]
pub(crate) struct Changes {
    bounds: Vec<(u32, Bounds)>,
    /// Entities that may not be known by this id yet.
    newcomers: Vec<(MainEntity, u32)>,
    /// By index into `bounds`, audiences other than the default.
    audiences: Vec<(usize, Audience)>,
}

impl Changes {
    fn push(&mut self, placed: PlacedItem, is_unknown: bool) {
        let (affine, translation) = (placed.transform.affine(), placed.transform.translation());
        let center =
            placed.aabb.map_or(translation, |aabb| affine.transform_point3a(aabb.center).into());
        let radius = match placed.aabb {
            Some(aabb) if !placed.is_never_culled => {
                (affine.matrix3.abs() * aabb.half_extents).length().min(f32::MAX)
            }
            // Bevy does not cull what has no bounds either.
            _ => f32::MAX,
        };
        let is_visible = placed.visibility.is_none_or(|visibility| visibility.get());
        if is_visible && (placed.layers.is_some() || placed.range.is_some()) {
            self.audiences.push((self.bounds.len(), Audience::new(placed.layers, placed.range)));
        }
        if is_unknown || placed.id.is_changed() {
            self.newcomers.push((placed.entity.into(), placed.id.get()));
        }
        let audience = if is_visible { DEFAULT_AUDIENCE } else { NOBODY };
        self.bounds.push((placed.id.get(), Bounds { center, radius, translation, audience }));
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
    mut changes: Local<Parallel<Changes>>,
) {
    let table = table.into_inner().into_inner();
    table.length = sorted.ids.len();
    table.released.clear();
    table.released.shrink_to(table.length as usize);

    // The table is new, perhaps after the device was lost, or holds mostly audiences no longer in use.
    if table.audiences.is_empty() || table.audiences.len() > 2 * table.length as usize + 64 {
        table.audiences = [(Audience::new(None, None), DEFAULT_AUDIENCE)].into();
        all.par_iter().for_each_init(
            || changes.borrow_local_mut(),
            |changes, placed| changes.push(placed, true),
        );
    } else if table.length < FEW_ENTITIES {
        let mut changes = changes.borrow_local_mut();
        changed.iter().for_each(|placed| changes.push(placed, false));
    } else {
        changed.par_iter().for_each_init(
            || changes.borrow_local_mut(),
            |changes, placed| changes.push(placed, false),
        );
    }
    let Removals { ids, aabbs, layers, ranges, culling, disabling } = &mut *removals;
    let touched = aabbs
        .read()
        .chain(layers.read())
        .chain(ranges.read())
        .chain(culling.read())
        .chain(disabling.read());
    all.iter_many(touched).for_each(|placed| changes.borrow_local_mut().push(placed, true));

    // All ids are given up before any is taken, since they may have changed hands.
    for entity in ids.read().chain(&disabled).filter(|&entity| !all.contains(entity)) {
        table.release(entity);
    }
    for &(entity, id) in changes.iter_mut().flat_map(|changes| &changes.newcomers) {
        if table.ids.get(&entity) != Some(&id) {
            table.release(entity.id());
        }
    }
    changes.iter_mut().for_each(|changes| table.apply(changes));
    table.ids.shrink_to(4 * table.ids.len());
    table.bounds.trim(table.length);
    table.biases.trim(table.length);
}
