//! A hidden emitter has all compiled that it would use.

use bevy::prelude::*;
use bevy_gpu_sort::{GpuSortDiagnostics, NoOrder, prelude::*};

use crate::scene::{BLUE, GREEN, RED, Scene, billboards, glass, puff, source};

const KEY: Handle<Shader> = bevy::asset::uuid_handle!("0c1f7a52-6f0b-4d55-9a53-2f7f6c1d9e10");

#[test]
fn after_a_hidden_emitter_the_first_effect_is_drawn_in_the_frame_of_its_spawning() {
    let by_age = |source: ParticleSource| source.sort_by(ParticleKey::Field(0), Order::Ascending);
    let by_function =
        |source: ParticleSource| source.sort_by(ParticleKey::Function(KEY), Order::Ascending);
    for key in [std::convert::identity, by_age, by_function] {
        let mut scene = Scene::with(true, default(), |_| ());
        let wgsl = "struct Element { age: f32, rest: array<f32, 9> }
            fn key(e: Element, view: SortView) -> SortKey { return SortKey(e.age, true); }";
        scene
            .world_mut()
            .resource_mut::<Assets<Shader>>()
            .insert(&KEY, Shader::from_wgsl(wgsl, "key.wgsl"))
            .unwrap();
        scene.marked(9.0, glass(BLUE));
        let mut puffs = vec![puff(-5.0, RED); 20_000];
        puffs[..2].copy_from_slice(&[puff(3.0, GREEN), puff(2.0, RED)]);
        let buffer = scene.buffer(&puffs);
        let hidden = scene.spawn((key(source(buffer)), billboards(), Visibility::Hidden));
        let view = scene.settle();
        view.assert_layers([BLUE]);
        assert_eq!(view.particles, Err(NoOrder::Empty));
        assert_eq!(scene.count(GpuSortDiagnostics::MESHES_AMONG_PARTICLES), 0);
        scene.entity(hidden).despawn();
        scene.settle();

        let buffer = scene.buffer(&puffs);
        scene.spawn((key(source(buffer)), billboards()));
        for _ in 0..4 {
            scene.view().assert_layers([BLUE, GREEN, RED]);
            assert_eq!(scene.count(GpuSortDiagnostics::KERNELS_COMPILING), 0);
        }
    }
}

#[test]
fn kernels_warm_up_behind_a_loading_screen_without_a_3d_camera() {
    let mut scene = Scene::with(true, default(), |_| ());
    let camera = scene.camera;
    scene.entity(camera).remove::<Camera3d>().get_mut::<Camera>().unwrap().is_active = false;
    let hidden = scene.emitter(&[puff(2.0, RED)]);
    scene.entity(hidden).insert(Visibility::Hidden);
    scene.settle_frame();
    assert_eq!(scene.error(hidden), None);

    let camera = scene.add_camera(Transform::IDENTITY);
    let emitter = scene.emitter(&[puff(2.0, RED)]);
    assert_eq!(scene.frame().particles(camera), [(emitter, 0)]);
}
