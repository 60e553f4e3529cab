//! Times a frame of neighbour queries beside kiddo and beside a plain loop, with every entity moving,
//! and prints tab-separated rows in microseconds. docs/performance.md has the method.

use std::{hint::black_box, num::NonZero, time::Instant};

use bevy::{ecs::schedule::SingleThreadedExecutor, prelude::*};
use bevy_gpu_sort::{Neighbour, prelude::*};
use fastrand::Rng;
use kiddo::{ImmutableKdTree, SquaredEuclidean};

#[derive(Component)]
struct Enemy;

#[derive(Resource, Clone, Copy, Debug)]
enum Ask {
    Within(f32),
    Nearest(usize),
}

/// Unless it says otherwise, about 30 entities are within a radius of 1.
#[derive(Clone, Copy, Debug)]
enum Layout {
    Even,
    Clumped,
    /// Even, and scaled by this, so that the radius and the cell size are as far off.
    Scaled(f32),
    OneSpot,
    /// One in 500, at any distance.
    FarOutliers,
    /// Each is nearer to the queries than the one before.
    Line,
    /// Around the queries, so that all are about as far.
    Sphere,
    /// At all distances from one spot that a float can square.
    EveryScale,
}

impl Layout {
    /// The positions of `count` entities, and of the queries.
    fn place(self, rng: &mut Rng, count: usize, queries: usize) -> [Vec<Vec3>; 2] {
        let clumps = if matches!(self, Self::Clumped) { 16 } else { 1 };
        let side = (count as f32 / clumps as f32 / 7.2).cbrt();
        let mut random = || vec3(rng.f32(), rng.f32(), rng.f32());
        let corners: Vec<_> = (0..clumps).map(|_| 1_000.0 * random()).collect();
        let mut place = |index: usize| match self {
            Self::Scaled(scale) => scale * side * random(),
            Self::OneSpot => Vec3::ONE,
            Self::FarOutliers if index % 500 == 499 => random() * 1e18f32.powf(random().x),
            Self::Line | Self::Sphere if index >= count => 1e-3 * random(),
            Self::Line => Vec3::X * (count - index) as f32 / 30.0,
            Self::Sphere => (random() - 0.5).normalize(),
            Self::EveryScale => random() * 1e15f32.powf(2.0 * random().x - 1.0),
            _ => corners[index % clumps] + side * random(),
        };
        [0..count, count..count + queries].map(|indices| indices.map(&mut place).collect())
    }
}

#[derive(Resource)]
struct Centers(Vec<Vec3>);

#[derive(Resource, Default)]
struct Found(usize);

type Enemies<'w, 's> = Query<'w, 's, (Entity, &'static GlobalTransform), With<Enemy>>;

fn ours(nearby: Nearby<Enemy>, centers: Res<Centers>, ask: Res<Ask>, mut found: ResMut<Found>) {
    let answer = |&center| match *ask {
        Ask::Within(radius) => {
            let mut count = 0;
            for neighbour in nearby.within(center, radius) {
                black_box(neighbour);
                count += 1;
            }
            count
        }
        Ask::Nearest(1) => usize::from(black_box(nearby.nearest(center)).is_some()),
        Ask::Nearest(k) => black_box(nearby.k_nearest(center, k)).len(),
    };
    found.0 = centers.0.iter().map(answer).sum();
}

fn plain(enemies: Enemies, centers: Res<Centers>, ask: Res<Ask>, mut found: ResMut<Found>) {
    let answer = |&center| {
        let all = enemies.iter().map(|(entity, transform)| {
            let position = transform.translation();
            Neighbour { entity, position, distance_squared: position.distance_squared(center) }
        });
        match *ask {
            Ask::Within(radius) => {
                all.filter(|it| it.distance_squared <= radius * radius).map(black_box).count()
            }
            Ask::Nearest(1) => {
                let nearest = all.fold((f32::INFINITY, None), |nearest, it| {
                    if it.distance_squared < nearest.0 {
                        (it.distance_squared, Some(it.entity))
                    } else {
                        nearest
                    }
                });
                usize::from(black_box(nearest).1.is_some())
            }
            Ask::Nearest(k) => {
                let mut all: Vec<_> =
                    all.map(|it| (it.distance_squared.to_bits(), it.entity)).collect();
                if k < all.len() {
                    all.select_nth_unstable(k);
                    all.truncate(k);
                }
                all.sort_unstable();
                black_box(all).len()
            }
        }
    };
    found.0 = centers.0.iter().map(answer).sum();
}

fn kiddo(enemies: Enemies, centers: Res<Centers>, ask: Res<Ask>, mut found: ResMut<Found>) {
    let points: Vec<_> =
        enemies.iter().map(|(_, transform)| transform.translation().to_array()).collect();
    let tree: ImmutableKdTree<f32, 3> = ImmutableKdTree::new_from_slice(&points).unwrap();
    let answer = |center: &Vec3| match *ask {
        Ask::Within(radius) => tree
            .query(&center.to_array())
            .within::<SquaredEuclidean<f32>>(radius * radius)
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

/// Prints the median frame of `Nearby` and of `peer`, which take turns.
fn compare<M>(
    peer: impl IntoSystem<(), (), M>,
    ask: Ask,
    layout: Layout,
    count: usize,
    queries: usize,
) {
    let mut apps = [App::new(), App::new()];
    apps[0]
        .add_plugins(NearbyPlugin::<Enemy>::new(CellSize::new(1.0).unwrap()))
        .add_systems(PostUpdate, ours.after(GpuSortSystems::Gameplay));
    apps[1].add_systems(PostUpdate, peer);
    for app in &mut apps {
        app.world_mut().spawn_batch((0..count).map(|_| (Enemy, GlobalTransform::IDENTITY)));
        app.insert_resource(ask).init_resource::<Found>();
        app.edit_schedule(PostUpdate, |it| _ = it.set_executor(SingleThreadedExecutor::new()));
    }
    let (mut rng, mut times) = (Rng::with_seed(1), [Vec::new(), Vec::new()]);
    for _ in 0..21 {
        let [positions, centers] = layout.place(&mut rng, count, queries);
        for (app, times) in apps.iter_mut().zip(&mut times) {
            let world = app.world_mut();
            let mut transforms = world.query::<&mut GlobalTransform>();
            for (mut transform, &position) in transforms.iter_mut(world).zip(&positions) {
                *transform = GlobalTransform::from_translation(position);
            }
            world.insert_resource(Centers(centers.clone()));
            let start = Instant::now();
            world.run_schedule(PostUpdate);
            times.push(start.elapsed().as_secs_f64() * 1e6);
        }
    }
    let [ours, theirs] = apps.map(|app| app.world().resource::<Found>().0);
    // They may round differently at the radius itself.
    assert!(ours.abs_diff(theirs) <= 2, "{ours} against {theirs} neighbours");
    let [ours, theirs] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });
    println!(
        "{ask:?}\t{layout:?}\t{count}\t{queries}\t{ours:.1}\t{theirs:.1}\t{:.2}",
        ours / theirs
    );
}

fn main() {
    use {Ask::*, Layout::*};
    println!("query\tlayout\tcount\tqueries\tours\tkiddo\tratio");
    for ask in [Within(1.0), Nearest(1), Nearest(8)] {
        for layout in [Even, Clumped] {
            for count in [1_000, 10_000, 100_000] {
                compare(kiddo, ask, layout, count, 1_000);
            }
        }
    }
    println!("query\tlayout\tcount\tqueries\tours\tplain loop\tratio");
    for ask in [Within(1.0), Within(1e30), Nearest(1), Nearest(8), Nearest(500)] {
        for layout in
            [Even, Scaled(1e-3), Scaled(1e3), OneSpot, FarOutliers, Line, Sphere, EveryScale]
        {
            // From 49 queries on there is a tree, which is then of the least use.
            for (count, queries) in [
                (100, 49),
                (300, 49),
                (600, 49),
                (3_000, 1),
                (3_000, 48),
                (3_000, 49),
                (3_000, 300),
                (50_000, 1),
            ] {
                compare(plain, ask, layout, count, queries);
            }
        }
    }
}
