//! Boids that flock through a hash grid on the GPU, drawn in depth order.

#[path = "../common/mod.rs"]
mod common;

use std::{mem::offset_of, path::PathBuf};

use bevy::{
    core_pipeline::tonemapping::Tonemapping,
    prelude::*,
    render::{
        RenderApp, RenderStartup,
        render_asset::RenderAssets,
        render_resource::{binding_types::*, *},
        renderer::{RenderContext, RenderGraph},
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
    shader::ShaderDefVal,
};
use bevy_gpu_sort::prelude::*;

/// Flocks boids on the GPU.
#[derive(argh::FromArgs)]
struct Args {
    /// how many boids
    #[argh(option, default = "131_072")]
    count: u32,
    /// render off screen to this PNG file and exit
    #[argh(option)]
    screenshot: Option<PathBuf>,
    /// how many frames they flock before the picture
    #[argh(option, default = "600")]
    frames: u32,
}

/// As in `flock.wgsl`.
const SIGHT: f32 = 1.0;
const RANGE: f32 = 20.0;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Boid {
    position: [f32; 4],
    velocity: [f32; 4],
    color: [f32; 4],
}

#[derive(Resource)]
struct Flock {
    entity: Entity,
    boids: Handle<ShaderBuffer>,
    count: u32,
    layout: BindGroupLayoutDescriptor,
    pipeline: CachedComputePipelineId,
}

fn main() -> AppExit {
    let Args { count, screenshot, frames } = argh::from_env();
    let picture = common::picture_path(screenshot, "boids");
    let mut app = common::app(picture.is_none());
    app.add_plugins(GpuSortPlugin::default()).insert_resource(ClearColor(Color::BLACK));

    let world = app.world_mut();
    let eye = Transform::from_xyz(0.0, RANGE, 2.5 * RANGE).looking_at(Vec3::ZERO, Vec3::Y);
    world.spawn((Camera3d::default(), Tonemapping::None, eye));
    let random = |reach: f32| [(); 4].map(|()| reach * (2.0 * fastrand::f32() - 1.0));
    let boids: Vec<_> = (0..count)
        .map(|_| Boid { position: random(0.6 * RANGE), velocity: random(1.0), color: [0.0; 4] })
        .collect();
    let boids = world.add_asset(ShaderBuffer::new(bytemuck::cast_slice(&boids), default()));
    let entity = world
        .spawn((
            ParticleSource::new::<Boid>(boids.clone()),
            Billboards { size: 0.12, color_field: Some(offset_of!(Boid, color)), ..default() },
            SpatialGrid { gathers: true, ..SpatialGrid::new(CellSize::new(SIGHT).unwrap()) },
        ))
        .id();

    let shader = world.add_asset(Shader::from_wgsl(include_str!("flock.wgsl"), "flock.wgsl"));
    let start = move |mut commands: Commands, pipelines: Res<PipelineCache>| {
        let entries =
            (storage_buffer_sized(false, None), storage_buffer_read_only_sized(false, None));
        let layout = BindGroupLayoutDescriptor::new(
            "boids",
            &BindGroupLayoutEntries::sequential(ShaderStages::COMPUTE, entries),
        );
        let pipeline = pipelines.queue_compute_pipeline(ComputePipelineDescriptor {
            layout: vec![layout.clone(), SpatialGrids::bind_group_layout()],
            shader: shader.clone(),
            shader_defs: vec![ShaderDefVal::UInt("GRID_BIND_GROUP".into(), 1)],
            ..default()
        });
        commands.insert_resource(Flock { entity, boids: boids.clone(), count, layout, pipeline });
    };
    app.sub_app_mut(RenderApp)
        .add_systems(RenderStartup, start)
        .add_systems(RenderGraph, flock.in_set(GpuSortSystems::Simulate));

    let Some(picture) = picture else { return app.run() };
    common::save_picture(&mut app, &picture, frames);
    AppExit::Success
}

fn flock(
    mut context: RenderContext,
    flock: Res<Flock>,
    grids: Res<SpatialGrids>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
    pipelines: Res<PipelineCache>,
) {
    let (Some(pipeline), Some(boids), Some(grid)) = (
        pipelines.get_compute_pipeline(flock.pipeline),
        buffers.get(&flock.boids),
        grids.get(flock.entity),
    ) else {
        return;
    };
    let gathered = grid.gathered().expect("a grid that gathers");
    let entries = BindGroupEntries::sequential((
        boids.buffer.as_entire_binding(),
        gathered.as_entire_binding(),
    ));
    let bind_group = context.render_device().create_bind_group(
        "boids",
        &pipelines.get_bind_group_layout(&flock.layout),
        &entries,
    );
    let mut pass = context.command_encoder().begin_compute_pass(&default());
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, &bind_group, &[]);
    pass.set_bind_group(1, grid.bind_group(), &[]);
    pass.dispatch_workgroups(flock.count.div_ceil(64), 1, 1);
}
