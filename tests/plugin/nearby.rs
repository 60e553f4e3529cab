//! Gameplay's neighbour queries, against brute force, in an app without a renderer.

use bevy::{
    ecs::{entity_disabling::Disabled, system::RunSystemOnce},
    prelude::*,
};
use bevy_gpu_sort::{GridAxes, prelude::*};

use crate::point_sets::{self, Point, distance_squared, within};

#[derive(Component)]
struct Enemy;

#[derive(Component)]
struct Pooled;

fn app(points: &[Point], axes: GridAxes) -> (App, Vec<Entity>) {
    let mut app = App::new();
    app.add_plugins((
        TransformPlugin,
        NearbyPlugin::<Enemy>::new(CellSize::new(1.0).unwrap()).axes(axes),
    ));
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

#[test]
fn every_query_equals_brute_force() {
    for set in point_sets::all() {
        for (axes, weights) in [(GridAxes::Xyz, [1.0; 3]), (GridAxes::Xy, [1.0, 1.0, 0.0])] {
            let (mut app, entities) = app(&set.points, axes);
            let queries = set.queries.iter().chain(&[([4_000.0, 0.0, 0.0], 1.0)]);
            for (&(center, radius), k) in queries.zip([1, 0, 7, 40, usize::MAX].into_iter().cycle())
            {
                let mut near: Vec<_> = within(&set.points, center, radius, weights)
                    .iter()
                    .map(|&index| entities[index as usize])
                    .collect();
                near.sort();
                let mut ranked: Vec<_> = (set.points.iter().zip(&entities))
                    .filter_map(|(&point, &entity)| {
                        Some((distance_squared(point, center, weights)?.to_bits(), entity))
                    })
                    .collect();
                ranked.sort();
                let nearest = ranked.iter().take(k).map(|&(_, entity)| entity).collect();
                assert!(
                    ask(&mut app, center, radius, k) == [near, nearest],
                    "{}, {axes:?}: {radius} or {k} around {center:?}",
                    set.name
                );
            }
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
