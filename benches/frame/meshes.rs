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
}

const SINGLE: Mix = Mix { meshes: 1, materials: 1, pipelines: 1, gpu_culled: false };
const MIXED: Mix = Mix { meshes: 3, materials: 16, ..SINGLE };

struct Cloud {
    mix: Mix,
    mode: Mode,
    meshes: Vec<Handle<Mesh>>,
    materials: Vec<Handle<StandardMaterial>>,
    entities: Vec<Entity>,
    camera: Entity,
    rng: Rng,
}

impl Cloud {
    fn new(world: &mut World, mix: Mix, count: usize) -> Self {
        let shapes: [Mesh; 3] = [
            Rectangle::new(1.0, 1.0).into(),
            RegularPolygon::new(0.6, 3).into(),
            RegularPolygon::new(0.6, 5).into(),
        ];
        let mut cloud = Self {
            mix,
            mode: Mode::Opaque,
            meshes: shapes
                .into_iter()
                .take(mix.meshes)
                .map(|shape| world.add_asset(shape))
                .collect(),
            materials: (0..mix.materials)
                .map(|index| world.add_asset(mix.material(index, Mode::Opaque)))
                .collect(),
            entities: Vec::new(),
            camera: headless::camera(world, 256, crate::eye()),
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

    fn set_mode(&mut self, world: &mut World, mode: Mode) {
        if mode.is_marked() != self.mode.is_marked() {
            for &entity in &self.entities {
                let mut entity = world.entity_mut(entity);
                _ = if mode.is_marked() {
                    entity.insert(DepthSorted)
                } else {
                    entity.remove::<DepthSorted>()
                };
            }
        }
        for (index, material) in self.materials.iter().enumerate() {
            world
                .resource_mut::<Assets<StandardMaterial>>()
                .insert(material, self.mix.material(index, mode))
                .unwrap();
        }
        // Bevy reads `NoIndirectDrawing` only when it first sees a camera.
        if (mode == Mode::StockDirect) != (self.mode == Mode::StockDirect) {
            world.despawn(self.camera);
            self.camera = headless::camera(world, 256, crate::eye());
        }
        let mut camera = world.entity_mut(self.camera);
        camera.insert(SortCamera {
            depth_slices: NonZeroU16::new(if mode == Mode::Sliced { 32 } else { 0 }),
            ..default()
        });
        if mode == Mode::StockDirect {
            camera.insert(NoIndirectDrawing);
        }
        self.mode = mode;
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

    fn run(&mut self, probe: &mut Probe, scene: &str, modes: &[Mode], motions: &[Motion]) {
        for &mode in modes {
            self.set_mode(probe.world_mut(), mode);
            probe.settle();
            for &motion in motions {
                let measurement = probe.measure(|world| self.advance(world, motion));
                report(scene, self.entities.len(), &format!("{motion:?} {mode:?}"), &measurement);
            }
        }
    }

    fn despawn(self, probe: &mut Probe) {
        self.entities
            .into_iter()
            .chain([self.camera])
            .for_each(|entity| _ = probe.world_mut().despawn(entity));
        probe.settle();
    }
}

impl Mode {
    fn is_marked(self) -> bool {
        matches!(self, Self::Marked | Self::Sliced)
    }
}

impl Mix {
    fn material(self, index: usize, mode: Mode) -> StandardMaterial {
        let pipeline = index % self.pipelines;
        StandardMaterial {
            base_color: Color::hsla(index as f32 * 22.5, 0.9, 0.5, 0.5),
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

pub fn one_group(count: usize, gpu_culled: bool, with_stock: bool) {
    let mut probe = Probe::new(default(), Some(default()));
    for (name, mix) in [("single", SINGLE), ("mixed", MIXED)] {
        let scene = format!("{name}{}", if gpu_culled { "-gpu-culled" } else { "" });
        let mut cloud = Cloud::new(probe.world_mut(), Mix { gpu_culled, ..mix }, count);
        let modes = &[Mode::Opaque, Mode::Marked, Mode::Stock][..if with_stock { 3 } else { 2 }];
        // Stock Bevy takes about a second a frame at a million, so it only stands still there.
        let moving_modes = if count < 1_000_000 { modes } else { &modes[..2] };
        cloud.run(
            &mut probe,
            &scene,
            moving_modes,
            &[Motion::Still, Motion::TenthMoving, Motion::AllMoving],
        );
        cloud.run(&mut probe, &scene, &modes[moving_modes.len()..], &[Motion::Still]);
        // Last, since it scatters the entities in memory.
        cloud.run(&mut probe, &scene, moving_modes, &[Motion::Respawning]);
        cloud.despawn(&mut probe);
    }
}

pub fn several_groups(count: usize) {
    let no_bindless = WgpuSettings {
        disabled_features: Some(wgpu::Features::TEXTURE_BINDING_ARRAY),
        ..default()
    };
    for (scene, settings, mix) in [
        ("four-pipelines", default(), Mix { materials: 4, pipelines: 4, ..SINGLE }),
        ("no-bindless", no_bindless, Mix { materials: 16, ..SINGLE }),
    ] {
        let mut probe = Probe::new(settings, Some(default()));
        let mut cloud = Cloud::new(probe.world_mut(), mix, count);
        cloud.run(
            &mut probe,
            scene,
            &[Mode::Marked, Mode::Sliced, Mode::StockDirect],
            &[Motion::Still],
        );
    }
}

pub fn among_particles() {
    let mut probe = Probe::new(default(), Some(default()));
    particles::spawn_emitters(probe.world_mut(), 1, 100_000, Some(particles::DOTS));
    for count in [10, 1_000, 10_000] {
        let mut cloud = Cloud::new(probe.world_mut(), SINGLE, count);
        cloud.run(&mut probe, "among-particles", &[Mode::Marked, Mode::Sliced], &[Motion::Still]);
        cloud.despawn(&mut probe);
    }
}
