//! Times a frame of neighbour queries beside kiddo, with every entity moving, and prints
//! tab-separated rows in microseconds. docs/performance.md has the method.

use std::{hint::black_box, num::NonZero, time::Instant};

use bevy::prelude::*;
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;
use kiddo::{ImmutableKdTree, SquaredEuclidean};

#[derive(Component)]
struct Enemy;

#[derive(Resource, Clone, Copy, Debug)]
enum Ask {
    Within,
    Nearest(usize),
}

#[derive(Resource)]
struct Centers(Vec<Vec3>);

#[derive(Resource, Default)]
struct Found(usize);

fn ours(nearby: Nearby<Enemy>, centers: Res<Centers>, ask: Res<Ask>, mut found: ResMut<Found>) {
    let answer = |&center| match *ask {
        Ask::Within => {
            let mut count = 0;
            for neighbour in nearby.within(center, 1.0) {
                black_box(neighbour);
                count += 1;
            }
            count
        }
        Ask::Nearest(k) => nearby.k_nearest(center, k).len(),
    };
    found.0 = centers.0.iter().map(answer).sum();
}

fn kiddo(
    enemies: Query<&GlobalTransform, With<Enemy>>,
    centers: Res<Centers>,
    ask: Res<Ask>,
    mut found: ResMut<Found>,
) {
    let points: Vec<_> =
        enemies.iter().map(|transform| transform.translation().to_array()).collect();
    let tree: ImmutableKdTree<f32, 3> = ImmutableKdTree::new_from_slice(&points).unwrap();
    let answer = |center: &Vec3| match *ask {
        Ask::Within => tree
            .query(&center.to_array())
            .within::<SquaredEuclidean<f32>>(1.0)
            .unsorted()
            .execute()
            .len(),
        Ask::Nearest(k) => tree
            .query(&center.to_array())
            .nearest_n::<SquaredEuclidean<f32>>(NonZero::new(k).unwrap())
            .execute()
            .len(),
    };
    found.0 = centers.0.iter().map(answer).sum();
}

/// The median frame, and how many neighbours the last one found.
fn time(mut app: App, count: usize, clumps: usize, ask: Ask) -> (f64, usize) {
    let mut rng = Rng::with_seed(1);
    let mut random = || vec3(rng.f32(), rng.f32(), rng.f32());
    // About 30 entities are within a radius of 1.
    let side = (count as f32 / clumps as f32 / 7.2).cbrt();
    let corners: Vec<_> = (0..clumps).map(|_| 1_000.0 * random()).collect();
    let mut place = |index: usize| corners[index % clumps] + side * random();
    let enemies: Vec<_> = app
        .world_mut()
        .spawn_batch((0..count).map(|_| (Enemy, GlobalTransform::IDENTITY)))
        .collect();
    app.insert_resource(ask).init_resource::<Found>();
    let frame = |_| {
        for (index, &enemy) in enemies.iter().enumerate() {
            *app.world_mut().get_mut(enemy).unwrap() =
                GlobalTransform::from_translation(place(index));
        }
        app.insert_resource(Centers((0..1_000).map(&mut place).collect()));
        let start = Instant::now();
        app.update();
        start.elapsed().as_secs_f64() * 1e6
    };
    let mut times: Vec<_> = (0..101).map(frame).collect();
    times.sort_by(f64::total_cmp);
    (times[50], app.world().resource::<Found>().0)
}

fn main() {
    println!("query\tclumps\tcount\tours\tkiddo");
    for ask in [Ask::Within, Ask::Nearest(8)] {
        for clumps in [1, 16] {
            for count in [1_000, 10_000, 100_000] {
                let [mut with_grid, mut with_tree] = [App::new(), App::new()];
                with_grid
                    .add_plugins(NearbyPlugin::<Enemy>::new(CellSize::new(1.0).unwrap()))
                    .add_systems(Last, ours);
                with_tree.add_systems(Last, kiddo);
                let [ours, kiddo] = [with_grid, with_tree].map(|app| time(app, count, clumps, ask));
                // They may round differently at the radius itself.
                assert!(ours.1.abs_diff(kiddo.1) <= 2, "{} against {} neighbours", ours.1, kiddo.1);
                println!("{ask:?}\t{clumps}\t{count}\t{:.0}\t{:.0}", ours.0, kiddo.0);
            }
        }
    }
}
