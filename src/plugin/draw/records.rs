//! Bevy's per-mesh records, written in drawing order.

use bevy::{
    pbr::{MeshInputUniform, MeshPipeline, MeshUniform},
    prelude::*,
    render::{
        batching::gpu_preprocessing::BatchedInstanceBuffers,
        render_resource::{BindGroup, PipelineCache},
        renderer::RenderDevice,
    },
};
use encase::ShaderSize;

use super::ViewDraws;
use crate::plugin::{
    buffers::{GpuArray, Mirror, max_elements},
    engine::{Engine, KernelName, SHAPE},
    views::SortViews,
};

const KERNEL: KernelName = KernelName::new("kernels/draw/records.wgsl");
const RECORD_SIZE: usize = MeshUniform::SHADER_SIZE.get() as usize;

#[derive(Default)]
pub(super) struct Records {
    records: GpuArray,
    listed: Mirror,
    /// Takes the place of Bevy's mesh bind group.
    pub bind_group: Option<BindGroup>,
}

/// How many meshes a view can take. It is none until the kernel has compiled.
pub(super) fn room(engine: &mut Engine) -> u32 {
    engine.kernel(KERNEL).map_or(0, |_| max_elements(engine, RECORD_SIZE))
}

pub(super) fn queue(
    mut draws: ResMut<ViewDraws>,
    mut engine: If<ResMut<Engine>>,
    inputs: If<Res<BatchedInstanceBuffers<MeshUniform, MeshInputUniform>>>,
    views: Res<SortViews>,
    mesh_pipeline: Res<MeshPipeline>,
    pipelines: Res<PipelineCache>,
    device: Res<RenderDevice>,
) {
    let (Some(current), Some(previous)) =
        (inputs.current_input_buffer.buffer().buffer(), inputs.previous_input_buffer.buffer())
    else {
        return;
    };
    for (entity, draw) in draws.iter_mut() {
        let count = draw.sequence.listed.len() as u32 + draw.streamed_members();
        if count == 0 {
            draw.records = default();
            continue;
        }
        let Records { records, listed, bind_group } = &mut draw.records;
        listed.set_bytes(&engine, bytemuck::cast_slice(&draw.sequence.listed));
        if records.fit(&engine, draw.members.count, RECORD_SIZE) {
            *bind_group = Some(mesh_pipeline.mesh_layouts.model_only(
                &device,
                &pipelines,
                &records.buffer().as_entire_binding(),
            ));
        }
        let zeros = engine.zeros.clone();
        let mut buffers = draw.shared_buffers(&views[entity], &zeros);
        buffers.extend([
            ("listed_inputs", draw.records.listed.binding()),
            ("inputs", current.as_entire_buffer_binding()),
            ("previous_inputs", previous.as_entire_buffer_binding()),
            ("records", draw.records.records.binding()),
        ]);
        let kernel = engine.kernel(KERNEL).expect("no mesh is taken before it has compiled");
        engine.dispatch(&kernel, &buffers, count.div_ceil(SHAPE.threads));
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wgpu::naga;

    use super::*;

    /// The size of a struct in the kernel, and its members' offsets.
    fn layout(name: &str) -> (usize, Vec<usize>) {
        let source = include_str!("../../../assets/shaders/kernels/draw/records.wgsl");
        let structs = &source[source.find("struct Input").unwrap()..source.find("@group").unwrap()];
        let module = naga::front::wgsl::parse_str(structs).unwrap();
        let (_, ty) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
        let naga::TypeInner::Struct { members, span } = &ty.inner else { unreachable!() };
        (*span as usize, members.iter().map(|member| member.offset as usize).collect())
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
