//! A user's passes on either side of the sort.

use bevy::{
    prelude::*,
    render::{
        RenderApp,
        render_asset::RenderAssets,
        render_resource::{binding_types::storage_buffer_sized, *},
        renderer::{RenderContext, RenderGraph},
        storage::GpuShaderBuffer,
    },
    shader::ShaderDefVal,
};
use bevy_gpu_sort::{SortedIds, prelude::*};

use crate::{
    headless,
    scene::{RED, Scene, puff, source},
};

const CONSUMER: &str = "
    #import bevy_gpu_sort::api::sorted::{sorted_count, sorted_depth, sorted_id}
    @group(0) @binding(0) var<storage, read_write> output: array<f32>;
    @compute @workgroup_size(1) fn main() {
        for (var place = 0u; place < sorted_count(); place++) {
            output[2u * place] = f32(sorted_id(place));
            output[2u * place + 1u] = sorted_depth(place);
        }
    }";

#[test]
fn a_consumer_reads_the_order_of_what_was_simulated_in_the_same_frame() {
    let mut scene = Scene::new();
    let gpu = headless::gpu(scene.world());
    let (simulated, output) = (gpu.upload(&[puff(0.0, RED); 3]), gpu.upload(&[0.0f32; 6]));
    let particles = scene.buffer(&[puff(0.0, RED); 3]);
    scene.spawn(source(particles.clone()));

    let layout = BindGroupLayoutDescriptor::new(
        "",
        &BindGroupLayoutEntries::single(ShaderStages::COMPUTE, storage_buffer_sized(false, None)),
    );
    let descriptor = ComputePipelineDescriptor {
        layout: vec![layout.clone(), SortedIds::bind_group_layout()],
        shader: scene.asset(Shader::from_wgsl(CONSUMER, "consumer.wgsl")),
        shader_defs: vec![ShaderDefVal::UInt("SORTED_BIND_GROUP".into(), 1)],
        ..default()
    };
    let pipeline = scene
        .sub_app(RenderApp)
        .world()
        .resource::<PipelineCache>()
        .queue_compute_pipeline(descriptor);
    let (from, to) = (simulated.clone(), output.clone());
    let simulate = move |mut context: RenderContext,
                         buffers: Res<RenderAssets<GpuShaderBuffer>>| {
        context.command_encoder().copy_buffer_to_buffer(
            &from,
            0,
            &buffers.get(&particles).unwrap().buffer,
            0,
            None,
        );
    };
    let consume = move |mut context: RenderContext,
                        sorted: Res<SortedIndices>,
                        cache: Res<PipelineCache>,
                        view: Single<Entity, With<Camera3d>>| {
        let (Ok(order), Some(pipeline)) =
            (sorted.particles(*view), cache.get_compute_pipeline(pipeline))
        else {
            return;
        };
        let device = context.render_device().clone();
        let output = device.create_bind_group(
            "",
            &cache.get_bind_group_layout(&layout),
            &BindGroupEntries::single(to.as_entire_binding()),
        );
        let mut pass = context.command_encoder().begin_compute_pass(&default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &output, &[]);
        pass.set_bind_group(1, &order.bind_group(&device, &cache), &[]);
        pass.dispatch_workgroups(1, 1, 1);
    };
    scene.sub_app_mut(RenderApp).add_systems(
        RenderGraph,
        (simulate.in_set(GpuSortSystems::Simulate), consume.in_set(GpuSortSystems::Consume)),
    );
    scene.settle();

    gpu.queue.write_buffer(
        &simulated,
        0,
        bytemuck::cast_slice(&[-2.0, 7.5, 3.0].map(|depth| puff(depth, RED))),
    );
    scene.update();
    assert_eq!(gpu.download::<f32>(&output), [1.0, 7.5, 2.0, 3.0, 0.0, -2.0]);
}
