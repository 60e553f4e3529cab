//! Moving sprites of one atlas, in order by y and not.

use bevy::{camera::primitives::Aabb, prelude::*, render::storage::ShaderBuffer};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{headless, probe::Probe, random_point, report};

const SIDE: u32 = 256;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Case {
    Unsorted,
    /// As games do without the plugin.
    ZWritten,
    Sorted,
    /// Every other sprite has the next one below it, in a group.
    Grouped,
    /// With as many particles, in a tenth of the picture's width.
    AmongParticles,
}

#[derive(Component)]
struct Velocity(Vec3);

fn wander(sprites: Query<(&mut Transform, &mut Velocity)>) {
    for (mut transform, mut velocity) in sprites {
        transform.translation += velocity.0;
        if transform.translation.xy().abs().max_element() > SIDE as f32 / 2.0 {
            velocity.0 *= -1.0;
        }
    }
}

fn write_z(sprites: Query<&mut Transform, With<Sprite>>) {
    sprites.into_iter().for_each(|mut it| it.translation.z = -it.translation.y);
}

fn probe(case: Case, count: usize) -> Probe {
    let mut app = headless::app(default(), false);
    app.add_systems(Update, (wander, write_z.run_if(move || case == Case::ZWritten)).chain());
    let is_sorted = !matches!(case, Case::Unsorted | Case::ZWritten);
    let mut probe = Probe::of(app, is_sorted.then(default));
    let (world, rng) = (probe.world_mut(), &mut Rng::with_seed(6));
    let camera = headless::camera_2d(world, SIDE);
    let layout = world.add_asset(TextureAtlasLayout::from_grid(UVec2::ONE, 1, 1, None, None));
    let mut group = None;
    for _ in 0..count {
        let sprite = Sprite::from_atlas_image(default(), layout.clone().into());
        let position = random_point(rng).with_z(0.0) * SIDE as f32 / 2.0;
        let velocity = Velocity(random_point(rng).with_z(0.0) / 2.0);
        let mut sprite = world.spawn(sprite);
        if let Some(parent) = group.take() {
            sprite.insert((ChildOf(parent), Transform::from_xyz(0.0, 1.0, 1.0)));
            continue;
        }
        sprite.insert((Transform::from_translation(position), velocity));
        if case == Case::Grouped {
            group = Some(sprite.insert(SortGroup).id());
        } else if is_sorted {
            sprite.insert(DepthSorted);
        }
    }
    if is_sorted {
        world.entity_mut(camera).insert(SortCamera { metric: Metric::Axis(Dir3::Y), ..default() });
    }
    if case == Case::AmongParticles {
        let reach = Vec2::splat(SIDE as f32 / 20.0).extend(0.0);
        let points = Vec::from_iter((0..count).map(|_| random_point(rng) * reach));
        let buffer = world.add_asset(ShaderBuffer::new(bytemuck::cast_slice(&points), default()));
        world.spawn((
            ParticleSource::new::<Vec3>(buffer),
            Billboards::default(),
            Aabb::from_min_max(-reach, reach),
        ));
    }
    (0..2).for_each(|_| probe.settle());
    probe
}

pub fn run(sizes: &[usize]) {
    use Case::*;
    for &count in sizes.iter().filter(|count| (1_000..=100_000).contains(*count)) {
        let cases = [Unsorted, ZWritten, Sorted, Grouped, AmongParticles];
        let mut probes = cases.map(|case| probe(case, count));
        for (case, measurement) in cases.iter().zip(Probe::measure_in_turns(&mut probes, |_, _| ()))
        {
            report("sprites", count, &format!("{case:?}"), &measurement);
        }
    }
}
