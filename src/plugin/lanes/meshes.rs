//! Picks the draw groups that the GPU orders out of the view's sorted entities. Each has a lane, or else
//! they all join the mixed lane.

use bevy::prelude::*;
use encase::ShaderType;

use super::{
    cuts::Cuts,
    groups::Groups,
    lane::{Drawable, Lane, Lanes, Shape, Source},
    means::Means,
    records::{Listing, Records},
};
use crate::plugin::{
    adapter::Kind,
    engine::{Buffers, Engine, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
    paint::Geometry,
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
    /// By lane, its group; or those that have joined.
    picked_groups: Vec<usize>,
    kinds: Mirror,
    /// See [`Source::Entities`].
    picked: GpuOrder,
    /// If a lane has several meshes. Keys are kinds, and ids are the elements that start a run.
    runs: GpuOrder,
    records: Records,
}

impl MeshLanes {
    /// Picks all these groups, or else none. `shapes` are those of their lanes, unless they join the
    /// mixed one. There are `entities` ids.
    pub fn prepare(
        &mut self,
        engine: &mut Engine,
        members: &mut Members,
        (groups, shapes): (&[usize], &[Shape]),
        entities: u32,
    ) -> Status {
        let before =
            (std::mem::take(&mut self.picked_groups), std::mem::take(&mut self.lanes.all).len());
        let prepared =
            if groups.is_empty() { Ok(()) } else { self.prepare_orders(engine, shapes, entities) };
        if groups.is_empty() || prepared.is_err() {
            (self.picked, self.runs, self.kinds) = default();
            return prepared;
        }
        let lane = |(&group, &shape): (&usize, _)| Lane {
            geometry: self.groups.all[group].geometry,
            shape,
            paint: None,
        };
        self.lanes.all.extend(groups.iter().zip(shapes).map(lane));
        self.picked_groups = groups.to_vec();
        members.by_id.upload(engine, entities);
        if self.groups.has_changed || (groups, shapes.len()) != (&before.0, before.1) {
            self.upload_kinds(engine);
        }
        Ok(())
    }

    fn prepare_orders(&mut self, engine: &mut Engine, shapes: &[Shape], entities: u32) -> Status {
        if !shapes.is_empty() {
            Source::Entities.require(engine)?;
        }
        let unsorted = |keys| OrderSpec { sorts: false, ..OrderSpec::new(keys, entities) };
        if shapes.iter().any(|shape| matches!(shape, Shape::Runs { .. })) {
            engine.require(COMMANDS)?;
            self.runs.prepare(engine, unsorted(RUN_KEYS))?;
        } else {
            self.runs = default();
        }
        self.picked.prepare(engine, OrderSpec { sorts: shapes.len() > 1, ..unsorted(LANE_KEYS) })
    }

    fn upload_kinds(&mut self, engine: &Engine) {
        let mut lane_of = vec![0; self.groups.all.len()];
        (1..).zip(&self.picked_groups).for_each(|(lane, &group)| lane_of[group] = lane);
        let on_gpu = |kind: &Option<Drawable>| {
            kind.map_or(default(), |kind| GpuKind {
                geometry: kind.geometry,
                lane: lane_of[kind.group],
            })
        };
        self.kinds.set(engine, &Vec::from_iter(self.groups.kinds.iter().map(on_gpu)));
    }

    /// How many members the GPU orders.
    pub fn picked_members(&self) -> u32 {
        self.picked_groups.iter().map(|&group| self.groups.all[group].size.members).sum()
    }

    /// Once Bevy has made this frame's buffers and bind groups. `listed` are the inputs of the
    /// meshes that the CPU has a place for, after that many `reserved` records.
    pub fn bind(
        &mut self,
        engine: &Engine,
        members: &Members,
        (reserved, listed): (u32, &[u32]),
        means: &Means,
    ) {
        let listing = Listing { reserved, listed, picked: self.picked_members() };
        let most =
            (members.count + members.held.len() as u32).min(members.room.saturating_sub(reserved));
        self.records.prepare(engine, &means.inputs, listing, most);
        for group in &mut self.groups.all {
            group.paint = self.records.bind_group.as_ref().and_then(|records| {
                let Kind { pipeline, material, mesh, .. } = group.kind;
                means.assets.paint(pipeline, records, Some(material), Some(mesh))
            });
        }
        for (lane, &group) in self.lanes.all.iter_mut().zip(&self.picked_groups) {
            lane.paint.clone_from(&self.groups.all[group].paint);
        }
    }

    /// The records of this frame, if it has any.
    pub fn records(&self) -> Option<&wgpu::Buffer> {
        self.records.buffer()
    }

    /// What it takes to get from a picked element to its member and its kind. Nothing if none are picked.
    pub fn picking<'a>(&'a self, members: &'a Members, entities: &'a GpuOrder) -> Buffers<'a> {
        let Some(picked) = self.picked.ready() else { return Vec::new() };
        let mut buffers =
            vec![("members", members.by_id.binding()), ("kinds", self.kinds.binding())];
        buffers.extend(entities.named(["entity_keys", "entity_ids", "entity_args"]));
        buffers.extend(picked.named(Source::PICKED));
        buffers
    }

    pub fn record_picking<'a>(&'a self, recording: &mut Recording<'a>, picking: &Buffers<'a>) {
        for order in [&self.picked, &self.runs] {
            order.record(recording, || picking.clone());
        }
    }

    pub fn record_draws<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        cuts: &'a Cuts,
        entities: &'a GpuOrder,
    ) {
        let engine = recording.engine;
        let picked = || self.picked.named(Source::PICKED).into();
        self.lanes.record(recording, Source::Entities, || {
            [cuts.buffers(entities, engine), picked()].concat()
        });
        let Some(runs) = self.runs.ready() else { return };
        let mut buffers = self.lanes.buffers();
        buffers.push(("kinds", self.kinds.binding()));
        buffers.extend(runs.named(["run_kinds", "run_starts", "run_args"]));
        recording.dispatch(COMMANDS, &buffers, self.picked_members().max(self.lanes.draw_count()));
    }

    pub fn record_records<'a>(&'a self, recording: &mut Recording<'a>, picking: Buffers<'a>) {
        self.records.record(recording, picking);
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(encase GpuKind { geometry, lane } == "Kind" in "kernels/draw/commands.wgsl");
}
