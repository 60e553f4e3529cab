//! A drifting cloud of glass. Space switches between Bevy's own sorting and `DepthSorted`.

mod common;

use std::{f32::consts::TAU, path::PathBuf};

use bevy::{
    core_pipeline::tonemapping::Tonemapping,
    diagnostic::{DiagnosticsStore, FrameTimeDiagnosticsPlugin},
    prelude::*,
    window::PresentMode,
};
use bevy_gpu_sort::prelude::*;

/// Draws a cloud of glass shards.
#[derive(argh::FromArgs, Resource)]
struct Args {
    /// how many shards
    #[argh(option, default = "50_000")]
    count: u32,
    /// render off screen to this PNG file and exit
    #[argh(option)]
    screenshot: Option<PathBuf>,
}

#[derive(Component)]
struct Shard;

fn main() {
    let args: Args = argh::from_env();
    let picture = common::picture_path(args.screenshot.clone(), "transparency");
    let mut app = common::app(picture.is_none());
    app.add_plugins((GpuSortPlugin::default(), FrameTimeDiagnosticsPlugin::default()))
        .insert_resource(ClearColor(Color::srgb(0.03, 0.035, 0.055)))
        .insert_resource(args)
        .add_systems(Startup, spawn);
    match picture {
        Some(path) => common::save_picture(&mut app, &path, 0),
        None => _ = app.add_systems(Update, (orbit, switch, show_status)).run(),
    }
}

fn spawn(
    mut commands: Commands,
    args: Res<Args>,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
) {
    commands.spawn((Camera3d::default(), Tonemapping::AcesFitted, eye(0.0)));
    commands.spawn((
        DirectionalLight { illuminance: 7_000.0, ..default() },
        Transform::default().looking_to(vec3(0.5, -1.0, -0.6), Vec3::Y),
    ));

    let shapes = [
        Cuboid::from_length(0.6).into(),
        Tetrahedron::default().into(),
        Mesh::from(Cuboid::new(1.0, 0.7, 0.1)),
    ];
    let shapes = shapes.map(|shape| meshes.add(shape));
    let glass = |hue: usize| StandardMaterial {
        perceptual_roughness: 0.3,
        ..Color::hsla(hue as f32 * 22.5, 0.9, 0.55, 0.3).into()
    };
    let colors: Vec<_> = (0..16).map(|hue| materials.add(glass(hue))).collect();

    // Along a trefoil knot, which passes in front of and behind itself.
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..args.count {
        let along = rng.f32();
        let mut scatter = || Vec3::from_array([(); 3].map(|()| rng.f32() + rng.f32() - 1.0));
        let angle = along * TAU;
        let knot = vec3(
            angle.sin() + 2.0 * (2.0 * angle).sin(),
            0.62 * (angle.cos() - 2.0 * (2.0 * angle).cos()),
            -(3.0 * angle).sin(),
        );
        let transform = Transform::from_translation(knot + 0.5 * scatter())
            .with_rotation(Quat::from_scaled_axis(6.0 * scatter()))
            .with_scale(Vec3::splat(2.8 / (args.count as f32).cbrt()));
        let (shape, color) =
            (shapes[rng.usize(..3)].clone(), colors[(along * 16.0) as usize].clone());
        commands.spawn((Shard, Mesh3d(shape), MeshMaterial3d(color), transform, DepthSorted));
    }
}

fn eye(seconds: f32) -> Transform {
    Transform::from_translation(Quat::from_rotation_y(0.2 * seconds) * vec3(0.0, 0.4, 6.4))
        .looking_at(vec3(0.0, -0.3, 0.0), Vec3::Y)
}

fn orbit(time: Res<Time>, mut camera: Single<&mut Transform, With<Camera>>) {
    **camera = eye(time.elapsed_secs());
}

fn switch(
    mut commands: Commands,
    keys: Res<ButtonInput<KeyCode>>,
    shards: Query<(Entity, Has<DepthSorted>), With<Shard>>,
) {
    if keys.just_pressed(KeyCode::Space) {
        for (shard, is_sorted) in &shards {
            match is_sorted {
                true => commands.entity(shard).remove::<DepthSorted>(),
                false => commands.entity(shard).insert(DepthSorted),
            };
        }
    }
}

fn show_status(
    mut window: Single<&mut Window>,
    marked: Query<(), With<DepthSorted>>,
    args: Res<Args>,
    diagnostics: Res<DiagnosticsStore>,
) {
    let frame_time =
        diagnostics.get(&FrameTimeDiagnosticsPlugin::FRAME_TIME).and_then(|time| time.smoothed());
    let sorter = if marked.is_empty() { "stock Bevy" } else { "DepthSorted" };
    window.title = format!(
        "{} shards, {sorter}: {:.1} ms a frame. Space switches.",
        args.count,
        frame_time.unwrap_or(0.0)
    );
    // Waiting for the display would hide the difference.
    window.present_mode = PresentMode::AutoNoVsync;
}
