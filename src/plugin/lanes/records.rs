//! Bevy's records of a view's members, written in drawing order so that material shaders need no change.

use bevy::{prelude::*, render::render_resource::BindGroup};
use encase::ShaderType;

use crate::plugin::{
    adapter::{MeshInputs, RECORD_SIZE},
    engine::{Buffers, Engine, GpuArray, Mirror, Recording},
    sources::members::RECORDS,
};

/// `Params` in `records.wgsl`.
#[derive(ShaderType)]
pub(super) struct Params {
    first: u32,
    listed: u32,
    frame: u32,
}

/// Which records a view has, in the order in which they lie.
pub(crate) struct Listing<'a> {
    /// How many are left for the emitters'.
    pub reserved: u32,
    /// The inputs of the meshes that the CPU knows a place for.
    pub listed: &'a [u32],
    /// At most this many follow that the GPU orders.
    pub picked: u32,
}

#[derive(Default)]
pub(super) struct Records {
    count: u32,
    params: Mirror,
    listed: Mirror,
    /// This frame's inputs, the last one's, and where the records go.
    buffers: Option<[wgpu::Buffer; 3]>,
    own: GpuArray,
    pub bind_group: Option<BindGroup>,
}

impl Records {
    /// `most` is how many meshes the view may show.
    pub fn prepare(&mut self, engine: &Engine, inputs: &MeshInputs, listing: Listing, most: u32) {
        let Listing { reserved, listed, picked } = listing;
        if listed.is_empty() && picked == 0 {
            *self = default();
            return;
        }
        if self.own.fit(engine, reserved + most, RECORD_SIZE) {
            self.bind_group = Some(inputs.bind_group(self.own.buffer()));
        }
        let params =
            Params { first: reserved, listed: listed.len() as u32, frame: inputs.timestamp() };
        self.listed.set_slice(engine, listed);
        self.aim(engine, inputs, params, picked, Some(self.own.buffer().clone()));
    }

    /// Has records written into Bevy's own buffer, which lacks those of meshes that it culls on the GPU.
    /// Each of `meshes` is the index of an input and that of its record.
    pub fn prepare_for_bevy(&mut self, engine: &Engine, inputs: &MeshInputs, meshes: &[[u32; 2]]) {
        let params =
            Params { first: u32::MAX, listed: meshes.len() as u32, frame: inputs.timestamp() };
        self.listed.set_slice(engine, meshes);
        self.aim(engine, inputs, params, 0, inputs.bevy_s_records());
    }

    fn aim(
        &mut self,
        engine: &Engine,
        inputs: &MeshInputs,
        params: Params,
        picked: u32,
        records: Option<wgpu::Buffer>,
    ) {
        self.count = params.listed + picked;
        self.params.set(engine, &params);
        self.buffers = inputs
            .buffers()
            .zip(records)
            .map(|([current, previous], records)| [current, previous, records]);
    }

    pub fn buffer(&self) -> Option<&wgpu::Buffer> {
        self.buffers.as_ref().map(|[.., records]| records)
    }

    /// `picking` is empty if none are picked.
    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, mut picking: Buffers<'a>) {
        let Some(buffers) = &self.buffers else { return };
        if picking.is_empty() {
            let zeros = recording.engine.zeros.as_entire_buffer_binding();
            picking.extend(
                ["entity_ids", "picked_ranks", "picked_args", "members"]
                    .map(|name| (name, zeros.clone())),
            );
        }
        let names = ["inputs", "previous_inputs", "records"].into_iter();
        picking.extend(names.zip(buffers.iter().map(wgpu::Buffer::as_entire_buffer_binding)));
        picking
            .extend([("params", self.params.binding()), ("listed_inputs", self.listed.binding())]);
        recording.dispatch(RECORDS, &picking, self.count);
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(encase Params { first, listed, frame } == "Params" in "kernels/draw/records.wgsl");
}
