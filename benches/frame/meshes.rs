//! The same meshes stock, marked and opaque.

use std::num::NonZeroU16;

use bevy::{
    camera::visibility::NoCpuCulling,
    prelude::*,
    render::{settings::WgpuSettings, view::NoIndirectDrawing},
};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{headless, orbit, particles, probe::Probe, report};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Stock,
    /// The only way in which stock Bevy does not flicker.
    StockDirect,
    Marked,
    Sliced,
    /// Marked, in a scene whose other apps also draw particles.
    NoParticles,
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Motion {
    Still,
    TenthMoving,
    AllMoving,
    Respawning,
}

#[derive(Clone, Copy)]
struct Mix {
    meshes: usize,
    materials: usize,
    pipelines: usize,
    gpu_culled: bool,
    textured: bool,
}

const SINGLE: Mix =
    Mix { meshes: 1, materials: 1, pipelines: 1, gpu_culled: false, textured: false };
const MIXED: Mix = Mix { meshes: 3, materials: 16, ..SINGLE };

struct Cloud {
    mix: Mix,
    mode: Mode,
    meshes: Vec<Handle<Mesh>>,
    materials: Vec<Handle<StandardMaterial>>,
    entities: Vec<Entity>,
    rng: Rng,
}

impl Cloud {
    fn new(world: &mut World, mix: Mix, mode: Mode, count: usize) -> Self {
        let shapes: [Mesh; 3] = [
            Rectangle::new(1.0, 1.0).into(),
            RegularPolygon::new(0.6, 3).into(),
            RegularPolygon::new(0.6, 5).into(),
        ];
        let mut cloud = Self {
            mix,
            mode,
            meshes: shapes
                .into_iter()
                .take(mix.meshes)
                .map(|shape| world.add_asset(shape))
                .collect(),
            materials: (0..mix.materials)
                .map(|index| world.add_asset(mix.material(index, mode)))
                .collect(),
            entities: Vec::new(),
            rng: Rng::with_seed(1),
        };
        cloud.entities = (0..count).map(|_| cloud.spawn(world)).collect();
        cloud
    }

    fn spawn(&mut self, world: &mut World) -> Entity {
        let rng = &mut self.rng;
        let transform =
            Transform::from_translation(crate::random_point(rng)).with_scale(Vec3::splat(0.02));
        let mesh = Mesh3d(rng.choice(&self.meshes).unwrap().clone());
        let object =
            (mesh, MeshMaterial3d(rng.choice(&self.materials).unwrap().clone()), transform);
        match (self.mode.is_marked(), self.mix.gpu_culled) {
            (false, false) => world.spawn(object).id(),
            (false, true) => world.spawn((object, NoCpuCulling)).id(),
            (true, false) => world.spawn((object, DepthSorted)).id(),
            (true, true) => world.spawn((object, DepthSorted, NoCpuCulling)).id(),
        }
    }

    fn advance(&mut self, world: &mut World, motion: Motion) {
        orbit(world);
        let step = match motion {
            Motion::Still => return,
            Motion::TenthMoving => 10,
            Motion::AllMoving => 1,
            Motion::Respawning => {
                for _ in 0..self.entities.len() / 100 {
                    let index = self.rng.usize(..self.entities.len());
                    world.despawn(self.entities[index]);
                    self.entities[index] = self.spawn(world);
                }
                return;
            }
        };
        let turn = Quat::from_rotation_z(0.01);
        let mut transforms = world.query_filtered::<&mut Transform, With<Mesh3d>>();
        transforms
            .iter_mut(world)
            .step_by(step)
            .for_each(|mut transform| transform.translation = turn * transform.translation);
    }
}

/// An app for each mode. Only those that mark their meshes have the plugin.
struct Contest {
    modes: Vec<Mode>,
    probes: Vec<Probe>,
}

impl Contest {
    fn new(settings: &WgpuSettings, modes: &[Mode]) -> Self {
        let probe = |&mode: &Mode| {
            let mut probe = Probe::new(settings.clone(), mode.is_marked().then(default));
            let camera = headless::camera(probe.world_mut(), 256, crate::eye());
            let mut camera = probe.world_mut().entity_mut(camera);
            match mode {
                Mode::StockDirect => _ = camera.insert(NoIndirectDrawing),
                Mode::Sliced => {
                    camera.insert(SortCamera { depth_slices: NonZeroU16::new(32), ..default() });
                }
                _ => {}
            }
            probe
        };
        Self { modes: modes.to_vec(), probes: modes.iter().map(probe).collect() }
    }

    fn run(&mut self, scene: &str, mix: Mix, count: usize, motions: &[Motion]) {
        let cloud = |(probe, &mode): (&mut Probe, _)| {
            let cloud = Cloud::new(probe.world_mut(), mix, mode, count);
            probe.settle();
            cloud
        };
        let mut clouds: Vec<_> = self.probes.iter_mut().zip(&self.modes).map(cloud).collect();
        for &motion in motions {
            // Stock Bevy takes about a second a frame at a million, so it only stands still there.
            let is_too_slow =
                |mode| mode == Mode::Stock && count >= 1_000_000 && motion != Motion::Still;
            let apps = self.modes.iter().take_while(|&&mode| !is_too_slow(mode)).count();
            let measurements = Probe::measure_in_turns(&mut self.probes[..apps], |index, world| {
                clouds[index].advance(world, motion)
            });
            for (mode, measurement) in self.modes.iter().zip(measurements) {
                report(scene, count, &format!("{motion:?} {mode:?}"), &measurement);
            }
        }
        for (probe, cloud) in self.probes.iter_mut().zip(clouds) {
            cloud.entities.into_iter().for_each(|entity| _ = probe.world_mut().despawn(entity));
            probe.settle();
        }
    }
}

impl Mode {
    fn is_marked(self) -> bool {
        matches!(self, Self::Marked | Self::Sliced | Self::NoParticles)
    }
}

impl Mix {
    fn material(self, index: usize, mode: Mode) -> StandardMaterial {
        let pipeline = index % self.pipelines;
        StandardMaterial {
            base_color: Color::hsla(index as f32 * 22.5, 0.9, 0.5, 0.5),
            base_color_texture: self.textured.then(default),
            unlit: true,
            alpha_mode: if mode == Mode::Opaque {
                AlphaMode::Opaque
            } else {
                [AlphaMode::Blend, AlphaMode::Add][pipeline % 2]
            },
            cull_mode: [None, Some(wgpu::Face::Back)][pipeline / 2],
            ..default()
        }
    }
}

pub fn one_group(sizes: &[usize], gpu_culled: bool) {
    let modes = &[Mode::Marked, Mode::Opaque, Mode::Stock][..if gpu_culled { 2 } else { 3 }];
    // Respawning is last, since it scatters the entities in memory.
    let motions = [Motion::Still, Motion::TenthMoving, Motion::AllMoving, Motion::Respawning];
    let mut contest = Contest::new(&default(), modes);
    for &count in sizes.iter().filter(|&&count| !gpu_culled || count >= 10_000) {
        for (name, mix) in [("single", SINGLE), ("mixed", MIXED)] {
            let scene = format!("{name}{}", if gpu_culled { "-gpu-culled" } else { "" });
            contest.run(&scene, Mix { gpu_culled, ..mix }, count, &motions);
        }
    }
}

fn without(features: wgpu::Features) -> WgpuSettings {
    WgpuSettings { disabled_features: Some(features), ..default() }
}

pub fn several_groups(count: usize) {
    let no_bindless = without(wgpu::Features::TEXTURE_BINDING_ARRAY);
    let modes = [Mode::Marked, Mode::Sliced, Mode::StockDirect, Mode::Opaque];
    for (scene, settings, mix, modes) in [
        ("four-pipelines", default(), Mix { materials: 4, pipelines: 4, ..SINGLE }, &modes[..]),
        ("no-bindless", no_bindless.clone(), Mix { materials: 16, ..SINGLE }, &modes[..1]),
        (
            "no-bindless-textured",
            no_bindless,
            Mix { materials: 16, textured: true, ..SINGLE },
            &modes[..3],
        ),
    ] {
        Contest::new(&settings, modes).run(scene, mix, count, &[Motion::Still]);
    }
}

pub fn among_particles() {
    let mut contest = Contest::new(&default(), &[Mode::Marked, Mode::Sliced, Mode::NoParticles]);
    for probe in &mut contest.probes[..2] {
        particles::spawn_emitters(probe.world_mut(), 1, 100_000, Some(particles::DOTS));
    }
    for count in [10, 1_000, 10_000] {
        contest.run("among-particles", SINGLE, count, &[Motion::Still]);
    }
}

/// As on Metal, DX12 and the web.
pub fn without_multi_draw(count: usize) {
    let settings = without(wgpu::Features::MULTI_DRAW_INDIRECT_COUNT);
    let mut contest = Contest::new(&settings, &[Mode::Marked, Mode::Opaque]);
    contest.run("no-multi-draw", Mix { meshes: 3, ..SINGLE }, count, &[Motion::Still]);
}
