//! A Bevy app without a window, for tests and benchmarks.

use bevy::{
    camera::RenderTarget,
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    log::LogPlugin,
    prelude::*,
    render::{
        RenderPlugin,
        error_handler::RenderErrorHandler,
        pipelined_rendering::PipelinedRenderingPlugin,
        render_resource::{TextureFormat, TextureUsages},
        renderer::{RenderDevice, RenderQueue},
        settings::WgpuSettings,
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
    let mut plugins = DefaultPlugins
        .set(WindowPlugin {
            primary_window: None,
            exit_condition: ExitCondition::DontExit,
            ..default()
        })
        .set(RenderPlugin {
            render_creation: settings.into(),
            synchronous_pipeline_compilation: !as_shipped,
            ..default()
        })
        .disable::<WinitPlugin>()
        .disable::<LogPlugin>();
    if !as_shipped {
        plugins = plugins.disable::<PipelinedRenderingPlugin>();
    }
    let mut app = App::new();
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

/// A camera that renders plain blended colours into a square image.
pub fn camera(world: &mut World, side: u32, transform: Transform) -> Entity {
    let mut image = Image::new_target_texture(side, side, TextureFormat::Rgba8UnormSrgb, None);
    image.texture_descriptor.usage |= TextureUsages::COPY_SRC;
    let target = RenderTarget::from(world.add_asset(image));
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
