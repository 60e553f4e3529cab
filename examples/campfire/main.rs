//! A campfire: lit smoke, flames, sparks and embers in one order, with a pane of glass among them.

#[path = "../common/mod.rs"]
mod common;
mod motion;
#[path = "../common/textures.rs"]
mod textures;

use std::{f32::consts::TAU, mem::offset_of, path::PathBuf};

use bevy::{
    camera::Hdr,
    core_pipeline::{prepass::DepthPrepass, tonemapping::Tonemapping},
    prelude::*,
    render::storage::ShaderBuffer,
};
use bevy_gpu_sort::prelude::*;
use motion::{Effect, Particle};

/// Draws a campfire.
#[derive(argh::FromArgs)]
struct Args {
    /// render off screen to this PNG file and exit
    #[argh(option)]
    screenshot: Option<PathBuf>,
}

fn main() {
    let picture = common::picture_path(argh::from_env::<Args>().screenshot, "campfire");
    let mut app = common::app(picture.is_none());
    app.add_plugins(GpuSortPlugin::default())
        .insert_resource(ClearColor(NIGHT))
        .add_systems(Startup, (spawn_fire, spawn_site));
    match picture {
        Some(path) => common::save_picture(&mut app, &path, 2),
        None => _ = app.add_systems(Update, (simulate, orbit)).run(),
    }
}

const NIGHT: Color = Color::srgb(0.13, 0.17, 0.28);

fn spawn_fire(world: &mut World) {
    let quads =
        ParticleLook::quads().color(offset_of!(Particle, color)).size(offset_of!(Particle, size));
    let billowing = quads
        .clone()
        .rotation(offset_of!(Particle, angle))
        .flipbook(UVec2::splat(textures::FRAMES_A_SIDE), offset_of!(Particle, frame));
    let billows = Some(world.add_asset(textures::billows()));
    let glowing = StandardMaterial { unlit: true, alpha_mode: AlphaMode::Add, ..default() };

    let smoke = StandardMaterial {
        base_color_texture: billows.clone(),
        alpha_mode: AlphaMode::Blend,
        perceptual_roughness: 1.0,
        reflectance: 0.0,
        diffuse_transmission: 0.5,
        ..default()
    };
    emit(world, Effect::Smoke, billowing.clone().soft(0.4).fade_near(0.5..1.5), smoke);

    let flames = StandardMaterial { base_color_texture: billows, ..glowing.clone() };
    emit(world, Effect::Flames, billowing.soft(0.15), flames);

    let sparks =
        StandardMaterial { base_color_texture: Some(world.add_asset(textures::glow())), ..glowing };
    emit(world, Effect::Sparks, quads.stretch(offset_of!(Particle, velocity), 0.07), sparks);

    let chip = world.add_asset(Tetrahedron::default());
    let tumbling = ParticleLook::meshes(chip)
        .color(offset_of!(Particle, color))
        .size(offset_of!(Particle, size))
        .rotation(offset_of!(Particle, rotation));
    let embers = StandardMaterial {
        emissive: LinearRgba::rgb(1.2, 0.12, 0.01),
        alpha_mode: AlphaMode::Blend,
        ..default()
    };
    emit(world, Effect::Embers, tumbling, embers);
}

fn emit(world: &mut World, effect: Effect, look: ParticleLook, material: StandardMaterial) {
    let source = ParticleSource::new::<Particle>(world.add_asset(effect.at(0.0)));
    let material = MeshMaterial3d(world.add_asset::<StandardMaterial>(material));
    world.spawn((effect, source, look, material));
}

fn simulate(
    time: Res<Time>,
    emitters: Query<(&Effect, &ParticleSource)>,
    mut buffers: ResMut<Assets<ShaderBuffer>>,
) -> Result {
    for (effect, source) in emitters {
        buffers.insert(&source.buffer, effect.at(time.elapsed_secs()))?;
    }
    Ok(())
}

fn spawn_site(world: &mut World) {
    let falloff = FogFalloff::Linear { start: 5.0, end: 14.0 };
    let fog = DistanceFog { color: NIGHT, falloff, ..default() };
    world.spawn((Camera3d::default(), Hdr, DepthPrepass, Tonemapping::AcesFitted, fog, eye(0.0)));
    let (color, intensity) = (Color::srgb(1.0, 0.55, 0.22), 110_000.0);
    let fire = PointLight { color, intensity, shadow_maps_enabled: true, ..default() };
    world.spawn((fire, Transform::from_xyz(0.0, 0.75, 0.0)));
    let moon =
        DirectionalLight { color: Color::srgb(0.55, 0.7, 1.0), illuminance: 2_200.0, ..default() };
    world.spawn((moon, Transform::default().looking_to(vec3(0.5, -0.6, -0.6), Vec3::Y)));

    let matte = |color| StandardMaterial {
        perceptual_roughness: 1.0,
        ..StandardMaterial::from_color(color)
    };
    let mut place = |mesh: Mesh, material: StandardMaterial, transform: Transform| {
        let material = MeshMaterial3d(world.add_asset::<StandardMaterial>(material));
        let mesh = Mesh3d(world.add_asset(mesh));
        world.spawn((mesh, material, transform));
    };
    let ground = Plane3d::new(Vec3::Y, Vec2::splat(30.0));
    place(ground.into(), matte(Color::srgb(0.3, 0.26, 0.2)), default());
    let around = |step: u32, steps: u32| Quat::from_rotation_y(step as f32 / steps as f32 * TAU);
    for step in 0..7 {
        let foot = around(step, 7) * vec3(0.36, 0.2, 0.0);
        let log = Transform::from_translation(foot)
            .with_rotation(around(step, 7) * Quat::from_rotation_z(1.0));
        place(Cylinder::new(0.065, 0.8).into(), matte(Color::srgb(0.16, 0.09, 0.05)), log);
    }
    let mut rng = fastrand::Rng::with_seed(3);
    for step in 0..15 {
        let stone = Sphere::new(0.15 + 0.06 * rng.f32()).mesh().ico(0).expect("few vertices");
        let stone = stone.with_duplicated_vertices().with_computed_flat_normals();
        let lying = Transform::from_translation(around(step, 15) * vec3(0.9, 0.06, 0.0))
            .with_rotation(Quat::from_rotation_x(rng.f32() * TAU));
        place(stone, matte(Color::srgb(0.4, 0.39, 0.38)), lying);
    }
    let glass = StandardMaterial {
        perceptual_roughness: 0.15,
        emissive: LinearRgba::rgb(0.0, 0.07, 0.09),
        ..Color::srgba(0.15, 0.7, 0.8, 0.45).into()
    };
    place(Cuboid::new(1.2, 0.9, 0.02).into(), glass, Transform::from_xyz(1.1, 2.05, 0.0));
}

fn eye(seconds: f32) -> Transform {
    Transform::from_translation(Quat::from_rotation_y(0.15 * seconds) * vec3(0.4, 1.6, 4.4))
        .looking_at(vec3(0.4, 1.25, 0.0), Vec3::Y)
}

fn orbit(time: Res<Time>, mut camera: Single<&mut Transform, With<Camera>>) {
    **camera = eye(time.elapsed_secs());
}
