//! A Bevy app without a window, for tests and benchmarks.

use bevy::{
    app::PluginGroupBuilder,
    camera::RenderTarget,
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    log::LogPlugin,
    prelude::*,
    render::{
        RenderPlugin,
        error_handler::RenderErrorHandler,
        render_resource::{TextureFormat, TextureUsages},
        renderer::{RenderDevice, RenderQueue},
        settings::{RenderCreation, WgpuSettings},
    },
    window::ExitCondition,
    winit::WinitPlugin,
};

use crate::gpu::Gpu;

/// With `as_shipped`, rendering is pipelined and shaders compile in the background, as in a game.
/// The caller adds its plugins and then calls [`start`].
pub fn app(settings: WgpuSettings, as_shipped: bool) -> App {
    // Bevy's own message would not say what to run.
    drop(crate::gpu::adapter());
    app_on(settings.into(), as_shipped)
}

pub fn app_on(render_creation: RenderCreation, as_shipped: bool) -> App {
    add_bevy(App::new(), render_creation, as_shipped)
}

pub fn add_bevy(app: App, render_creation: RenderCreation, as_shipped: bool) -> App {
    add_plugins(app, plugins(render_creation, as_shipped))
}

pub fn plugins(render_creation: RenderCreation, as_shipped: bool) -> PluginGroupBuilder {
    let plugins = DefaultPlugins
        .set(WindowPlugin {
            primary_window: None,
            exit_condition: ExitCondition::DontExit,
            ..default()
        })
        .set(RenderPlugin {
            render_creation,
            synchronous_pipeline_compilation: !as_shipped,
            ..default()
        })
        .disable::<WinitPlugin>()
        .disable::<LogPlugin>();
    #[cfg(not(target_family = "wasm"))]
    let plugins = match as_shipped {
        true => plugins,
        false => plugins.disable::<bevy::render::pipelined_rendering::PipelinedRenderingPlugin>(),
    };
    plugins
}

pub fn add_plugins(mut app: App, plugins: PluginGroupBuilder) -> App {
    app.add_plugins(plugins).insert_resource(ClearColor(Color::BLACK));
    app.insert_resource(RenderErrorHandler(|error, _, _| {
        panic!("{:?}: {}", error.ty, error.description)
    }));
    app
}

pub fn start(app: &mut App) {
    app.finish();
    app.cleanup();
}

pub fn gpu(world: &World) -> Gpu {
    Gpu {
        device: world.resource::<RenderDevice>().wgpu_device().clone(),
        queue: wgpu::Queue::clone(world.resource::<RenderQueue>()),
    }
}

/// The bytes that the crate holds on the GPU, if the backend says.
pub fn gpu_memory(world: &World) -> Option<u64> {
    let allocations = gpu(world).device.generate_allocator_report()?.allocations;
    Some(allocations.iter().filter(|it| it.name.starts_with("gpu_sort")).map(|it| it.size).sum())
}

/// A square image to render into.
pub fn target(world: &mut World, side: u32) -> RenderTarget {
    let mut image = Image::new_target_texture(side, side, TextureFormat::Rgba8UnormSrgb, None);
    image.texture_descriptor.usage |= TextureUsages::COPY_SRC;
    RenderTarget::from(world.add_asset(image))
}

/// A 2D camera that renders into a square image, with a pixel for each unit.
pub fn camera_2d(world: &mut World, side: u32) -> Entity {
    let target = target(world, side);
    world.spawn((Camera2d, target, Msaa::Off, DebandDither::Disabled)).id()
}

/// A camera that renders plain blended colours into a square image.
pub fn camera(world: &mut World, side: u32, transform: Transform) -> Entity {
    let target = target(world, side);
    world
        .spawn((
            Camera3d::default(),
            target,
            transform,
            Msaa::Off,
            Tonemapping::None,
            DebandDither::Disabled,
        ))
        .id()
}
