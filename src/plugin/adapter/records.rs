//! Bevy's record of a mesh, which material shaders read, and the input that it is made from.

use std::any::TypeId;

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    diagnostic::FrameCount,
    ecs::system::SystemParam,
    pbr::{MeshInputUniform, MeshPipeline, MeshUniform, MorphUniforms, SkinUniforms},
    prelude::*,
    render::{
        batching::gpu_preprocessing::BatchedInstanceBuffers,
        render_resource::{BindGroup, Buffer, PipelineCache},
        renderer::RenderDevice,
    },
};
use bytemuck::Pod;
use encase::{ShaderSize, ShaderType, internal::WriteInto};

pub(crate) const RECORD_SIZE: usize = MeshUniform::SHADER_SIZE.get() as usize;

/// A record as the GPU has it.
pub(crate) type Record = [[u32; 4]; RECORD_SIZE / 16];

pub(super) fn as_shaders_read<Bytes: Pod>(value: &(impl ShaderType + WriteInto)) -> Bytes {
    let mut bytes = Bytes::zeroed();
    encase::StorageBuffer::new(bytemuck::bytes_of_mut(&mut bytes))
        .write(value)
        .expect("room for it");
    bytes
}

#[derive(SystemParam)]
pub(crate) struct MeshInputs<'w> {
    inputs: Option<Res<'w, BatchedInstanceBuffers<MeshUniform, MeshInputUniform>>>,
    mesh_pipeline: Res<'w, MeshPipeline>,
    pipelines: Res<'w, PipelineCache>,
    device: Res<'w, RenderDevice>,
    frame: Res<'w, FrameCount>,
    skins: Res<'w, SkinUniforms>,
    morphs: Res<'w, MorphUniforms>,
}

impl MeshInputs<'_> {
    /// This frame's inputs and last frame's. They are in place from `PrepareBindGroups` on.
    pub fn buffers(&self) -> Option<[wgpu::Buffer; 2]> {
        let inputs = self.inputs.as_ref()?;
        let buffers = [
            inputs.current_input_buffer.buffer().buffer()?,
            inputs.previous_input_buffer.buffer()?,
        ];
        Some(buffers.map(|buffer| wgpu::Buffer::clone(buffer)))
    }

    /// What an input that changed in this frame is stamped with.
    pub fn timestamp(&self) -> u32 {
        self.frame.0
    }

    /// Where Bevy puts the records of its own transparent items.
    pub fn bevy_s_records(&self) -> Option<wgpu::Buffer> {
        let phase =
            self.inputs.as_ref()?.phase_instance_buffers.get(&TypeId::of::<Transparent3d>())?;
        Some(wgpu::Buffer::clone(phase.data_buffer.buffer()?))
    }

    /// A mesh's first joint and its morph descriptor, each all ones if it has none.
    pub fn pose(&self, input: u32) -> Option<[u32; 2]> {
        let input = self.inputs.as_ref()?.current_input_buffer.get_unchecked(input);
        Some([input.current_skin_index, input.morph_descriptor_index])
    }

    /// The joints, the morph descriptors and their weights, from `PrepareBindGroups` on.
    pub fn pose_buffers(&self) -> [Option<&Buffer>; 3] {
        let descriptors = self.morphs.descriptors_buffer.as_ref().and_then(|it| it.buffer());
        [Some(&self.skins.current_buffer), descriptors, self.morphs.current_buffer.buffer()]
    }

    pub fn bind_group(&self, records: &wgpu::Buffer) -> BindGroup {
        self.mesh_pipeline.mesh_layouts.model_only(
            &self.device,
            &self.pipelines,
            &records.as_entire_binding(),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    /// The size of a struct in the kernel, and its members' offsets.
    fn layout(name: &str) -> (usize, Vec<usize>) {
        let source = include_str!("../../../assets/shaders/kernels/draw/records.wgsl");
        let structs = &source[source.find("struct Input").unwrap()..source.find("@group").unwrap()];
        crate::twins::layout_of(name, structs)
    }

    #[test]
    fn inputs_are_laid_out_as_bevy_writes_them() {
        macro_rules! offsets {
            ($($field:ident)*) => { vec![$(offset_of!(MeshInputUniform, $field)),*] };
        }
        let offsets = offsets!(
            world_from_local lightmap_uv_rect flags previous_input_index first_vertex_index first_index_index
            index_count current_skin_index material_and_lightmap_bind_group_slot timestamp tag morph_descriptor_index
        );
        assert_eq!(layout("Input"), (size_of::<MeshInputUniform>(), offsets));
    }

    #[test]
    fn records_are_laid_out_as_bevy_reads_them() {
        // Each field holds its own number.
        let number = |field| Vec4::splat(f32::from_bits(field));
        let bytes = crate::gpu::buffers::shader_bytes(&MeshUniform {
            world_from_local: [number(1); 3],
            previous_world_from_local: [number(2); 3],
            local_from_world_transpose_a: [number(3); 2],
            local_from_world_transpose_b: number(4).x,
            flags: 5,
            lightmap_uv_rect: UVec2::splat(6),
            first_vertex_index: 7,
            current_skin_index: 8,
            material_and_lightmap_bind_group_slot: 9,
            tag: 10,
            morph_descriptor_index: 11,
        });
        let offsets = (1..=11).map(|field| bytes.iter().position(|&byte| byte == field).unwrap());
        assert_eq!(layout("Record"), (RECORD_SIZE, offsets.collect()));
    }
}
