//! Glassware, a bush and a knot of shards, or any glTF file. Space switches among Bevy's own sorting,
//! `DepthSorted` and `SortTriangles`.

mod bush;
#[path = "../common/mod.rs"]
mod common;
mod glassware;
mod gltf;
mod knot;

use std::path::PathBuf;

use bevy::{
    core_pipeline::tonemapping::Tonemapping,
    diagnostic::{DiagnosticsStore, FrameTimeDiagnosticsPlugin},
    input::common_conditions::input_just_pressed,
    prelude::*,
    window::PresentMode,
};
use bevy_gpu_sort::prelude::*;

/// Draws transparent models as stock Bevy does, with sorted objects, or with sorted triangles.
#[derive(argh::FromArgs, Resource)]
struct Args {
    /// show this .gltf or .glb file in place of the generated scene
    #[argh(option)]
    gltf: Option<PathBuf>,
    /// what is sorted at first: stock, objects or triangles (default: triangles)
    #[argh(option, default = "Mode::Triangles")]
    mode: Mode,
    /// how many shards (default: 50000)
    #[argh(option, default = "50_000")]
    count: u32,
    /// render off screen to this PNG file and exit
    #[argh(option)]
    screenshot: Option<PathBuf>,
}

#[derive(argh::FromArgValue, Clone, Copy, Resource)]
enum Mode {
    Stock,
    Objects,
    Triangles,
}

/// What the marks go on. They reach every mesh below.
#[derive(Component)]
struct Model {
    overlaps_itself: bool,
}

/// The sphere that the camera circles and keeps in view. It is missing while a file loads.
#[derive(Resource)]
struct Focus {
    center: Vec3,
    radius: f32,
}

fn main() -> AppExit {
    let args: Args = argh::from_env();
    let picture = common::picture_path(args.screenshot.clone(), "transparency");
    let mut app = common::app(picture.is_none());
    app.add_plugins((GpuSortPlugin::default(), FrameTimeDiagnosticsPlugin::default()))
        .insert_resource(ClearColor(Color::srgb(0.03, 0.035, 0.055)))
        .insert_resource(args.mode)
        .add_systems(Startup, spawn_camera)
        .add_systems(Update, (mark.run_if(resource_changed::<Mode>), look));
    match args.gltf.clone() {
        Some(file) => gltf::show(&mut app, file),
        None => _ = app.add_systems(Startup, spawn_models),
    }
    app.insert_resource(args);

    let Some(picture) = picture else {
        let switch = switch.run_if(input_just_pressed(KeyCode::Space));
        let orbit = |time: Res<Time>, mut turn: ResMut<Turn>| turn.0 += 0.2 * time.delta_secs();
        return app.add_systems(Update, (switch, orbit, show_status)).run();
    };
    while !app.world().contains_resource::<Focus>() {
        common::update(&mut app);
        if let Some(failure) = app.should_exit() {
            return failure;
        }
    }
    common::save_picture(&mut app, &picture, 2);
    AppExit::Success
}

fn mark(mut commands: Commands, mode: Res<Mode>, models: Query<(Entity, &Model)>) {
    for (entity, model) in &models {
        let mut entity = commands.entity(entity);
        match *mode {
            Mode::Stock => entity.remove::<(DepthSorted, SortTriangles)>(),
            Mode::Triangles if model.overlaps_itself => entity.insert(SortTriangles),
            Mode::Objects | Mode::Triangles => entity.insert(DepthSorted),
        };
    }
}

fn switch(mut mode: ResMut<Mode>) {
    *mode = match *mode {
        Mode::Stock => Mode::Objects,
        Mode::Objects => Mode::Triangles,
        Mode::Triangles => Mode::Stock,
    };
}

fn spawn_models(world: &mut World) {
    let mut model = |overlaps_itself, place, scale| {
        let transform = Transform::from_translation(place).with_scale(Vec3::splat(scale));
        world.spawn((Model { overlaps_itself }, transform, Visibility::default())).id()
    };
    let knot = model(false, vec3(0.0, 1.35, -1.2), 0.42);
    let bush = model(true, vec3(-1.05, -0.55, 0.4), 1.1);
    let glassware = model(true, vec3(0.75, -1.55, 0.6), 1.0);
    knot::spawn(world, knot, world.resource::<Args>().count);
    bush::spawn(world, bush, 2_500);
    glassware::spawn(world, glassware);
    world.insert_resource(Focus { center: Vec3::ZERO, radius: 2.3 });
}

/// How far the camera has gone round, in radians.
#[derive(Resource)]
struct Turn(f32);

fn spawn_camera(mut commands: Commands) {
    commands.insert_resource(Turn(0.0));
    commands.spawn((Camera3d::default(), Tonemapping::AcesFitted));
    commands.insert_resource(GlobalAmbientLight { brightness: 700.0, ..default() });
    commands.spawn((
        DirectionalLight { illuminance: 7_000.0, ..default() },
        Transform::default().looking_to(vec3(0.5, -1.0, -0.6), Vec3::Y),
    ));
}

fn look(
    focus: If<Res<Focus>>,
    turn: Res<Turn>,
    camera: Single<(&mut Transform, &mut Projection), With<Camera>>,
) {
    let (mut transform, mut projection) = camera.into_inner();
    let lens =
        PerspectiveProjection { near: 0.1 * focus.radius, far: 10.0 * focus.radius, ..default() };
    let direction = Quat::from_rotation_y(turn.0) * vec3(0.0, 0.2, 1.0).normalize();
    let eye = focus.center + direction * focus.radius / (lens.fov / 2.0).sin();
    *transform = Transform::from_translation(eye).looking_at(focus.center, Vec3::Y);
    *projection = Projection::Perspective(lens);
}

fn show_status(
    mut window: Single<&mut Window>,
    mode: Res<Mode>,
    diagnostics: Res<DiagnosticsStore>,
) {
    let frame_time =
        diagnostics.get(&FrameTimeDiagnosticsPlugin::FRAME_TIME).and_then(|time| time.smoothed());
    let sorter = match *mode {
        Mode::Stock => "Stock Bevy",
        Mode::Objects => "Sorted objects",
        Mode::Triangles => "Sorted triangles",
    };
    window.title =
        format!("{sorter}: {:.1} ms a frame. Space switches.", frame_time.unwrap_or(0.0));
    // Waiting for the display would hide the difference.
    window.present_mode = PresentMode::AutoNoVsync;
}
