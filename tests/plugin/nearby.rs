//! Gameplay's neighbour queries, against brute force, in an app without a renderer.

use bevy::{
    ecs::{entity_disabling::Disabled, system::RunSystemOnce},
    prelude::*,
};
use bevy_gpu_sort::{GridAxes, prelude::*};
use fastrand::Rng;

use crate::point_sets::{self, Point, distance_squared, within};

#[derive(Component)]
struct Enemy;

#[derive(Component)]
struct Pooled;

fn app(points: &[Point], axes: GridAxes) -> (App, Vec<Entity>) {
    let mut app = App::new();
    app.add_plugins((TransformPlugin, NearbyPlugin::<Enemy>::default().axes(axes)));
    app.world_mut().register_disabling_component::<Pooled>();
    app.world_mut().spawn(Transform::IDENTITY);
    let enemies = points.iter().map(|&point| (Enemy, Transform::from_translation(point.into())));
    let entities = app.world_mut().spawn_batch(enemies).collect();
    app.update();
    (app, entities)
}

/// All within `radius`, by entity, and the `k` nearest.
fn ask(app: &mut App, center: Point, radius: f32, k: usize) -> [Vec<Entity>; 2] {
    let system = move |nearby: Nearby<Enemy>| {
        let mut near: Vec<_> =
            nearby.within(center.into(), radius).map(|found| found.entity).collect();
        near.sort();
        [near, nearby.k_nearest(center.into(), k).iter().map(|found| found.entity).collect()]
    };
    app.world_mut().run_system_once(system).unwrap()
}

/// What [`ask`] should give.
fn brute_force(
    points: &[Point],
    entities: &[Entity],
    axes: GridAxes,
    (center, radius): (Point, f32),
    k: usize,
) -> [Vec<Entity>; 2] {
    let weights = [1.0, f32::from(axes != GridAxes::Xz), f32::from(axes != GridAxes::Xy)];
    let near = within(points, center, radius, weights);
    let mut near = Vec::from_iter(near.iter().map(|&index| entities[index as usize]));
    near.sort();
    let rank =
        |(&point, &entity)| Some((distance_squared(point, center, weights)?.to_bits(), entity));
    let mut ranked: Vec<(_, Entity)> = points.iter().zip(entities).filter_map(rank).collect();
    ranked.sort();
    [near, ranked.iter().take(k).map(|&(_, entity)| entity).collect()]
}

/// Makes points in one of several ways that tie often, crowd, overflow or are not finite.
pub fn awkward_points(seed: u64) -> impl FnMut() -> Vec3 {
    let mut rng = Rng::with_seed(seed);
    let broken_in = [usize::MAX, 50, 2][seed as usize / 8 % 3];
    move || {
        let unit = vec3(rng.f32(), rng.f32(), rng.f32()) * 2.0 - 1.0;
        let mut point = match seed % 8 {
            0 => unit * 10.0,
            1 => (unit * 4.0).round(),
            2 => Vec3::ONE,
            3 => unit * vec3(30.0, 0.0, 30.0),
            4 => unit * 10f32.powi(rng.i32(-40..39)),
            5 => unit + 1e4 * rng.i32(-2..2) as f32,
            6 => unit * f32::MAX,
            _ => unit.normalize() * f32::from(rng.u8(..20) > 0),
        };
        if rng.usize(..broken_in) == 0 {
            point[rng.usize(..3)] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY][rng.usize(..3)];
        }
        point
    }
}

#[test]
fn every_query_equals_brute_force() {
    for set in point_sets::all() {
        for axes in [GridAxes::Xyz, GridAxes::Xy] {
            let (mut app, entities) = app(&set.points, axes);
            let queries = set.queries.iter().chain(&[([4_000.0, 0.0, 0.0], 1.0)]);
            for (&query, k) in queries.zip([1, 0, 7, 40, usize::MAX].into_iter().cycle()) {
                let expected = brute_force(&set.points, &entities, axes, query, k);
                let is_right = ask(&mut app, query.0, query.1, k) == expected;
                assert!(is_right, "{}, {axes:?}: {query:?} or {k}", set.name);
            }
        }
    }
}

/// The first queries of each round scan or not by how many came before, and the later ones have a tree.
#[test]
fn awkward_points_are_found_as_by_brute_force_while_they_move_and_die() {
    for seed in 0..24 {
        let (mut rng, mut random) = (Rng::with_seed(seed), awkward_points(seed));
        let axes = [GridAxes::Xyz, GridAxes::Xy, GridAxes::Xz][rng.usize(..3)];
        let mut points = Vec::from_iter((0..rng.usize(300..900)).map(|_| random().to_array()));
        let (mut app, mut entities) = app(&points, axes);
        for queries in [70, 4, 4] {
            for query in 0..queries {
                if query == queries * 3 / 4 {
                    for index in [(); 9].map(|()| rng.usize(..200)) {
                        points.swap_remove(index);
                        app.world_mut().despawn(entities.swap_remove(index));
                    }
                }
                let center = random();
                let radius = center.distance(random()) * [0.0, 0.2, 1.0][rng.usize(..3)];
                let (query, k) = ((center.into(), radius), [1, 1, 5, 32, 33, 200][rng.usize(..6)]);
                let expected = brute_force(&points, &entities, axes, query, k);
                assert!(ask(&mut app, query.0, radius, k) == expected, "{seed}: {query:?} or {k}");
            }
            for (point, &entity) in points.iter_mut().zip(&entities) {
                *point = random().into();
                app.world_mut()
                    .entity_mut(entity)
                    .insert(Transform::from_translation((*point).into()));
            }
            app.update();
        }
    }
}

#[test]
fn an_entity_that_is_disabled_or_loses_its_marker_vanishes_at_once() {
    let (mut app, entities) = app(&[[0.0; 3], [1.0, 0.0, 0.0], [2.0, 0.0, 0.0]], GridAxes::Xyz);
    app.world_mut().entity_mut(entities[0]).insert(Disabled);
    assert_eq!(ask(&mut app, [0.0; 3], 1.0, 1), [[entities[1]], [entities[1]]]);
    app.update();
    app.world_mut().entity_mut(entities[1]).remove::<Enemy>();
    assert_eq!(ask(&mut app, [0.0; 3], 2.0, 1), [[entities[2]], [entities[2]]]);
    app.update();
    app.world_mut().entity_mut(entities[2]).insert(Pooled);
    assert_eq!(ask(&mut app, [0.0; 3], 2.0, 1), [[], []]);
    app.update();
    app.world_mut().entity_mut(entities[2]).remove::<Pooled>();
    app.update();
    assert_eq!(ask(&mut app, [0.0; 3], 2.0, 1), [[entities[2]], [entities[2]]]);
}

#[test]
fn despawned_entities_vanish_at_once_and_moves_show_after_a_frame() {
    let (mut app, entities) = app(&[[0.0; 3], [1.0, 0.0, 0.0], [9.0, 0.0, 0.0]], GridAxes::Xyz);
    app.world_mut().despawn(entities[0]);
    app.world_mut().entity_mut(entities[2]).insert(Transform::IDENTITY);
    assert_eq!(ask(&mut app, [0.0; 3], 0.5, 1), [vec![], vec![entities[1]]]);
    app.update();
    assert_eq!(ask(&mut app, [0.0; 3], 0.5, 1), [[entities[2]], [entities[2]]]);
    entities[1..].iter().for_each(|&entity| _ = app.world_mut().despawn(entity));
    app.update();
    assert_eq!(ask(&mut app, [0.0; 3], 1e9, 5), [[], []]);
}
