//! A 2D meadow in order by y: people with hats walk behind trees, through grass and through smoke.

mod common;
#[path = "common/textures.rs"]
mod textures;

use std::{
    f32::consts::{PI, TAU},
    mem::offset_of,
    path::PathBuf,
};

use bevy::{camera::primitives::Aabb, prelude::*, render::storage::ShaderBuffer, sprite::Anchor};
use bevy_gpu_sort::prelude::*;
use bytemuck::{Pod, Zeroable};
use fastrand::Rng;

/// Draws an isometric meadow. Space turns sorting off and on.
#[derive(argh::FromArgs)]
struct Args {
    /// render off screen to this PNG file and exit
    #[argh(option)]
    screenshot: Option<PathBuf>,
}

fn main() {
    let picture = common::picture_path(argh::from_env::<Args>().screenshot, "isometric");
    let mut app = common::app(picture.is_none());
    app.add_plugins(GpuSortPlugin::default())
        .insert_resource(ClearColor(Color::srgb(0.11, 0.15, 0.2)))
        .add_systems(Startup, (spawn_land, spawn_people, spawn_particles))
        .add_systems(Update, (walk, smoke, toggle));
    match picture {
        Some(path) => common::save_picture(&mut app, &path, 2),
        None => _ = app.run(),
    }
}

const BY_Y: SortCamera = SortCamera { metric: Metric::Axis(Dir3::Y), depth_slices: None };
/// The meadow reaches this many tiles from its middle.
const TILES: i32 = 4;

/// Where a place on the meadow is on the screen.
fn at(tile: Vec2) -> Transform {
    Transform::from_xyz(64.0 * (tile.x - tile.y), 32.0 * (tile.x + tile.y) - 30.0, 0.0)
}

fn anywhere(rng: &mut Rng) -> Vec2 {
    (2.0 * vec2(rng.f32(), rng.f32()) - 1.0) * TILES as f32
}

fn shape(world: &mut World, mesh: impl Into<Mesh>, color: Color) -> impl Bundle {
    (Mesh2d(world.add_asset(mesh)), MeshMaterial2d::<ColorMaterial>(world.add_asset(color)))
}

/// A plain rectangle that stands on its entity's origin.
fn post(color: Color, width: f32, height: f32) -> impl Bundle {
    (Sprite::from_color(color, vec2(width, height)), Anchor::BOTTOM_CENTER)
}

fn spawn_land(world: &mut World) {
    world.spawn((Camera2d, BY_Y));
    let rng = &mut Rng::with_seed(4);
    // The ground has no marks, so it lies behind all that stands in its layer.
    for (x, y) in (-TILES..=TILES).flat_map(|x| (-TILES..=TILES).map(move |y| (x, y))) {
        let tile =
            shape(world, Rhombus::new(128.0, 64.0), Color::hsl(95.0, 0.3, 0.4 + 0.05 * rng.f32()));
        world.spawn((tile, at(ivec2(x, y).as_vec2())));
    }
    // A tree takes one place in the order, at its foot. Within it, z puts the crown over the trunk.
    for _ in 0..16 {
        let cone = Triangle2d::new(vec2(-44.0, 0.0), vec2(44.0, 0.0), vec2(0.0, 130.0));
        let crown =
            shape(world, cone, Color::hsl(130.0 + 40.0 * rng.f32(), 0.45, 0.16 + 0.12 * rng.f32()));
        let trunk = post(Color::srgb(0.33, 0.22, 0.14), 14.0, 36.0);
        world.spawn((
            trunk,
            at(anywhere(rng)),
            SortGroup,
            children![(crown, Transform::from_xyz(0.0, 30.0, 1.0))],
        ));
    }
}

#[derive(Component)]
struct Stroll {
    radius: f32,
    start: f32,
}

fn spawn_people(world: &mut World) {
    for (number, name) in (0..).zip('A'..='N') {
        let coat = Color::hsl(26.0 * number as f32, 0.75, 0.58);
        let head = shape(world, Circle::new(10.0), Color::srgb(0.93, 0.77, 0.62));
        let label = (Text2d::new(name), TextFont::from_font_size(16.0), TextColor::BLACK);
        world.spawn((
            Stroll { radius: 1.0 + 0.2 * number as f32, start: 2.4 * number as f32 },
            // This sprite's origin is its middle, so its feet have to be named.
            (
                Sprite::from_color(coat, vec2(22.0, 44.0)),
                SortPoint(vec3(0.0, -22.0, 0.0)),
                SortGroup,
            ),
            children![
                (label, Transform::from_xyz(0.0, 8.0, 1.0)),
                (head, Transform::from_xyz(0.0, 30.0, 1.0)),
                (post(coat.darker(0.15), 28.0, 9.0), Transform::from_xyz(0.0, 35.0, 2.0)),
            ],
        ));
    }
}

fn walk(time: Res<Time>, people: Query<(&Stroll, &mut Transform)>) {
    for (stroll, mut transform) in people {
        let angle = stroll.start + 0.6 * time.elapsed_secs() / stroll.radius;
        *transform =
            at(Vec2::from_angle(angle) * stroll.radius) * Transform::from_xyz(0.0, 22.0, 0.0);
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: Vec3,
    size: f32,
    color: LinearRgba,
    angle: f32,
    frame: f32,
}

fn buffer(particles: impl Iterator<Item = Particle>) -> ShaderBuffer {
    ShaderBuffer::new(bytemuck::cast_slice(&Vec::from_iter(particles)), default())
}

#[derive(Component)]
struct Smoke;

fn spawn_particles(world: &mut World) {
    let quads = ParticleLook::quads()
        .size(offset_of!(Particle, size))
        .color(offset_of!(Particle, color))
        .rotation(offset_of!(Particle, angle));
    let rng = &mut Rng::with_seed(1);
    let blades = (0..9_000).map(|_| Particle {
        position: at(anywhere(rng) * vec2(1.0, 0.4) - vec2(0.0, 2.4)).translation,
        size: 20.0 + 16.0 * rng.f32(),
        color: Color::hsl(55.0 + 35.0 * rng.f32(), 0.55, 0.3 + 0.3 * rng.f32()).into(),
        angle: 0.5 * (rng.f32() - 0.5),
        ..default()
    });
    let grass = ParticleSource::new::<Particle>(world.add_asset(buffer(blades)));
    let glow = world.add_asset::<Image>(textures::glow());
    let material = MeshMaterial2d::<ColorMaterial>(world.add_asset(glow));
    world.spawn((grass, quads.clone().scale(vec3(0.25, 1.0, 1.0)), material));

    let billows = world.add_asset::<Image>(textures::billows());
    let smoke = (
        ParticleSource::new::<Particle>(world.add_asset(buffer(puffs(0.0)))),
        quads.flipbook(UVec2::splat(textures::FRAMES_A_SIDE), offset_of!(Particle, frame)),
        MeshMaterial2d::<ColorMaterial>(world.add_asset(billows)),
        // Only the sprites that can overlap this cut its draw.
        Aabb::from_min_max(vec3(-290.0, -180.0, 0.0), vec3(290.0, 180.0, 0.0)),
    );
    world.spawn((smoke, Smoke, at(vec2(-0.6, 1.6))));
}

/// They creep outwards along the ground.
fn puffs(seconds: f32) -> impl Iterator<Item = Particle> {
    let mut rng = Rng::with_seed(2);
    (0..110).map(move |_| {
        let (age, way) = ((rng.f32() + seconds / 9.0).fract(), TAU * rng.f32());
        Particle {
            position: (Vec2::from_angle(way) * vec2(220.0, 110.0) * age.sqrt()).extend(0.0),
            size: 60.0 + 40.0 * age,
            color: LinearRgba::gray(0.85).with_alpha(0.6 * (PI * age).sin()),
            angle: way + age,
            frame: 16.0 * (way + age),
        }
    })
}

fn smoke(
    time: Res<Time>,
    source: Single<&ParticleSource, With<Smoke>>,
    mut buffers: ResMut<Assets<ShaderBuffer>>,
) -> Result {
    Ok(buffers.insert(&source.buffer, buffer(puffs(time.elapsed_secs())))?)
}

fn toggle(keys: Res<ButtonInput<KeyCode>>, mut camera: Single<&mut SortCamera>) {
    if keys.just_pressed(KeyCode::Space) {
        **camera = if **camera == BY_Y { default() } else { BY_Y };
    }
}
