//! The order of particles that cannot share a draw.

use bevy::{
    camera::{Hdr, primitives::Aabb},
    prelude::*,
};
use bevy_gpu_sort::{GpuSortDiagnostics, prelude::*};
use fastrand::Rng;

use crate::scene::{BLUE, GREEN, RED, Scene, WHITE, glass, puff, quads, unmixable_glass};

/// One emitter for each way to be drawn, each with these layers. Only the first two can share a draw.
fn emitters(scene: &mut Scene, layers: [&[(f32, LinearRgba)]; 4]) -> [Entity; 4] {
    let [a, b, c, d] = layers
        .map(|layers| Vec::from_iter(layers.iter().map(|&(depth, color)| puff(depth, color))));
    let mesh = ParticleLook::meshes(scene.quad.clone()).color(16);
    [
        scene.emitter(&a),
        scene.styled(&b, quads(), glass(LinearRgba::WHITE)),
        scene.styled(&c, quads(), unmixable_glass(1, LinearRgba::WHITE)),
        scene.styled(&d, mesh, unmixable_glass(2, LinearRgba::WHITE)),
    ]
}

#[test]
fn particles_of_all_kinds_and_meshes_are_drawn_in_one_order() {
    let mut scene = Scene::new();
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let layers = Vec::from_iter((0..12).map(|place| {
            (8.0 - place as f32 * 0.5, LinearRgba::new(rng.f32(), rng.f32(), rng.f32(), 0.3))
        }));
        let mut dealt = layers.clone();
        rng.shuffle(&mut dealt);
        let mut entities =
            emitters(&mut scene, [&dealt[..3], &dealt[3..6], &dealt[6..8], &dealt[8..10]]).to_vec();
        entities.push(scene.pane(dealt[10].0, glass(dealt[10].1)));
        entities.push(scene.marked(dealt[11].0, glass(dealt[11].1)));
        scene.settle().assert_layers(layers.iter().map(|&(_, color)| color));
        assert_eq!(scene.count(GpuSortDiagnostics::PAST_DRAW_BUDGET), 0);
        entities.into_iter().for_each(|entity| scene.entity(entity).despawn());
    }
}

#[test]
fn past_the_budget_no_particle_is_lost_and_a_diagnostic_says_so() {
    let mut scene = Scene::new();
    // Eight bits would round each faint layer.
    scene.set_camera(Hdr);
    let faint = WHITE.with_alpha(0.05);
    let [a, b, c, d] = [0.0, 0.1, 0.2, 0.3]
        .map(|offset| Vec::from_iter((2..5).map(|depth| (depth as f32 + offset, faint))));
    emitters(&mut scene, [&a, &b, &c, &d]);
    for (budget, is_sliced) in [(64, false), (1, true), (0, true)] {
        scene.set_camera(DrawBudget(budget));
        scene.settle();
        scene.settle().assert_layers([faint; 12]);
        assert_eq!(scene.count(GpuSortDiagnostics::PAST_DRAW_BUDGET) > 0, is_sliced, "{budget}");
    }
}

#[test]
fn panes_away_from_every_emitter_do_not_cut_its_draw() {
    let mut scene = Scene::new();
    let emitter = scene.emitter(&[puff(4.0, RED), puff(6.0, GREEN)]);
    scene.entity(emitter).insert(Aabb::from_min_max(vec3(-0.5, -0.5, -6.5), vec3(0.5, 0.5, -3.5)));
    for depth in [4.5, 5.5] {
        let aside = scene.pane(depth, glass(BLUE));
        scene
            .entity(aside)
            .insert(Transform::from_xyz(1.8, 1.8, -depth).with_scale(Vec3::splat(0.1)));
    }
    scene.settle().assert_layers([GREEN, RED]);
    assert_eq!(scene.count(GpuSortDiagnostics::DRAWS), 1);
    scene.pane(5.0, glass(BLUE));
    scene.settle().assert_layers([GREEN, BLUE, RED]);
}

#[test]
fn particles_that_the_plugin_does_not_draw_use_none_of_the_budget() {
    let mut scene = Scene::new();
    scene.set_camera(DrawBudget(2));
    for (which, layers) in [(1, [(2.0, RED), (5.0, WHITE)]), (2, [(3.0, GREEN), (4.0, BLUE)])] {
        let puffs = layers.map(|(depth, color)| puff(depth, color));
        scene.styled(&puffs, quads(), unmixable_glass(which, LinearRgba::WHITE));
    }
    let undrawn = scene.emitter(&[1.5, 2.5, 3.5, 4.5, 20.0].map(|depth| puff(depth, WHITE)));
    scene.entity(undrawn).remove::<Billboards>();
    scene.settle();
    scene.settle().assert_layers([WHITE, BLUE, GREEN, RED]);
    assert_eq!(scene.count(GpuSortDiagnostics::PAST_DRAW_BUDGET), 0);
}
