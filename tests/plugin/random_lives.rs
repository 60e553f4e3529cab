//! Random lives, against a model that works everything out anew from the world.

use bevy::{
    camera::visibility::NoCpuCulling,
    ecs::{entity_disabling::Disabled, system::RunSystemOnce},
    prelude::*,
};
use bevy_gpu_sort::{SortId, prelude::*};
use fastrand::Rng;

use crate::{
    gameplay::{engines, order},
    scene::{BLUE, GREEN, Pooled, RED, Scene, at, glass, other_glass},
};

#[derive(Component, Clone, Default)]
struct Enemy;

/// What the model knows of a mesh, which never changes.
#[derive(Component, Clone, Copy)]
struct Layer {
    depth: f32,
    color: LinearRgba,
}

struct Game {
    scene: Scene,
    rng: Rng,
    parents: [Entity; 2],
    origins: [Entity; 2],
    meshes: Vec<Entity>,
    spawned: u32,
}

fn toggle<C: Component>(mut entity: EntityWorldMut, component: C) {
    _ = if entity.contains::<C>() { entity.remove::<C>() } else { entity.insert(component) };
}

impl Game {
    fn next_layer(&mut self, color: LinearRgba) -> (Layer, Transform, GlobalTransform) {
        self.spawned += 1;
        let depth = 2.0 + (self.spawned * 389 % 1_021) as f32 / 256.0;
        (Layer { depth, color }, at(depth), at(depth).into())
    }

    fn change_something(&mut self) {
        let index = self.rng.usize(..self.meshes.len().max(1));
        let action = if self.meshes.len() < 3 {
            0
        } else {
            self.rng.u8(u8::from(self.meshes.len() > 7)..12)
        };
        let (mesh, parent) = (self.meshes.get(index).copied(), self.parents[self.rng.usize(..2)]);
        let is_enabled = mesh.is_some_and(|mesh| Self::is_enabled(self.scene.world().entity(mesh)));
        match (action, mesh) {
            (0, _) | (_, None) => {
                let color = self.rng.choice([RED, GREEN, BLUE]).unwrap();
                let look = if self.rng.bool() { glass(color) } else { other_glass(color) };
                let (mesh, layer) = (self.scene.marked(0.0, look), self.next_layer(color));
                self.scene.entity(mesh).insert(layer);
                self.scene.insert_if(self.rng.bool(), mesh, NoCpuCulling);
                self.meshes.push(mesh);
            }
            (1, Some(mesh)) => {
                self.meshes.swap_remove(index);
                self.scene
                    .world_mut()
                    .resource_scope(|world, _: Mut<SortedEntities>| world.despawn(mesh));
            }
            // Bevy itself overlooks a mesh that is born disabled.
            (2, Some(mesh)) if self.meshes.len() < 8 && is_enabled => {
                let layer = self.next_layer(self.scene.world().get::<Layer>(mesh).unwrap().color);
                let clone = self.scene.entity(mesh).clone_and_spawn();
                self.scene
                    .entity(clone)
                    .insert(layer)
                    .remove::<ViewVisibility>()
                    .insert(ViewVisibility::HIDDEN);
                self.meshes.push(clone);
            }
            (3, Some(mesh)) if self.has_been_drawn(mesh) => {
                toggle(self.scene.entity(mesh), Disabled)
            }
            (4, Some(mesh)) if self.has_been_drawn(mesh) => toggle(self.scene.entity(mesh), Pooled),
            (5 | 6, Some(mesh)) => toggle(self.scene.entity(mesh), Enemy),
            (7, Some(mesh)) => toggle(self.scene.entity(mesh), DepthSorted),
            (8, Some(mesh)) => toggle(self.scene.entity(mesh), ChildOf(parent)),
            (9, Some(mesh)) => _ = self.scene.entity(mesh).insert(SortId::default()),
            (10, _) => toggle(self.scene.entity(parent), DepthSorted),
            // A peak, after which all are renumbered.
            (11, _) if self.rng.u8(..4) == 0 => {
                let world = self.scene.world_mut();
                let crowd = Vec::from_iter(world.spawn_batch(vec![DepthSorted; 5_000]));
                crowd.into_iter().for_each(|entity| _ = world.despawn(entity));
            }
            _ => {}
        }
    }

    fn has_been_drawn(&self, mesh: Entity) -> bool {
        self.scene.world().get::<ViewVisibility>(mesh).unwrap().get()
    }

    fn is_enabled(mesh: EntityRef) -> bool {
        !mesh.contains::<Disabled>() && !mesh.contains::<Pooled>()
    }

    /// The meshes for which `is_wanted` holds, nearest first.
    fn model(&self, is_wanted: impl Fn(EntityRef) -> bool) -> Vec<(Entity, Layer)> {
        let meshes = self.meshes.iter().map(|&mesh| self.scene.world().entity(mesh));
        let mut meshes = Vec::from_iter(
            meshes
                .filter(|&mesh| is_wanted(mesh))
                .map(|mesh| (mesh.id(), *mesh.get::<Layer>().unwrap())),
        );
        meshes.sort_by(|a, b| a.1.depth.total_cmp(&b.1.depth));
        meshes
    }

    fn is_sorted(&self, mesh: EntityRef) -> bool {
        let is_marked =
            |entity: Entity| self.scene.world().entity(entity).contains::<DepthSorted>();
        is_marked(mesh.id())
            || mesh.get::<ChildOf>().is_some_and(|child_of| is_marked(child_of.parent()))
    }

    /// Before a frame has run, results may lack newcomers, but never hold anyone who has left.
    fn check_gameplay(&mut self, is_fresh: bool) {
        let enemies = self.model(|mesh| Self::is_enabled(mesh) && mesh.contains::<Enemy>());
        let targets = self.model(|mesh| {
            Self::is_enabled(mesh) && mesh.contains::<Enemy>() && mesh.contains::<DepthSorted>()
        });
        let near = |enemies: Nearby<Enemy>| {
            Vec::from_iter(enemies.k_nearest(Vec3::ZERO, 99).into_iter().map(|it| it.entity))
        };
        let near: Vec<Entity> = self.scene.world_mut().run_system_once(near).unwrap();
        let [on_cpu, on_gpu] = self.origins.map(|origin| {
            Vec::from_iter(
                order(&self.scene, origin).unwrap_or_default().into_iter().map(|hit| hit.0),
            )
        });
        for (actual, expected, is_fresh) in
            [(near, &enemies, is_fresh), (on_cpu, &targets, is_fresh), (on_gpu, &targets, false)]
        {
            let expected = expected.iter().map(|&(entity, _)| entity);
            assert_eq!(
                actual,
                Vec::from_iter(expected.filter(|it| is_fresh || actual.contains(it)))
            );
        }
    }

    fn check_frame(&mut self) {
        self.check_gameplay(false);
        let view = self.scene.view();
        self.check_gameplay(true);

        let sorted = self.model(|mesh| Self::is_enabled(mesh) && self.is_sorted(mesh));
        let parents = Vec::from_iter(
            self.parents.iter().filter_map(|&it| self.scene.world().get(it).map(SortId::get)),
        );
        let meshes = view.entities.iter().flatten().copied().filter(|id| !parents.contains(id));
        assert!(
            meshes.eq(self.scene.ids(&Vec::from_iter(sorted.iter().rev().map(|(mesh, _)| *mesh))))
        );

        // Bevy goes on drawing a disabled mesh that it does not cull, and flickers where it batches.
        let is_left_to_bevy = |mesh: EntityRef| {
            !self.is_sorted(mesh) && (Self::is_enabled(mesh) || mesh.contains::<NoCpuCulling>())
        };
        let drawn = self.model(|mesh| Self::is_enabled(mesh) || is_left_to_bevy(mesh));
        if self.model(is_left_to_bevy).len() < 2 && !sorted.is_empty() {
            view.assert_layers(drawn.iter().rev().map(|(_, layer)| layer.color));
        }
    }
}

#[test]
fn random_lives_agree_with_a_simple_model() {
    for seed in 0..3 {
        let mut scene = Scene::with(false, default(), |app| {
            app.add_plugins(NearbyPlugin::<Enemy>::new(CellSize::new(1.0).unwrap()));
        });
        let parents = [(); 2].map(|()| scene.spawn((DepthSorted, Visibility::Visible)));
        let origins = engines().map(|origin| scene.spawn(origin.only::<Enemy>()));
        // Has both pipelines compile.
        let first = [glass(RED), other_glass(RED)].map(|look| scene.marked(1.0, look));
        scene.settle();
        first.into_iter().for_each(|mesh| scene.entity(mesh).despawn());

        let mut game = Game {
            scene,
            rng: Rng::with_seed(seed),
            parents,
            origins,
            meshes: Vec::new(),
            spawned: 0,
        };
        for _ in 0..150 {
            (0..game.rng.u8(..4)).for_each(|_| game.change_something());
            game.check_frame();
        }
    }
}
