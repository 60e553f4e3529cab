//! A system that follows the docs of `GpuSortSystems` has one order with those of the plugin.

use bevy::{
    ecs::schedule::ScheduleLabel,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        renderer::{RenderContext, RenderGraph},
    },
};
use bevy_gpu_sort::prelude::*;

use crate::scene::Scene;

#[derive(Component)]
struct Enemy;

fn aim(_: Res<SortedEntities>, _: Nearby<Enemy>, _: Res<SortErrors>) {}

fn use_gpu<const TAG: u8>(_: Res<SortedIndices>, _: Res<SpatialGrids>, _: RenderContext) {}

fn bind(_: Res<SortedIndices>, _: Res<SpatialGrids>) {}

fn unordered(_: Res<SortedEntities>) {}

/// The pairs of the plugin's and these tests' systems that have no order but need one.
fn ambiguities(world: &World, label: impl ScheduleLabel) -> Vec<[String; 2]> {
    let schedule = world.resource::<Schedules>().get(label).unwrap();
    let systems = Vec::from_iter(schedule.systems().unwrap());
    let name = |key| systems.iter().find(|(known, _)| *known == key).unwrap().1.name().to_string();
    let is_ours =
        |name: &String| name.starts_with("bevy_gpu_sort::") || name.starts_with(module_path!());
    let pairs = schedule.graph().conflicting_systems().iter().map(|&(a, b, _)| [name(a), name(b)]);
    pairs.filter(|pair| pair.iter().all(is_ours)).collect()
}

#[test]
fn the_public_sets_leave_no_ambiguity() {
    let mut scene = Scene::with(false, default(), |app| {
        app.add_plugins(NearbyPlugin::<Enemy>::new(CellSize::new(1.0).unwrap()))
            .add_systems(PostUpdate, aim.after(GpuSortSystems::Gameplay))
            .sub_app_mut(RenderApp)
            .add_systems(Render, bind.in_set(RenderSystems::PrepareBindGroups))
            .add_systems(RenderGraph, use_gpu::<0>.in_set(GpuSortSystems::Simulate))
            .add_systems(RenderGraph, use_gpu::<1>.in_set(GpuSortSystems::Consume));
    });
    scene.frame();
    let (main, render) = (scene.world(), scene.sub_app(RenderApp).world());
    let found = [
        ambiguities(main, First),
        ambiguities(main, PostUpdate),
        ambiguities(render, Render),
        ambiguities(render, RenderGraph),
    ];
    assert!(found.iter().all(Vec::is_empty), "{found:#?}");

    scene.add_systems(PostUpdate, unordered).update();
    assert!(!ambiguities(scene.world(), PostUpdate).is_empty());
}
