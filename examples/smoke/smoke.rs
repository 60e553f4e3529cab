//! Three plumes and their embers, in one buffer that a compute pass updates before the sort.

use bevy::{
    prelude::*,
    render::{
        RenderApp, RenderStartup,
        globals::{GlobalsBuffer, GlobalsUniform},
        render_asset::RenderAssets,
        render_resource::{binding_types::*, *},
        renderer::{RenderContext, RenderGraph},
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
};
use bevy_gpu_sort::prelude::*;

use crate::{Particle, emitter, sprite};

/// As in `simulate.wgsl`.
const PLUMES: u32 = 3;
const PUFFS_PER_PLUME: u32 = 32_768;
const EMBERS: u32 = 1_024;
const PARTICLES: u32 = PLUMES * PUFFS_PER_PLUME + EMBERS;

#[derive(Resource)]
struct Simulation {
    particles: Handle<ShaderBuffer>,
    layout: BindGroupLayoutDescriptor,
    pipeline: CachedComputePipelineId,
}

pub fn install(app: &mut App) {
    let world = app.world_mut();
    let particles = world
        .add_asset(ShaderBuffer::with_size(PARTICLES as usize * size_of::<Particle>(), default()));
    let lumps = |at: Vec2| 0.8 + 0.2 * (5.0 * at.x + 2.0 * (4.0 * at.y).sin()).sin();
    let puff =
        world.add_asset(sprite(|at| (1.0 - at.length_squared()).max(0.0).powi(2) * lumps(at)));
    let glow = world.add_asset(sprite(|at| (1.0 - at.length()).max(0.0).powi(3)));
    let mut spawn = |range, texture, blend| {
        let (source, billboards) = emitter(particles.clone(), texture, blend);
        world.spawn((source.range(range), billboards));
    };
    for plume in 0..PLUMES {
        spawn(
            plume * PUFFS_PER_PLUME..(plume + 1) * PUFFS_PER_PLUME,
            puff.clone(),
            BillboardBlend::Alpha,
        );
    }
    spawn(PARTICLES - EMBERS..PARTICLES, glow, BillboardBlend::Add);

    let shader = world.add_asset(Shader::from_wgsl(include_str!("simulate.wgsl"), "simulate.wgsl"));
    let start = move |mut commands: Commands, pipelines: Res<PipelineCache>| {
        let entries = (storage_buffer_sized(false, None), uniform_buffer::<GlobalsUniform>(false));
        let layout = BindGroupLayoutDescriptor::new(
            "smoke",
            &BindGroupLayoutEntries::sequential(ShaderStages::COMPUTE, entries),
        );
        let descriptor = ComputePipelineDescriptor {
            layout: vec![layout.clone()],
            shader: shader.clone(),
            ..default()
        };
        commands.insert_resource(Simulation {
            particles: particles.clone(),
            layout,
            pipeline: pipelines.queue_compute_pipeline(descriptor),
        });
    };
    app.sub_app_mut(RenderApp)
        .add_systems(RenderStartup, start)
        .add_systems(RenderGraph, simulate.in_set(GpuSortSystems::Simulate));
}

fn simulate(
    mut context: RenderContext,
    simulation: Res<Simulation>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
    globals: Res<GlobalsBuffer>,
    pipelines: Res<PipelineCache>,
) {
    let (Some(pipeline), Some(particles)) =
        (pipelines.get_compute_pipeline(simulation.pipeline), buffers.get(&simulation.particles))
    else {
        return;
    };
    let entries =
        BindGroupEntries::sequential((particles.buffer.as_entire_binding(), &globals.buffer));
    let bind_group = context.render_device().create_bind_group(
        "smoke",
        &pipelines.get_bind_group_layout(&simulation.layout),
        &entries,
    );
    let mut pass = context.command_encoder().begin_compute_pass(&default());
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, &bind_group, &[]);
    pass.dispatch_workgroups(PARTICLES / 64, 1, 1);
}
