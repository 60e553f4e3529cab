//! Takes marked meshes out of Bevy's transparent phase as it queues them, and keeps them by id.

use bevy::{
    asset::UntypedAssetId,
    core_pipeline::{
        core_3d::{Transparent3d, TransparentSortingInfo3d},
        oit::OrderIndependentTransparencySettings,
    },
    ecs::system::SystemParam,
    pbr::{
        DrawMaterial, MeshPipeline, RenderGpuCulledEntities, RenderMaterialInstances,
        RenderMeshInstances,
    },
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract,
        camera::DirtySpecializations,
        render_phase::{DrawFunctions, ViewSortedRenderPhases},
        render_resource::{CachedRenderPipelineId, PipelineCache},
        view::{ExtractedView, RenderVisibleEntities},
    },
};
use bytemuck::{Pod, Zeroable};

use super::{ViewDraws, records};
use crate::{
    GpuSortDiagnostics,
    plugin::{
        buffers::PagedArray, diagnostics::Counts, engine::Engine, entities::table::EntityTable,
        views::SortViews,
    },
};

/// `Member` in `types.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Member {
    pub input: u32,
    pub kind: u32,
}

/// What decides how an entity is drawn. Most entities share theirs with many others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    pub pipeline: CachedRenderPipelineId,
    pub material: UntypedAssetId,
    pub mesh: AssetId<Mesh>,
}

/// The marked meshes that the plugin draws in one view.
#[derive(Default)]
pub(super) struct Members {
    pub by_id: PagedArray<Member>,
    pub count: u32,
    /// Each kind and how many members it has, by its number less one.
    pub kinds: Vec<(Kind, u32)>,
    numbers: HashMap<Kind, u32>,
    unused_numbers: Vec<u32>,
    /// In this frame.
    pub has_changed: bool,
    /// Whether Bevy still draws some marked meshes.
    pub left_some: bool,
}

impl Members {
    fn insert(&mut self, id: u32, input: u32, kind: Kind) {
        self.remove(id);
        let number = *self.numbers.entry(kind).or_insert_with(|| match self.unused_numbers.pop() {
            Some(number) => number,
            None => {
                self.kinds.push((kind, 0));
                self.kinds.len() as u32
            }
        });
        let entry = &mut self.kinds[number as usize - 1];
        *entry = (kind, entry.1 + 1);
        self.by_id.set(id, Member { input, kind: number });
        self.count += 1;
        self.has_changed = true;
    }

    fn remove(&mut self, id: u32) {
        let number = self.by_id.get(id).kind;
        if number == 0 {
            return;
        }
        let (kind, members) = &mut self.kinds[number as usize - 1];
        *members -= 1;
        if *members == 0 {
            self.numbers.remove(kind);
            self.unused_numbers.push(number);
        }
        self.by_id.set(id, Member::zeroed());
        self.count -= 1;
        self.has_changed = true;
    }
}

/// Has Bevy queue again the meshes whose id is gone or has changed.
pub(super) fn give_back(
    table: If<Res<EntityTable>>,
    mut dirty: ResMut<DirtySpecializations>,
    meshes: Extract<Query<(), With<Mesh3d>>>,
) {
    let released = table.released.iter().map(|&(entity, _)| entity);
    dirty.changed_renderables.extend(released.filter(|entity| meshes.contains(entity.id())));
}

/// Bevy shows a camera only those meshes with `NoCpuCulling` that came after it, or changed layers.
pub(super) fn show_to_new_views(
    table: Res<EntityTable>,
    mut gpu_culled: If<ResMut<RenderGpuCulledEntities>>,
) {
    let RenderGpuCulledEntities { entities, changed_layers, .. } = &mut **gpu_culled;
    changed_layers.extend(entities.keys().filter(|&entity| table.ids.contains_key(entity)));
}

/// Tells which transparent items the plugin can draw.
#[derive(SystemParam)]
pub(super) struct Items<'w> {
    meshes: Res<'w, RenderMeshInstances>,
    materials: Res<'w, RenderMaterialInstances>,
    pipelines: Res<'w, PipelineCache>,
    mesh_pipeline: Res<'w, MeshPipeline>,
}

impl Items<'_> {
    /// Whether the pipeline reads nothing of a mesh but its record. `None` in the frame
    /// in which it is queued, since it cannot be looked up yet.
    fn is_plain(&self, pipeline: CachedRenderPipelineId) -> Option<bool> {
        self.pipelines.pipelines().nth(pipeline.id())?;
        let layouts = &self.pipelines.get_render_pipeline_descriptor(pipeline).layout;
        Some(
            layouts.get(super::render::MESH_GROUP)
                == Some(&self.mesh_pipeline.mesh_layouts.model_only),
        )
    }

    fn input_and_kind(&self, item: &Transparent3d) -> Option<(u32, Kind)> {
        let mesh = self.meshes.render_mesh_queue_data(item.entity.1)?;
        let material = self.materials.instances.get(&item.entity.1)?.asset_id;
        Some((
            mesh.current_uniform_index.0,
            Kind { pipeline: item.pipeline, material, mesh: mesh.mesh_asset_id() },
        ))
    }
}

pub(super) fn take_items(
    mut draws: ResMut<ViewDraws>,
    mut phases: ResMut<ViewSortedRenderPhases<Transparent3d>>,
    table: ResMut<EntityTable>,
    mut engine: Option<ResMut<Engine>>,
    mut counts: ResMut<Counts>,
    views: Query<(
        &ExtractedView,
        &RenderVisibleEntities,
        Has<OrderIndependentTransparencySettings>,
    )>,
    sort_views: Res<SortViews>,
    dirty: Res<DirtySpecializations>,
    draw_functions: Res<DrawFunctions<Transparent3d>>,
    items: Items,
) {
    let table = table.into_inner();
    let draw_material = draw_functions.read().id::<DrawMaterial>();
    let has_inputs = matches!(*items.meshes, RenderMeshInstances::GpuBuilding(_));
    let room = match &mut engine {
        Some(engine) if has_inputs && table.length > 0 => records::room(engine),
        _ => 0,
    };
    let mut plain_pipelines = HashMap::new();

    let mut previous = std::mem::take(&mut draws.0);
    for &entity in sort_views.keys() {
        let Ok((view, visible, has_oit)) = views.get(entity) else { continue };
        let Some(phase) = phases.get_mut(&view.retained_view_entity) else { continue };
        let members = &mut draws
            .entry(entity)
            .or_insert(previous.remove(&entity).unwrap_or_default())
            .members;
        (members.has_changed, members.left_some) = (false, false);

        if members.count > 0 {
            table.released.iter().for_each(|&(_, id)| members.remove(id));
            let dequeued = visible
                .get::<Mesh3d>()
                .into_iter()
                .flat_map(|visible| dirty.iter_to_dequeue(view.retained_view_entity, visible));
            dequeued.filter_map(|entity| table.ids.get(entity)).for_each(|&id| members.remove(id));
        }
        members.by_id.trim(table.length);
        if has_oit || table.length == 0 {
            continue;
        }

        let queued = phase.items.len();
        let (mut special, mut waiting) = (0, 0);
        phase.items.retain(|(_, entity), item| {
            let (Some(&id), TransparentSortingInfo3d::Sorted { depth_bias, .. }) =
                (table.ids.get(entity), item.sorting_info)
            else {
                return true;
            };
            if item.draw_function != draw_material {
                return true;
            }
            table.biases.set(id, depth_bias);
            let is_plain = *plain_pipelines
                .entry(item.pipeline)
                .or_insert_with(|| items.is_plain(item.pipeline));
            match (is_plain, items.input_and_kind(item)) {
                (Some(true), Some((input, kind))) if members.count < room => {
                    members.insert(id, input, kind);
                    return false;
                }
                (Some(false), _) => special += 1,
                _ => waiting += 1,
            }
            true
        });
        phase.items.shrink_to(4 * queued);
        members.left_some = special + waiting > 0;
        counts.add(GpuSortDiagnostics::MESHES_DEFORMED_OR_LIGHTMAPPED, special);
        counts.add(GpuSortDiagnostics::MESHES_WITHOUT_GPU, waiting);
    }
}
