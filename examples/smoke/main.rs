//! Smoke from overlapping emitters, simulated, sorted and drawn on the GPU; or a file of points.
//!
//! In a window, Space turns sorting off and on. Off screen, it saves a picture and checks the order.

#[path = "../common/mod.rs"]
mod common;
mod points;
mod smoke;
mod verify;

use std::{mem::offset_of, path::PathBuf};

use bevy::{
    camera::Hdr, core_pipeline::tonemapping::Tonemapping, diagnostic::DiagnosticsStore, prelude::*,
    render::storage::ShaderBuffer,
};
use bevy_gpu_sort::{GpuSortDiagnostics, prelude::*};
use bytemuck::{Pod, Zeroable};

/// Sorts and draws smoke, or a file of points.
#[derive(argh::FromArgs)]
struct Args {
    /// a file of little-endian f32 xyz triples to draw instead, with y pointing down
    #[argh(option)]
    points: Option<PathBuf>,
    /// render off screen to this PNG file, check the order and exit
    #[argh(option)]
    screenshot: Option<PathBuf>,
}

/// `Particle` in `simulate.wgsl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: Vec3,
    size: f32,
    color: [f32; 4],
    age: f32,
    rotation: f32,
    /// Always 0. Sorting by it leaves particles as they lie in the buffer.
    unsorted: f32,
    padding: f32,
}

fn emitter(
    buffer: Handle<ShaderBuffer>,
    texture: Handle<Image>,
    blend: BillboardBlend,
) -> (ParticleSource, Billboards) {
    let billboards = Billboards {
        texture,
        blend,
        color_field: Some(offset_of!(Particle, color)),
        size_field: Some(offset_of!(Particle, size)),
        rotation_field: Some(offset_of!(Particle, rotation)),
        ..default()
    };
    (ParticleSource::new::<Particle>(buffer).position(offset_of!(Particle, position)), billboards)
}

/// A white square whose alpha is `alpha` of the way from its middle, in half sides.
fn sprite(alpha: impl Fn(Vec2) -> f32) -> Image {
    const SIDE: u32 = 64;
    let texel = |index: u32| {
        let offset = (uvec2(index % SIDE, index / SIDE).as_vec2() + 0.5) / SIDE as f32 * 2.0 - 1.0;
        [255, 255, 255, (alpha(offset).clamp(0.0, 1.0) * 255.0) as u8]
    };
    let size = wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 };
    let texels = (0..SIDE * SIDE).flat_map(texel).collect();
    Image::new(
        size,
        wgpu::TextureDimension::D2,
        texels,
        wgpu::TextureFormat::Rgba8UnormSrgb,
        default(),
    )
}

fn main() -> AppExit {
    let args: Args = argh::from_env();
    let points = match args.points.as_deref().map(points::load).transpose() {
        Ok(points) => points,
        Err(problem) => {
            eprintln!("{problem}");
            return AppExit::error();
        }
    };
    let picture = common::picture_path(args.screenshot, "smoke");

    let mut app = common::app(picture.is_none());
    app.add_plugins(GpuSortPlugin::default())
        .insert_resource(ClearColor(Color::srgb(0.03, 0.035, 0.055)));
    app.world_mut().spawn((Camera3d::default(), Hdr, Msaa::Off, Tonemapping::AcesFitted, eye(0.0)));
    match points {
        Some(points) => points::spawn(app.world_mut(), &points),
        None => smoke::install(&mut app),
    }

    let Some(picture) = picture else {
        return app.add_systems(Update, (orbit, toggle_sorting, show_status)).run();
    };
    common::save_picture(&mut app, &picture, 0);
    match verify::order(&mut app) {
        Ok(summary) => println!("Order verified: {summary}"),
        Err(problem) => {
            eprintln!("Wrong order: {problem}");
            return AppExit::error();
        }
    }
    AppExit::Success
}

fn eye(seconds: f32) -> Transform {
    Transform::from_translation(Quat::from_rotation_y(0.2 * seconds) * vec3(0.0, 0.5, 6.0))
        .looking_at(Vec3::ZERO, Vec3::Y)
}

fn orbit(time: Res<Time>, mut camera: Single<&mut Transform, With<Camera>>) {
    **camera = eye(time.elapsed_secs());
}

fn toggle_sorting(keys: Res<ButtonInput<KeyCode>>, mut sources: Query<&mut ParticleSource>) {
    if keys.just_pressed(KeyCode::Space) {
        for mut source in &mut sources {
            source.key = match source.key {
                ParticleKey::Camera => ParticleKey::Field(offset_of!(Particle, unsorted)),
                _ => ParticleKey::Camera,
            };
        }
    }
}

fn show_status(
    mut window: Single<&mut Window>,
    sources: Query<&ParticleSource>,
    diagnostics: Res<DiagnosticsStore>,
) {
    let smoothed = |path| diagnostics.get(&path).and_then(|diagnostic| diagnostic.smoothed());
    let sorting = match smoothed(GpuSortDiagnostics::GPU_TIME) {
        _ if sources.iter().any(|source| source.key != ParticleKey::Camera) => {
            "not sorted".to_owned()
        }
        Some(milliseconds) => format!("sorted in {milliseconds:.2} ms"),
        None => "sorted".to_owned(),
    };
    let count = smoothed(GpuSortDiagnostics::PARTICLES).unwrap_or(0.0);
    window.title = format!("{count:.0} particles, {sorting}. Space switches.");
}
