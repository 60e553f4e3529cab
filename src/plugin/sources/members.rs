//! Takes marked meshes out of Bevy's transparent phase as it queues them, and keeps them by id.

use std::{collections::BTreeMap, sync::Arc};

use bevy::{
    ecs::entity::EntityHashSet,
    pbr::{RenderGpuCulledEntities, collect_gpu_culled_meshes, collect_meshes_for_gpu_building},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, Render, RenderSystems,
        camera::{DirtySpecializationSystems, DirtySpecializations},
        sync_world::MainEntity,
        view::RenderVisibleEntities,
    },
};
use bytemuck::{Pod, Zeroable};

use super::{cameras::View, marks::Marks, sort_groups::SortGroups, table::EntityTable};
use crate::plugin::{
    adapter::{self, Kind, MeshAssets, Phases, Queue, Queued, RECORD_SIZE},
    diagnostics::{Counts, GpuSortDiagnostics},
    engine::{Engine, KernelName, PagedArray, max_elements},
    schedule::ExtractSources,
};

/// Nothing can be drawn without it, so no mesh is taken before it has compiled.
pub(crate) const RECORDS: KernelName = KernelName::new("kernels/draw/records.wgsl");

pub(crate) fn finish(render_app: &mut SubApp) {
    let has_news = |table: Option<Res<EntityTable>>,
                    known: Res<WithTriangles>,
                    marks: Extract<Res<Marks>>,
                    groups: Res<SortGroups>| {
        table.is_some_and(|it| {
            !it.released.is_empty()
                || !groups.changed.is_empty()
                || !Arc::ptr_eq(&known.0, &marks.with_triangles)
        })
    };
    let in_use = |table: Res<EntityTable>, views: Query<(), With<View>>| {
        !views.is_empty() && (table.length > 0 || !table.released.is_empty())
    };
    let give_back = give_back.run_if(has_news).after(ExtractSources);
    let show_to_new_views = show_to_new_views
        .run_if(any_match_filter::<Added<RenderVisibleEntities>>)
        .after(collect_meshes_for_gpu_building)
        .before(collect_gpu_culled_meshes);
    render_app.world_mut().register_required_components::<View, Members>();
    render_app
        .init_resource::<adapter::MeshDrawFunction>()
        .init_resource::<WithTriangles>()
        .add_systems(ExtractSchedule, give_back.in_set(DirtySpecializationSystems::CheckForChanges))
        .add_systems(Render, show_to_new_views.in_set(RenderSystems::PrepareMeshes))
        .add_systems(Render, take_items.run_if(in_use).in_set(RenderSystems::QueueSweep));
}

/// The meshes that a `SortTriangles` reaches, by their entities in the main world.
#[derive(Resource, Default)]
struct WithTriangles(Arc<EntityHashSet>);

/// `Member` in `types.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Member {
    pub input: u32,
    pub kind: u32,
}

/// The marked meshes that the plugin draws in one view.
#[derive(Component, Default)]
pub(crate) struct Members {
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
    /// By id, the meshes whose triangles are to be sorted, and how many they have. It is decided in
    /// each frame how one is drawn, which may be as a member.
    pub held: BTreeMap<u32, (Queued, u32)>,
    /// In this frame.
    pub held_have_changed: bool,
    /// How many there are records for.
    pub room: u32,
}

impl Members {
    /// Returns whether the mesh can be a member.
    pub fn insert(&mut self, id: u32, &Queued { input, kind, is_plain, .. }: &Queued) -> bool {
        self.remove(id);
        if !is_plain || self.count >= self.room {
            return false;
        }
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
        true
    }

    pub fn contains(&self, id: u32) -> bool {
        self.by_id.get(id).kind != 0
    }

    pub fn remove(&mut self, id: u32) {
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

/// Returns to Bevy the meshes whose id is gone or has changed, the disabled too, and those that have
/// gained or lost `SortTriangles` or a `SortGroup`.
fn give_back(
    table: Res<EntityTable>,
    groups: Res<SortGroups>,
    mut with_triangles: ResMut<WithTriangles>,
    mut dirty: ResMut<DirtySpecializations>,
    world: Extract<&World>,
) {
    let mut entities = Vec::from_iter(table.released.iter().map(|(entity, _)| entity.id()));
    entities.extend(&groups.changed);
    let now = &world.resource::<Marks>().with_triangles;
    if !Arc::ptr_eq(&with_triangles.0, now) {
        entities.extend(
            std::mem::replace(&mut with_triangles.0, now.clone()).symmetric_difference(now),
        );
    }
    let meshes = entities.into_iter().filter(|&entity| world.get::<Mesh3d>(entity).is_some());
    adapter::requeue(&mut dirty, meshes.map(MainEntity::from));
}

fn show_to_new_views(table: Res<EntityTable>, mut gpu_culled: If<ResMut<RenderGpuCulledEntities>>) {
    adapter::show_to_new_views(&mut gpu_culled, |entity| table.ids.contains_key(entity));
}

fn take_items(
    mut views: Query<(&View, &mut Members)>,
    mut phases: Phases,
    table: ResMut<EntityTable>,
    engine: Option<ResMut<Engine>>,
    mut counts: ResMut<Counts>,
    (queue, assets): (Queue, MeshAssets),
    (with_triangles, groups): (Res<WithTriangles>, Res<SortGroups>),
) {
    let table = table.into_inner();
    let room = engine.filter(|_| queue.has_inputs() && table.length > 0).map_or(0, |mut engine| {
        engine.require(RECORDS).map_or(0, |()| max_elements(&engine, RECORD_SIZE))
    });
    let mut inspect = queue.inspector();
    for (view, members) in &mut views {
        let members = members.into_inner();
        (members.has_changed, members.held_have_changed, members.left_some) = default();
        members.room = room;
        if members.count > 0 || !members.held.is_empty() {
            let released = table.released.iter().map(|(_, id)| id);
            let dequeued = queue.dequeued(view.camera).filter_map(|entity| table.ids.get(entity));
            for id in released.chain(dequeued) {
                members.remove(*id);
                members.held_have_changed |= members.held.remove(id).is_some();
            }
        }
        members.by_id.trim(table.length);
        let Some(phase) =
            phases.of(view.camera).filter(|_| table.length > 0 && !queue.has_oit(view.camera))
        else {
            continue;
        };

        let queued = phase.items.len();
        let (mut special, mut waiting) = (0, 0);
        phase.items.retain(|(_, entity), item| {
            let Some(&id) = table.ids.get(entity) else { return true };
            let Some((queued, bias)) = inspect(item) else { return true };
            table.set_material_bias(id, bias);
            let Some(mut queued) = queued else {
                waiting += 1;
                return true;
            };
            queued.kind.is_grouped = groups.contains(entity.id());
            if with_triangles.0.contains(&entity.id()) {
                match assets.meshes.triangles(queued.kind.mesh) {
                    Some(triangles) => {
                        members.held.insert(id, (queued, triangles));
                        members.held_have_changed = true;
                        return false;
                    }
                    None => warn_once!("`SortTriangles` sorts only lists of triangles. Lines, points and strips, as of {}, are drawn in their own order.", entity.id()),
                }
            }
            let stays = !members.insert(id, &queued);
            *if queued.is_plain { &mut waiting } else { &mut special } += u32::from(stays);
            stays
        });
        phase.items.shrink_to(4 * queued);
        members.left_some = special + waiting > 0;
        counts.add(GpuSortDiagnostics::MESHES_DEFORMED_OR_LIGHTMAPPED, special);
        counts.add(GpuSortDiagnostics::MESHES_WITHOUT_GPU, waiting);
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(pod Member { input, kind } == "Member" in "kernels/draw/records.wgsl");
}
