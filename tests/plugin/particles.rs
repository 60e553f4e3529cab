//! The order of particles.

use std::mem::offset_of;

use bevy::{camera::visibility::RenderLayers, prelude::*};
use bevy_gpu_sort::{NoOrder, Order, prelude::*};
use fastrand::Rng;

use crate::scene::{Puff, RED, Scene, at, puff, source};

fn puffs<const N: usize>(depths: [f32; N]) -> [Puff; N] {
    depths.map(|depth| puff(depth, RED))
}

#[test]
fn ties_hold_while_the_alive_list_is_shuffled() {
    let mut scene = Scene::new();
    let mut rng = Rng::with_seed(1);
    let depth = |index: u32| 2 + index % 5;
    let all: Vec<_> = (0..9_000).map(|index| puff(depth(index) as f32, RED)).collect();
    let mut alive: Vec<u32> = (0..9_000).filter(|index| index % 3 != 0).collect();
    let mut expected = alive.clone();
    expected.sort_by_key(|&index| std::cmp::Reverse(depth(index)));

    let list = scene.buffer(&alive);
    let source = source(scene.buffer(&all)).alive(list.clone(), 0);
    scene.spawn(source);
    for _ in 0..5 {
        rng.shuffle(&mut alive);
        scene.write(&list, &alive);
        assert_eq!(scene.view().particles.as_ref(), Ok(&expected));
    }
}

#[test]
fn a_gpu_count_limits_the_particles_or_the_list_and_is_clamped() {
    let mut scene = Scene::new();
    // Two counts, then a list with an entry out of range and one repeated.
    let state = |first: u32, second: u32| [first, second, 3, 99, 1, 1];
    let (particles, counts) =
        (scene.buffer(&puffs([1.0, 2.0, 3.0, 4.0])), scene.buffer(&state(0, 0)));
    let plain = scene.spawn(source(particles.clone()).count(counts.clone(), 0));
    let listed = scene
        .spawn((source(particles).count(counts.clone(), 1).alive(counts.clone(), 2), at(10.0)));
    let camera = scene.camera;
    assert_eq!(scene.frame().particles(camera), []);

    scene.write(&counts, &state(2, 2));
    assert_eq!(scene.frame().particles(camera), [(listed, 3), (plain, 1), (plain, 0)]);
    scene.write(&counts, &state(u32::MAX, u32::MAX));
    assert_eq!(
        scene.frame().particles(camera),
        [(listed, 3), (listed, 1), (plain, 3), (plain, 2), (plain, 1), (plain, 0)]
    );
}

#[test]
fn emitters_merge_by_depth_in_their_own_space_and_with_their_bias() {
    let mut scene = Scene::new();
    let (buffer, camera) = (scene.buffer(&puffs([1.0, 3.0, 2.0, 4.0])), scene.camera);
    let a = scene.spawn(source(buffer.clone()).range(0..2));
    let b = scene.spawn(source(buffer.clone()).range(2..4));
    assert_eq!(scene.frame().particles(camera), [(b, 1), (a, 1), (b, 0), (a, 0)]);

    scene.entity(a).insert(at(1.5));
    assert_eq!(scene.frame().particles(camera), [(a, 1), (b, 1), (a, 0), (b, 0)]);
    scene.entity(a).insert(source(buffer.clone()).range(0..2).world_space());
    assert_eq!(scene.frame().particles(camera), [(b, 1), (a, 1), (b, 0), (a, 0)]);
    scene.entity(b).insert(source(buffer).range(2..4).bias(1.5));
    assert_eq!(scene.frame().particles(camera), [(a, 1), (b, 1), (a, 0), (b, 0)]);
}

#[test]
fn an_emitter_with_its_own_key_is_sorted_within_itself_and_placed_at_its_origin() {
    let mut scene = Scene::new();
    let own = [(0.0, 0.0, 1.0, 7.0), (0.3, 0.1, 9.0, 5.0), (0.0, 0.5, 8.999, -6.0)]
        .map(|(x, y, depth, age)| Puff { position: Vec3::new(x, y, -depth), age, ..default() });
    let (buffer, merged, camera) =
        (scene.buffer(&own), scene.emitter(&puffs([4.0, 6.0])), scene.camera);
    let [first, second] = [(); 2].map(|()| scene.spawn(at(5.0)));
    let by_age = ParticleKey::Field(offset_of!(Puff, age));
    for (key, order, indices) in [
        (by_age.clone(), Order::Descending, [0, 1, 2]),
        (by_age, Order::Ascending, [2, 1, 0]),
        (ParticleKey::Camera, Order::Ascending, [0, 2, 1]),
        (ParticleKey::Metric(Metric::Depth), Order::Descending, [1, 2, 0]),
        (ParticleKey::Metric(Metric::Distance), Order::Descending, [2, 1, 0]),
        (ParticleKey::Metric(Metric::Axis(Dir3::NEG_X)), Order::Ascending, [1, 0, 2]),
    ] {
        for emitter in [first, second] {
            scene
                .entity(emitter)
                .insert(source(buffer.clone()).world_space().sort_by(key.clone(), order));
        }
        let [first, second] = [first, second].map(|emitter| indices.map(|index| (emitter, index)));
        assert_eq!(
            scene.frame().particles(camera),
            [&[(merged, 1)], &first[..], &second, &[(merged, 0)]].concat(),
            "{key:?}"
        );
    }
}

#[test]
fn buffers_can_grow_shrink_and_be_swapped() {
    Scene::both_ways(|mut scene| {
        let line = |length: u32| {
            (0..length).map(|index| puff(2.0 + index as f32 / 1024.0, RED)).collect::<Vec<_>>()
        };
        let buffer = scene.buffer(&line(3));
        let emitter = scene.spawn(source(buffer.clone()));
        scene.settle();
        for length in [70_000, 5, 3_000] {
            scene.write(&buffer, &line(length));
            assert_eq!(scene.view().particles, Ok((0..length).rev().collect()));
        }
        let swapped = source(scene.buffer(&puffs([3.0, 1.0, 2.0])));
        scene.entity(emitter).insert(swapped);
        assert_eq!(scene.view().particles, Ok(vec![0, 2, 1]));
        scene.entity(emitter).despawn();
        assert_eq!(scene.view().particles, Err(NoOrder::Empty));
    });
}

#[test]
fn particles_are_culled_one_by_one_and_nan_disturbs_nothing() {
    let mut scene = Scene::new();
    let placed = |x: f32, size: f32| Puff { position: Vec3::new(x, 0.0, -5.0), size, ..default() };
    let all = [
        placed(0.0, 1.0),
        placed(10.0, 1.0),
        placed(f32::NAN, 1.0),
        placed(10.0, 20.0),
        placed(0.0, f32::NAN),
        placed(f32::INFINITY, 1.0),
        puff(6.0, RED),
    ];
    let emitter = scene.emitter(&all);
    assert_eq!(scene.view().particles, Ok(vec![6, 0, 3]));
    scene.entity(emitter).remove::<Billboards>();
    assert_eq!(scene.view().particles, Ok(vec![6, 0, 1, 3, 4]));
    scene.entity(emitter).get_mut::<ParticleSource>().unwrap().cull_radius = Some(0.5);
    assert_eq!(scene.view().particles, Ok(vec![6, 0, 4]));

    scene.entity(emitter).insert(RenderLayers::layer(1));
    assert_eq!(scene.view().particles, Ok(vec![]));
    scene.entity(emitter).insert(Visibility::Hidden);
    assert_eq!(scene.view().particles, Err(NoOrder::Empty));
}

#[test]
fn hundreds_of_emitters_of_uneven_size_share_buffers() {
    let mut scene = Scene::new();
    let mut rng = Rng::with_seed(2);
    let all: Vec<_> = (0..4_000).map(|_| puff(1.0 + rng.u32(..500) as f32 / 16.0, RED)).collect();
    let buffers = [(); 3].map(|()| scene.buffer(&all));
    let mut expected = Vec::new();
    for _ in 0..200 {
        let start = rng.u32(..3_000);
        let range = start..start + rng.choice([0, 1, 30, 256, 257, 700]).unwrap();
        let emitter = scene.spawn(source(buffers[rng.usize(..3)].clone()).range(range.clone()));
        expected
            .extend(range.map(|index| (all[index as usize].position.z, (emitter, index - start))));
    }
    expected.sort_by(|a, b| a.0.total_cmp(&b.0));
    let camera = scene.camera;
    assert!(
        scene
            .frame()
            .particles(camera)
            .into_iter()
            .eq(expected.into_iter().map(|(_, particle)| particle))
    );
}

#[test]
fn many_emitters_each_read_their_own_particles_list_and_count() {
    let mut scene = Scene::new();
    let mut expected = Vec::new();
    for number in 0..40u32 {
        let depth = |index: u32| (1 + 40 * index + number) as f32;
        let mut source = source(scene.buffer(&[0, 1, 2, 3].map(|index| puff(depth(index), RED))));
        let mut alive = vec![0, 1, 2, 3];
        if number % 3 == 1 {
            alive = vec![number % 4, (number + 2) % 4];
            source = source.alive(scene.buffer(&alive), 0);
        }
        if number % 5 < 2 {
            alive.truncate(1 + number as usize % 2);
            source = source.count(scene.buffer(&[alive.len() as u32]), 0);
        }
        let emitter = scene.spawn(source);
        expected.extend(alive.into_iter().map(|index| (emitter, index, depth(index))));
    }
    expected.sort_by(|a, b| b.2.total_cmp(&a.2));
    let (frame, expected) =
        (scene.frame(), expected.iter().map(|&(emitter, index, _)| (emitter, index)));
    assert!(frame.particles(scene.camera).into_iter().eq(expected));
}

#[test]
fn a_flattened_emitter_keeps_its_particles_in_order() {
    for height in [0.0, 1e-6] {
        let mut scene = Scene::new();
        let tilted = at(10.0).with_rotation(Quat::from_euler(EulerRot::XYZ, 0.7, 0.4, 0.2));
        let parent = tilted.with_scale(vec3(1.0, height, 1.0));
        let child = Transform::from_rotation(Quat::from_euler(EulerRot::XYZ, 0.3, 1.1, 0.5));
        let along = child.rotation.inverse() * Vec3::Z;
        let puffs = [3.0, 0.0, 4.0, 1.0, 2.0]
            .map(|step| Puff { position: along * step * 0.001, ..default() });
        let (buffer, parent) = (scene.buffer(&puffs), scene.spawn((parent, Visibility::Visible)));
        let emitter = scene.spawn((source(buffer), child, ChildOf(parent)));
        let order = scene.settle_frame().particles(scene.camera);
        assert_eq!(order, [1, 3, 4, 0, 2].map(|index| (emitter, index)));
    }
}
