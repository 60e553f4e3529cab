//! A lane for each draw group that the GPU orders, picked out of the view's sorted entities.

use bevy::prelude::*;
use encase::ShaderType;

use super::{
    cuts::Cuts,
    groups::{Drawable, Groups},
    lane::{Lane, Lanes, Shape, Source},
    records::Records,
};
use crate::plugin::{
    adapter::{Geometry, Kind, MeshAssets, MeshInputs},
    engine::{Buffers, Engine, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
    sources::members::Members,
    status::Status,
};

const LANE_KEYS: KernelName = KernelName::new("kernels/draw/lane_keys.wgsl");
const RUN_KEYS: KernelName = KernelName::new("kernels/draw/run_keys.wgsl");
const COMMANDS: KernelName = KernelName::new("kernels/draw/commands.wgsl");

/// `Kind` in `types.wgsl`.
#[derive(Default, ShaderType)]
pub(super) struct GpuKind {
    geometry: Geometry,
    lane: u32,
}

#[derive(Component, Default)]
pub(crate) struct MeshLanes {
    pub groups: Groups,
    pub lanes: Lanes,
    /// By lane, its group.
    lane_groups: Vec<usize>,
    kinds: Mirror,
    /// See [`Source::Entities`].
    picked: GpuOrder,
    /// If a lane has several meshes. Keys are kinds, and ids are the elements that start a run.
    runs: GpuOrder,
    records: Records,
}

impl MeshLanes {
    /// Gives each of these groups a lane, or else none of them. There are `entities` ids.
    pub fn prepare(
        &mut self,
        engine: &mut Engine,
        members: &mut Members,
        wanted: &[(usize, Shape)],
        entities: u32,
    ) -> Status {
        let before = std::mem::take(&mut self.lane_groups);
        self.lanes.all.clear();
        let prepared = self.prepare_orders(engine, wanted, entities);
        if wanted.is_empty() || prepared.is_err() {
            (self.picked, self.runs, self.kinds) = default();
            return prepared;
        }
        let lane = |&(group, shape): &(usize, _)| Lane {
            geometry: self.groups.all[group].geometry,
            shape,
            paint: None,
        };
        self.lanes.all.extend(wanted.iter().map(lane));
        self.lane_groups.extend(wanted.iter().map(|(group, _)| group));
        members.by_id.upload(engine, entities);
        if self.groups.has_changed || self.lane_groups != before {
            self.upload_kinds(engine);
        }
        Ok(())
    }

    fn prepare_orders(
        &mut self,
        engine: &mut Engine,
        wanted: &[(usize, Shape)],
        entities: u32,
    ) -> Status {
        if wanted.is_empty() {
            return Ok(());
        }
        Source::Entities.require(engine)?;
        let unsorted = |keys| OrderSpec { sorts: false, ..OrderSpec::new(keys, entities) };
        if wanted.iter().any(|(_, shape)| matches!(shape, Shape::Runs { .. })) {
            engine.require(COMMANDS)?;
            self.runs.prepare(engine, unsorted(RUN_KEYS))?;
        } else {
            self.runs = default();
        }
        self.picked.prepare(engine, OrderSpec { sorts: wanted.len() > 1, ..unsorted(LANE_KEYS) })
    }

    fn upload_kinds(&mut self, engine: &Engine) {
        let mut lane_of = vec![0; self.groups.all.len()];
        (1..).zip(&self.lane_groups).for_each(|(lane, &group)| lane_of[group] = lane);
        let on_gpu = |kind: &Option<Drawable>| {
            kind.map_or(default(), |kind| GpuKind {
                geometry: kind.geometry,
                lane: lane_of[kind.group],
            })
        };
        self.kinds.set(engine, &Vec::from_iter(self.groups.kinds.iter().map(on_gpu)));
    }

    /// How many members are in a lane.
    pub fn picked_members(&self) -> u32 {
        self.lane_groups.iter().map(|&group| self.groups.all[group].size.members).sum()
    }

    /// Once Bevy has made this frame's buffers and bind groups. `listed` are the inputs of the
    /// members that the CPU has ordered.
    pub fn bind(
        &mut self,
        engine: &Engine,
        members: &Members,
        listed: &[u32],
        inputs: &MeshInputs,
        assets: &MeshAssets,
    ) {
        self.records.prepare(engine, inputs, listed, self.picked_members(), members.count);
        for group in &mut self.groups.all {
            group.paint = self.records.bind_group.as_ref().and_then(|records| {
                let Kind { pipeline, material, mesh } = group.kind;
                assets.paint(pipeline, records, Some(material), Some(mesh))
            });
        }
        for (lane, &group) in self.lanes.all.iter_mut().zip(&self.lane_groups) {
            lane.paint.clone_from(&self.groups.all[group].paint);
        }
    }

    /// What it takes to get from an element of a lane to its member and its kind.
    fn picking<'a>(
        &'a self,
        engine: &'a Engine,
        members: &'a Members,
        entities: &'a GpuOrder,
    ) -> Buffers<'a> {
        let mut buffers = match self.lanes.all.is_empty() {
            true => vec![("members", engine.zeros.as_entire_buffer_binding())],
            false => vec![("members", members.by_id.binding()), ("kinds", self.kinds.binding())],
        };
        buffers
            .extend(entities.named_or_empty(["entity_keys", "entity_ids", "entity_args"], engine));
        buffers.extend(
            self.picked.named_or_empty(["picked_lanes", "picked_ranks", "picked_args"], engine),
        );
        buffers
    }

    pub fn record_picking<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        members: &'a Members,
        entities: &'a GpuOrder,
    ) {
        let engine = recording.engine;
        for order in [&self.picked, &self.runs] {
            order.record(recording, || self.picking(engine, members, entities));
        }
    }

    pub fn record_draws<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        cuts: &'a Cuts,
        entities: &'a GpuOrder,
    ) {
        let engine = recording.engine;
        let picked = || self.picked.named(["picked_lanes", "picked_ranks", "picked_args"]).into();
        self.lanes.record(recording, Source::Entities, || {
            [cuts.buffers(entities, engine), picked()].concat()
        });
        let Some(runs) = self.runs.ready() else { return };
        let mut buffers = self.lanes.buffers();
        buffers.push(("kinds", self.kinds.binding()));
        buffers.extend(runs.named(["run_kinds", "run_starts", "run_args"]));
        recording.dispatch(COMMANDS, &buffers, self.picked_members().max(self.lanes.draw_count()));
    }

    pub fn record_records<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        members: &'a Members,
        entities: &'a GpuOrder,
    ) {
        let engine = recording.engine;
        self.records.record(recording, || self.picking(engine, members, entities));
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(encase GpuKind { geometry, lane } == "Kind" in "kernels/draw/commands.wgsl");
}
