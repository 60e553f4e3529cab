//! Gaussian splats with a pane of glass through them: an emitter whose material places its own corners.

#[path = "../common/mod.rs"]
mod common;
mod splats;

use std::path::PathBuf;

use bevy::{
    asset::uuid_handle,
    core_pipeline::tonemapping::Tonemapping,
    prelude::*,
    render::{render_resource::AsBindGroup, storage::ShaderBuffer},
    shader::ShaderRef,
};
use bevy_gpu_sort::prelude::*;
use splats::Splat;

/// Draws Gaussian splats.
#[derive(argh::FromArgs)]
struct Args {
    /// a PLY file of splats; without one it draws a spiral
    #[argh(option)]
    ply: Option<PathBuf>,
    /// render off screen to this PNG file and exit
    #[argh(option)]
    screenshot: Option<PathBuf>,
}

const SHADER: Handle<Shader> = uuid_handle!("c1f4f2a6-7a0e-4d5b-8f43-2f6b9d1e5a70");

#[derive(Asset, AsBindGroup, Clone, TypePath)]
struct SplatMaterial {
    #[storage(0, read_only)]
    splats: Handle<ShaderBuffer>,
}

impl Material for SplatMaterial {
    fn vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        AlphaMode::Blend
    }
}

fn main() -> AppExit {
    let args: Args = argh::from_env();
    let splats = match args.ply.as_deref().map(splats::read) {
        None => splats::spiral(),
        Some(Ok(splats)) => splats,
        Some(Err(problem)) => {
            eprintln!("{problem}");
            return AppExit::error();
        }
    };
    let picture = common::picture_path(args.screenshot, "splats");
    let mut app = common::app(picture.is_none());
    app.add_plugins((GpuSortPlugin::default(), MaterialPlugin::<SplatMaterial>::default()))
        .insert_resource(ClearColor(Color::srgb(0.09, 0.1, 0.12)));
    spawn(app.world_mut(), &splats);
    match picture {
        Some(path) => common::save_picture(&mut app, &path, 2),
        None => return app.add_systems(Update, orbit).run(),
    }
    AppExit::Success
}

fn spawn(world: &mut World, splats: &[Splat]) {
    let shader = Shader::from_wgsl(include_str!("splat.wgsl"), "splat.wgsl");
    world.resource_mut::<Assets<Shader>>().insert(&SHADER, shader).expect("a UUID");
    let buffer = world.add_asset(ShaderBuffer::new(bytemuck::cast_slice(splats), default()));
    let material = world.add_asset::<SplatMaterial>(SplatMaterial { splats: buffer.clone() });
    world.spawn((
        ParticleSource::new::<Splat>(buffer),
        ParticleLook::custom(6),
        MeshMaterial3d(material),
        splats::fit(splats),
    ));

    let glass = StandardMaterial {
        unlit: true,
        cull_mode: None,
        ..Color::srgba(0.2, 0.6, 0.9, 0.45).into()
    };
    let (pane, glass) =
        (world.add_asset(Rectangle::new(1.6, 2.2)), world.add_asset::<StandardMaterial>(glass));
    world.spawn((Mesh3d(pane), MeshMaterial3d(glass), Transform::from_xyz(0.8, 0.0, 0.0)));
    world.spawn((Camera3d::default(), Tonemapping::None, Msaa::Off, eye(0.0)));
}

fn eye(seconds: f32) -> Transform {
    Transform::from_translation(Quat::from_rotation_y(0.3 * seconds) * vec3(0.0, 0.6, 3.4))
        .looking_at(Vec3::ZERO, Vec3::Y)
}

fn orbit(time: Res<Time>, mut camera: Single<&mut Transform, With<Camera>>) {
    **camera = eye(time.elapsed_secs());
}
