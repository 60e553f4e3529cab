//! Takes marked meshes out of Bevy's transparent phase as it queues them, and keeps them by id.

use bevy::{
    pbr::{RenderGpuCulledEntities, collect_gpu_culled_meshes, collect_meshes_for_gpu_building},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, Render, RenderSystems,
        camera::{DirtySpecializationSystems, DirtySpecializations},
        view::RenderVisibleEntities,
    },
};
use bytemuck::{Pod, Zeroable};

use super::{
    cameras::View,
    table::{EntityTable, extract_entities},
};
use crate::plugin::{
    adapter::{self, Kind, Phases, Queue, Queued, RECORD_SIZE},
    diagnostics::{Counts, GpuSortDiagnostics},
    engine::{Engine, KernelName, PagedArray, max_elements},
};

/// Nothing can be drawn without it, so no mesh is taken before it has compiled.
pub(crate) const RECORDS: KernelName = KernelName::new("kernels/draw/records.wgsl");

pub(crate) fn finish(render_app: &mut SubApp) {
    let has_released =
        |table: Option<Res<EntityTable>>| table.is_some_and(|it| !it.released.is_empty());
    let give_back = give_back.run_if(has_released).after(extract_entities);
    let show_to_new_views = show_to_new_views
        .run_if(any_match_filter::<Added<RenderVisibleEntities>>)
        .after(collect_meshes_for_gpu_building)
        .before(collect_gpu_culled_meshes);
    render_app.world_mut().register_required_components::<View, Members>();
    render_app
        .init_resource::<adapter::MeshDrawFunction>()
        .add_systems(ExtractSchedule, give_back.in_set(DirtySpecializationSystems::CheckForChanges))
        .add_systems(Render, show_to_new_views.in_set(RenderSystems::PrepareMeshes))
        .add_systems(
            Render,
            take_items.run_if(any_with_component::<View>).in_set(RenderSystems::QueueSweep),
        );
}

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

/// Returns to Bevy the meshes whose id is gone or has changed, the disabled too.
fn give_back(
    table: Res<EntityTable>,
    mut dirty: ResMut<DirtySpecializations>,
    world: Extract<&World>,
) {
    let released = table.released.iter().map(|&(entity, _)| entity);
    adapter::requeue(
        &mut dirty,
        released.filter(|entity| world.get::<Mesh3d>(entity.id()).is_some()),
    );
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
    queue: Queue,
) {
    let table = table.into_inner();
    let room = engine.filter(|_| queue.has_inputs() && table.length > 0).map_or(0, |mut engine| {
        engine.require(RECORDS).map_or(0, |()| max_elements(&engine, RECORD_SIZE))
    });
    let mut inspect = queue.inspector();
    for (view, members) in &mut views {
        let members = members.into_inner();
        (members.has_changed, members.left_some) = (false, false);
        if members.count > 0 {
            let released = table.released.iter().map(|(_, id)| id);
            let dequeued = queue.dequeued(view.camera).filter_map(|entity| table.ids.get(entity));
            released.chain(dequeued).for_each(|&id| members.remove(id));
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
            table.biases.set(id, bias);
            match queued {
                Queued::Plain { input, kind } if members.count < room => {
                    members.insert(id, input, kind);
                    return false;
                }
                Queued::Special => special += 1,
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

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(pod Member { input, kind } == "Member" in "kernels/draw/records.wgsl");
}
