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
    listed: u32,
    frame: u32,
}

#[derive(Default)]
pub(super) struct Records {
    count: u32,
    params: Mirror,
    listed: Mirror,
    inputs: Option<[wgpu::Buffer; 2]>,
    records: GpuArray,
    pub bind_group: Option<BindGroup>,
}

impl Records {
    /// First come the `listed` inputs, then at most `picked` that the GPU orders. The view has `members` in all.
    pub fn prepare(
        &mut self,
        engine: &Engine,
        inputs: &MeshInputs,
        listed: &[u32],
        picked: u32,
        members: u32,
    ) {
        self.count = listed.len() as u32 + picked;
        self.inputs = inputs.buffers().filter(|_| self.count > 0);
        if self.inputs.is_none() {
            *self = default();
            return;
        }
        self.params.set(engine, &Params { listed: listed.len() as u32, frame: inputs.timestamp() });
        self.listed.set_bytes(engine, bytemuck::cast_slice(listed));
        if self.records.fit(engine, members, RECORD_SIZE) {
            self.bind_group = Some(inputs.bind_group(self.records.buffer()));
        }
    }

    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        picking: impl FnOnce() -> Buffers<'a>,
    ) {
        let Some([current, previous]) = &self.inputs else { return };
        let mut buffers = picking();
        buffers.extend([
            ("params", self.params.binding()),
            ("listed_inputs", self.listed.binding()),
            ("inputs", current.as_entire_buffer_binding()),
            ("previous_inputs", previous.as_entire_buffer_binding()),
            ("records", self.records.binding()),
        ]);
        recording.dispatch(RECORDS, &buffers, self.count);
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(encase Params { listed, frame } == "Params" in "kernels/draw/records.wgsl");
}
