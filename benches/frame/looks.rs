//! What drawing adds to a frame: particles with a material, and a little among many unmarked panes.

use bevy::{camera::primitives::Aabb, prelude::*};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{
    headless, orbit,
    particles::{DOTS, spawn_emitters},
    probe::Probe,
    report,
};

const BY_DISTANCE: &str = "alias Element = vec4<f32>;
    fn key(particle: Element, view: SortView) -> SortKey {
        return SortKey(distance(particle.xyz, view.position), true);
    }";

pub fn run() {
    for (materials, case) in [(1, "lit"), (2, "lit, two draws that take turns")] {
        compare(1_000_000, case, 0, |world| {
            let emitters = spawn_emitters(world, materials, 1_000_000 / materials, None);
            for (emitter, alpha_mode) in
                emitters.into_iter().zip([AlphaMode::Blend, AlphaMode::Multiply])
            {
                let material = material(world, StandardMaterial { alpha_mode, ..glass() });
                let look = ParticleLook::quads().scale(Vec3::splat(DOTS));
                world.entity_mut(emitter).insert((look, material));
            }
        });
    }
    compare(1_000_000, "half lit and half billboards, mixed", 0, |world| {
        let lit = spawn_emitters(world, 2, 500_000, Some(DOTS))[0];
        let look = (ParticleLook::quads().scale(Vec3::splat(DOTS)), material(world, glass()));
        world.entity_mut(lit).remove::<Billboards>().insert(look);
    });
    compare(1_000, "emitters, one shown or hidden in each frame", 0, |world| {
        let emitter = spawn_emitters(world, 1_000, 10, Some(DOTS))[500];
        let toggle = move |mut all: Query<&mut Visibility>| {
            all.get_mut(emitter).unwrap().toggle_inherited_hidden()
        };
        world.resource_mut::<Schedules>().add_systems(Update, toggle);
    });
    for emitters in [1_000, 10_000] {
        compare(emitters, "emitters of 10 billboards", 0, |world| {
            spawn_emitters(world, emitters, 10, Some(DOTS));
        });
        compare(emitters, "such emitters in one buffer", 0, |world| {
            share_a_buffer(world, emitters, 10);
        });
        compare(emitters, "such emitters with a key function", 0, |world| {
            let function = world.add_asset(Shader::from_wgsl(BY_DISTANCE, "key.wgsl"));
            for emitter in spawn_emitters(world, emitters, 10, Some(DOTS)) {
                world.get_mut::<ParticleSource>(emitter).unwrap().key =
                    ParticleKey::Function(function.clone());
            }
        });
    }
    for (x, case) in [(100.0, "panes, an emitter off screen"), (0.0, "panes, a small emitter")] {
        compare(10_000, case, 10_000, |world| {
            let emitter = spawn_emitters(world, 1, 1_000, Some(DOTS))[0];
            let small = Transform::from_xyz(x, 0.0, 0.0).with_scale(Vec3::splat(0.05));
            world.entity_mut(emitter).insert((small, Aabb::from_min_max(Vec3::NEG_ONE, Vec3::ONE)));
        });
    }
    compare(100_000, "panes, a marked mesh", 100_000, |world| {
        let pane = pane(world);
        world.spawn((pane, DepthSorted));
    });
}

fn share_a_buffer(world: &mut World, emitters: usize, each: usize) {
    let whole = spawn_emitters(world, 1, emitters * each, Some(DOTS))[0];
    let (source, billboards) =
        world.entity_mut(whole).take::<(ParticleSource, Billboards)>().unwrap();
    let starts = (0..(emitters * each) as u32).step_by(each);
    world.spawn_batch(
        starts.map(|start| (source.clone().range(start..start + each as u32), billboards.clone())),
    );
}

/// Two apps have the unmarked panes, and only the first has the plugin and what `spawn` adds.
fn compare(count: usize, case: &str, panes: usize, spawn: impl FnOnce(&mut World)) {
    let mut probes = [Some(default()), None].map(|plugin| Probe::new(default(), plugin));
    for world in probes.iter_mut().map(|probe| probe.world_mut()) {
        headless::camera(world, 256, crate::eye());
        let (pane, rng) = (pane(world), &mut Rng::with_seed(3));
        let place = |_| (pane.clone(), Transform::from_translation(crate::random_point(rng)));
        world.spawn_batch((0..panes).map(place));
    }
    spawn(probes[0].world_mut());
    (0..3).for_each(|_| probes.iter_mut().for_each(Probe::settle));
    let measurements = Probe::measure_in_turns(&mut probes, |_, world| orbit(world));
    report("looks", count, case, &measurements[0]);
    report("looks", count, "no plugin", &measurements[1]);
}

fn glass() -> StandardMaterial {
    Color::WHITE.with_alpha(0.2).into()
}

fn material(world: &mut World, material: StandardMaterial) -> MeshMaterial3d<StandardMaterial> {
    MeshMaterial3d(world.add_asset(material))
}

fn pane(world: &mut World) -> (Mesh3d, MeshMaterial3d<StandardMaterial>) {
    (Mesh3d(world.add_asset(Rectangle::from_length(DOTS))), material(world, glass()))
}
