//! An emitter is looked at only when it changes, so every change must be noticed.

use bevy::{camera::visibility::RenderLayers, prelude::*};
use bevy_gpu_sort::prelude::*;

use crate::{
    headless,
    scene::{BLUE, GREEN, RED, Scene, WHITE, at, billboards, glass, puff, quads, source, striped},
};

#[test]
fn each_change_to_one_emitter_among_others_shows_in_that_frame() {
    let mut scene = Scene::new();
    scene.emitter(&[puff(3.0, BLUE)]);
    let emitter = scene.emitter(&[puff(2.0, WHITE)]);
    let styled = scene.styled(&[puff(6.0, WHITE)], quads(), glass(LinearRgba::GREEN));
    let other_material = scene.asset::<StandardMaterial>(glass(LinearRgba::RED));
    scene.settle().assert_layers([GREEN, BLUE, WHITE]);

    scene.entity(emitter).insert(at(2.0));
    scene.view().assert_layers([GREEN, WHITE, BLUE]);
    scene.entity(emitter).get_mut::<ParticleSource>().unwrap().bias = 1.5;
    scene.view().assert_layers([GREEN, BLUE, WHITE]);
    scene.entity(emitter).insert(RenderLayers::layer(1));
    scene.view().assert_layers([GREEN, BLUE]);
    scene.entity(emitter).remove::<RenderLayers>();
    scene.view().assert_layers([GREEN, BLUE, WHITE]);
    scene.entity(styled).get_mut::<MeshMaterial3d<StandardMaterial>>().unwrap().0 =
        other_material.clone();
    scene.view().assert_layers([RED, BLUE, WHITE]);
    scene
        .world_mut()
        .resource_mut::<Assets<StandardMaterial>>()
        .insert(&other_material, glass(LinearRgba::WHITE))
        .unwrap();
    scene.view().assert_layers([WHITE, BLUE, WHITE]);

    let texture = scene.asset(striped(&[[255, 0, 0, 255]]));
    scene.entity(emitter).insert(Billboards { texture: texture.clone(), ..billboards() });
    scene.view().assert_layers([WHITE, BLUE, RED]);
    scene
        .world_mut()
        .resource_mut::<Assets<Image>>()
        .insert(&texture, striped(&[[0, 255, 0, 255]; 8]))
        .unwrap();
    scene.view().assert_layers([WHITE, BLUE, GREEN]);

    // One goes as another comes that is not ready.
    scene.entity(emitter).despawn();
    scene.spawn(source(default()));
    scene.view().assert_layers([WHITE, BLUE]);
}

#[test]
fn many_emitters_with_their_own_buffers_share_key_functions() {
    let mut scene = Scene::new();
    let by = |sign| {
        format!(
            "struct Element {{ age: f32, rest: array<f32, 9> }}
        fn key(e: Element, view: SortView) -> SortKey {{ return SortKey({sign}e.age, true); }}"
        )
    };
    let functions =
        ["", "-"].map(|sign| scene.asset::<Shader>(Shader::from_wgsl(by(sign), "key.wgsl")));
    let mut expected = Vec::new();
    for index in 0..40u32 {
        let ages = [index + 1, 0, 50]
            .map(|age| crate::scene::Puff { age: age as f32, ..puff(1.0, WHITE) });
        let key = ParticleKey::Function(functions[index as usize % 2].clone());
        let source = source(scene.buffer(&ages)).sort_by(key, Order::Descending);
        let emitter = scene.spawn((source, at(50.0 - index as f32)));
        expected
            .extend([[2, 0, 1], [1, 0, 2]][index as usize % 2].map(|particle| (emitter, particle)));
    }
    assert_eq!(scene.settle_frame().particles(scene.camera), expected);
}

#[test]
fn the_atlas_takes_about_what_its_images_do() {
    let mut scene = Scene::new();
    let spawn = |scene: &mut Scene, side| {
        let texture = scene.asset(striped(&vec![[255; 4]; side]));
        let emitter = scene.emitter(&[puff(2.0, WHITE)]);
        scene.entity(emitter).insert(Billboards { texture, ..billboards() });
    };
    spawn(&mut scene, 16);
    scene.settle();
    let before = headless::gpu_memory(scene.world()).expect("a backend that reports memory");
    [16; 130].into_iter().chain([1_024]).for_each(|side| spawn(&mut scene, side));
    scene.settle();
    let pixels = 130 * 16 * 16 + 1_024 * 1_024;
    assert!(
        (8 * pixels..12 * pixels)
            .contains(&(headless::gpu_memory(scene.world()).unwrap() - before))
    );
}

#[test]
fn hundreds_of_emitters_show_their_buffers_of_this_frame_whatever_was_encoded_ahead() {
    Scene::both_ways(|mut scene| {
        (0..500).for_each(|_| _ = scene.emitter(&[puff(-1.0, RED)]));
        let buffer = scene.buffer(&[puff(2.0, RED)]);
        let emitter = scene.spawn((source(buffer.clone()), billboards()));
        scene.settle();
        for color in [GREEN, BLUE, WHITE, GREEN] {
            scene.write(&buffer, &[puff(2.0, color)]);
            scene.view().assert_layers([color]);
        }
        let other = scene.buffer(&[puff(2.0, RED)]);
        scene.entity(emitter).insert(source(other));
        (0..4).for_each(|_| scene.view().assert_layers([RED]));
    });
}
