//! What the examples share: a window if there is a display, and otherwise a picture.

use std::path::{Path, PathBuf};

use bevy::{
    app::PluginsState,
    asset::UnapprovedPathMode,
    camera::RenderTarget,
    prelude::*,
    render::{
        RenderPlugin,
        diagnostic::RenderDiagnosticsPlugin,
        pipelined_rendering::PipelinedRenderingPlugin,
        render_resource::TextureFormat,
        view::screenshot::{Screenshot, ScreenshotCaptured},
    },
    window::ExitCondition,
    winit::WinitPlugin,
};

/// Whether to open a window. The examples are built for X11, which Wayland desktops also offer.
pub fn has_display() -> bool {
    !cfg!(target_os = "linux")
        || std::env::var_os("DISPLAY").is_some_and(|display| !display.is_empty())
}

/// Bevy's default plugins, in a window or off screen.
pub fn app(windowed: bool) -> App {
    let mut app = App::new();
    // A file that is named on the command line can be anywhere.
    let plugins = DefaultPlugins
        .set(AssetPlugin { unapproved_path_mode: UnapprovedPathMode::Allow, ..default() });
    if windowed {
        app.add_plugins(plugins);
    } else {
        let plugins = plugins
            .set(WindowPlugin {
                primary_window: None,
                exit_condition: ExitCondition::DontExit,
                ..default()
            })
            .set(RenderPlugin { synchronous_pipeline_compilation: true, ..default() });
        app.add_plugins(plugins.disable::<WinitPlugin>().disable::<PipelinedRenderingPlugin>());
    }
    app.add_plugins(RenderDiagnosticsPlugin);
    app
}

/// Runs one frame of an app that is off screen, which may be its first.
pub fn update(app: &mut App) {
    while app.plugins_state() == PluginsState::Adding {
        bevy::tasks::tick_global_task_pools_on_main_thread();
    }
    if app.plugins_state() == PluginsState::Ready {
        app.finish();
        app.cleanup();
    }
    app.update();
}

/// Runs an app that is off screen until it draws and for `more_frames`, and saves what its camera sees.
pub fn save_picture(app: &mut App, path: &Path, more_frames: u32) {
    #[derive(Resource)]
    struct Picture(Image);

    update(app);
    let world = app.world_mut();
    let target =
        world.add_asset(Image::new_target_texture(1280, 720, TextureFormat::Rgba8UnormSrgb, None));
    let camera = world.query_filtered::<Entity, With<Camera>>().single(world).expect("one camera");
    world.entity_mut(camera).insert(RenderTarget::from(target.clone()));
    // Shaders load and pipelines compile during these.
    (0..4 + more_frames).for_each(|_| app.update());

    app.world_mut().spawn(Screenshot::image(target)).observe(
        |captured: On<ScreenshotCaptured>, mut commands: Commands| {
            commands.insert_resource(Picture(captured.image.clone()));
        },
    );
    let picture = loop {
        app.update();
        if let Some(Picture(picture)) = app.world_mut().remove_resource() {
            break picture;
        }
    };
    let picture = picture.try_into_dynamic().expect("a plain format").to_rgb8();
    picture.save(path).unwrap_or_else(|error| panic!("cannot save {}: {error}", path.display()));
    println!("Saved {}", path.display());
}

/// Where to save a picture, or `None` to open a window.
pub fn picture_path(asked_for: Option<PathBuf>, example: &str) -> Option<PathBuf> {
    asked_for.or_else(|| (!has_display()).then(|| format!("{example}.png").into()))
}
