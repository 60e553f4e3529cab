//! A bad emitter is left out with a typed error, logged once, and the others go on.

use bevy::{prelude::*, render::storage::ShaderBuffer};
use bevy_gpu_sort::{SortError, prelude::*};

use crate::scene::{GREEN, Puff, RED, Scene, billboards, logged, puff, source};

#[test]
fn each_bad_emitter_gets_its_error_and_disturbs_no_other() {
    let mut scene = Scene::new();
    scene.emitter(&[puff(2.0, RED), puff(3.0, GREEN)]);
    let good = scene.buffer(&[puff(1.0, RED); 4]);
    let mut uniform = ShaderBuffer::with_size(400, default());
    uniform.buffer_description.usage = wgpu::BufferUsages::UNIFORM;
    let uniform = scene.asset(uniform);
    let size = wgpu::Extent3d { width: 1, height: 1, depth_or_array_layers: 1 };
    let integers = scene.asset(Image::new_fill(
        size,
        wgpu::TextureDimension::D2,
        &[0; 4],
        wgpu::TextureFormat::R32Uint,
        default(),
    ));

    let plain = || source(good.clone());
    let too_small = |buffer, needed| SortError::BufferTooSmall {
        buffer,
        size: 4 * size_of::<Puff>() as u64,
        needed,
    };
    let is_layout = |error: &SortError| matches!(error, SortError::BadLayout(_));
    let cases: [(_, _, &dyn Fn(&SortError) -> bool); 14] = [
        (plain().range(0..5), billboards(), &|error| *error == too_small("particles", 200)),
        (plain().count(good.clone(), 40), billboards(), &|error| *error == too_small("count", 164)),
        (plain().alive(good.clone(), 41), billboards(), &|error| {
            *error == too_small("alive list", 164)
        }),
        (source(uniform.clone()), billboards(), &|error| {
            *error == SortError::NotStorage { buffer: "particles" }
        }),
        (plain().count(uniform.clone(), 0), billboards(), &|error| {
            *error == SortError::NotStorage { buffer: "count" }
        }),
        (plain().range(0..u32::MAX), billboards(), &|error| {
            matches!(error, SortError::PastDeviceLimit { .. })
        }),
        (plain().range(std::ops::Range { start: 3, end: 1 }), billboards(), &is_layout),
        (plain().position(2), billboards(), &is_layout),
        (plain().position(usize::MAX - 3), billboards(), &is_layout),
        (plain().sort_by(ParticleKey::Field(40), Order::Ascending), billboards(), &is_layout),
        (ParticleSource::new::<()>(good.clone()), default(), &is_layout),
        (ParticleSource::new::<[u8; 4567]>(good.clone()), default(), &is_layout),
        (plain(), Billboards { color_field: Some(28), ..default() }, &is_layout),
        (plain(), Billboards { texture: integers, ..default() }, &|error| {
            matches!(error, SortError::BadTexture { .. })
        }),
    ];
    let emitters =
        cases.each_ref().map(|(source, look, _)| scene.spawn((source.clone(), look.clone())));
    let frame = scene.settle_frame();
    frame.views[&scene.camera].assert_layers([GREEN, RED]);
    for (emitter, (source, _, is_expected)) in emitters.iter().zip(&cases) {
        assert!(
            frame.errors.get(emitter).is_some_and(is_expected),
            "{source:?} gave {:?}",
            frame.errors.get(emitter)
        );
        assert_eq!(scene.error(*emitter).as_ref(), frame.errors.get(emitter));
    }
    assert_eq!(logged(&["a particle has 4567 bytes"]), 1);

    scene.entity(emitters[0]).insert(plain().range(0..1));
    let frame = scene.frame();
    assert!(!frame.errors.contains_key(&emitters[0]));
    frame.views[&scene.camera].assert_layers([GREEN, RED, RED]);
}

#[test]
fn emitters_past_the_limit_are_refused_and_the_rest_go_on() {
    let mut scene = Scene::new();
    let limit = crate::headless::gpu(scene.world()).device.limits().max_storage_buffer_binding_size;
    let small = scene.emitter(&[puff(2.0, RED)]);
    // Particles of 12 bytes fit the binding limit, while their gathered form does not.
    let count = (limit / 14).min(70_000_000);
    let huge = scene.asset(ShaderBuffer::with_size(12 * count as usize, default()));
    let huge = scene.spawn(ParticleSource::new::<Vec3>(huge));
    let frame = scene.settle_frame();
    assert!(matches!(
        frame.errors[&huge],
        SortError::PastDeviceLimit { buffer: "gathered particles", .. }
    ));
    assert_eq!(frame.particles(scene.camera), [(small, 0)]);
}

#[test]
fn an_empty_or_missing_buffer_is_no_error() {
    let mut scene = Scene::new();
    let (empty, missing) = (
        scene.buffer::<Puff>(&[]),
        scene.world().resource::<Assets<ShaderBuffer>>().reserve_handle(),
    );
    scene.spawn((source(empty), billboards()));
    scene.spawn((source(missing.clone()), billboards()));
    assert!(scene.settle_frame().errors.is_empty());
    scene.write(&missing, &[puff(2.0, RED)]);
    scene.settle().assert_layers([RED]);
}

#[test]
fn the_main_world_has_each_error_for_as_long_as_it_lasts() {
    Scene::both_ways(|mut scene| {
        let buffer = scene.buffer(&[0u32; 30]);
        let sort = scene.spawn(BufferSort::new(SortSpec::keys::<u32>(31), buffer.clone()));
        let grid = SpatialGrid::new(CellSize::new(1.0).unwrap());
        let both = scene.spawn((source(buffer.clone()).range(0..4), grid));
        scene.settle();
        let too_small = |buffer, needed| SortError::BufferTooSmall { buffer, size: 120, needed };
        let errors = Vec::from_iter(scene.world().resource::<SortErrors>().iter());
        let expected = [
            (sort, &too_small("keys", 124)),
            (both, &too_small("particles", 160)),
            (both, &too_small("elements", 160)),
        ];
        assert!(
            errors.len() == 3 && expected.iter().all(|error| errors.contains(error)),
            "{errors:?}"
        );

        scene.entity(both).despawn();
        scene.write(&buffer, &[0u32; 31]);
        scene.settle();
        assert_eq!(scene.world().resource::<SortErrors>().iter().count(), 0);
    });
}

#[test]
fn a_component_that_can_do_nothing_where_it_stands_says_once_what_to_change() {
    let mut scene = Scene::new();
    // So that the log's lines for these entities are no other test's.
    scene.world_mut().spawn_batch(vec![(); 7_777]);
    let gathering = SpatialGrid { gathers: true, ..SpatialGrid::new(CellSize::new(1.0).unwrap()) };
    let cures = [
        (scene.spawn(billboards()), "add a `ParticleSource`"),
        (scene.spawn(SortCamera::default()), "put it beside `Camera3d`"),
        (scene.spawn(gathering), "clear `gathers`"),
        (scene.spawn(source(default())), "set the handle"),
    ];
    scene.settle();
    let says = |scene: &Scene, entity, cure| {
        scene.error(entity).is_some_and(|it| it.to_string().contains(cure))
    };
    for (entity, cure) in cures {
        assert!(says(&scene, entity, cure), "{cure}");
        assert_eq!(logged(&[&format!(" {entity} "), cure]), 1, "{cure}");
    }
}

#[test]
fn a_running_app_without_the_plugin_is_told_to_add_it() {
    crate::scene::start_log();
    let is_told = || logged(&["add `GpuSortPlugin`"]) > 0;
    let mut app = App::new();
    app.world_mut().spawn(DepthSorted);
    assert!(!is_told());
    app.add_systems(Startup, |mut commands: Commands| _ = commands.spawn(DepthSorted)).update();
    assert!(is_told());
}
