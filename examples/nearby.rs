//! Finds the enemies that a blast hits, and the nearest one left. It needs no window and no GPU.

use bevy::prelude::*;
use bevy_gpu_sort::prelude::*;

#[derive(Component)]
struct Enemy;

fn main() {
    App::new()
        .add_plugins((TransformPlugin, NearbyPlugin::<Enemy>::default()))
        .add_systems(Startup, spawn_enemies)
        .add_systems(PostUpdate, (blast, aim).chain().after(GpuSortSystems::Gameplay))
        .update();
}

fn spawn_enemies(mut commands: Commands) {
    let enemy =
        |index: u16| (Enemy, Transform::from_xyz((index % 100).into(), 0.0, (index / 100).into()));
    commands.spawn_batch((0..10_000).map(enemy));
}

fn blast(enemies: Nearby<Enemy>, mut commands: Commands) {
    for hit in enemies.within(Vec3::ZERO, 4.0) {
        println!("The blast hits {} at {}.", hit.entity, hit.position);
        commands.entity(hit.entity).despawn();
    }
}

fn aim(enemies: Nearby<Enemy>) {
    if let Some(target) = enemies.nearest(Vec3::ZERO) {
        println!("The nearest enemy left is {} at {}.", target.entity, target.position);
    }
}
