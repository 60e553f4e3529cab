//! Things come, go and resize at random, and every frame's orders and pixels are checked.
//!
//! Everything lies on a line, at a `z` that is a multiple of a quarter, so that the right order is beyond doubt.

use std::collections::VecDeque;

use bevy::{
    camera::visibility::NoCpuCulling,
    diagnostic::FrameCount,
    prelude::*,
    render::{RenderApp, storage::ShaderBuffer},
};
use bevy_gpu_sort::{NoOrder, SortId, prelude::*};
use fastrand::Rng;

use crate::{
    HEAP,
    frame::{Frame, SIDE},
    headless,
    scene::{BLUE, GREEN, Puff, RED, Scene, WHITE, along, billboards, glass, other_glass, source},
};

const COLORS: [LinearRgba; 4] = [RED, GREEN, BLUE, WHITE];
/// From the middle of the scene to a camera, and the size that covers its middle pixel from there.
const AWAY: f32 = 500.0;
const SIZE: f32 = 40.0;
const AT_REST: usize = 50;
/// How many frames a result from the GPU may be late.
const REMEMBERED_FRAMES: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Solid,
    Flat,
}

impl Space {
    /// In 2D the line goes down the screen, and is short enough for all to overlap.
    fn point(self, z: f32) -> Vec3 {
        match self {
            Self::Solid => Vec3::Z * z,
            Self::Flat => Vec3::NEG_Y * z / 64.0,
        }
    }

    fn z_of(point: Vec3) -> f32 {
        point.z - 64.0 * point.y
    }
}

struct Object {
    entity: Entity,
    z: f32,
    /// In 3D the last material is in a draw group of its own, and has no back.
    material: usize,
    is_shown: bool,
}

struct Emitter {
    entity: Entity,
    buffer: Handle<ShaderBuffer>,
    puffs: Vec<Puff>,
}

struct Soak {
    scene: Scene,
    space: Space,
    rng: Rng,
    meshes: [Handle<Mesh>; 2],
    materials: [Handle<StandardMaterial>; 4],
    flat_materials: [Handle<ColorMaterial>; 4],
    objects: Vec<Object>,
    emitters: Vec<Emitter>,
    /// With 1 for those that look towards negative z, and -1 for those that look back.
    cameras: Vec<(Entity, f32)>,
    origin: Entity,
    /// By frame, the objects from the origin outwards.
    history: VecDeque<(u32, Vec<Entity>)>,
}

impl Soak {
    fn new(scene: Scene, space: Space) -> Self {
        let mut scene = if space == Space::Flat { scene.flattened() } else { scene };
        let meshes = [scene.quad.clone(), scene.asset(Circle::new(0.6))];
        let materials = [glass(RED), glass(GREEN), glass(BLUE), other_glass(WHITE)]
            .map(|look| scene.asset(look));
        let flat_materials = COLORS.map(|color| scene.asset(Color::from(color)));
        let from = Transform::from_translation(space.point(AWAY));
        let origin = scene.spawn((SortOrigin::nearest_first().on_gpu(), from));
        match space {
            Space::Solid => scene.set_camera(from),
            Space::Flat => scene.set_camera(along(Dir3::Y)),
        }
        let (cameras, rng) = (vec![(scene.camera, 1.0)], Rng::with_seed(1));
        let (objects, emitters, history) = default();
        Self {
            scene,
            space,
            rng,
            meshes,
            materials,
            flat_materials,
            objects,
            emitters,
            cameras,
            origin,
            history,
        }
    }

    fn add_object(&mut self) {
        let (mesh, coin) = (self.rng.choice(&self.meshes).unwrap().clone(), self.rng.bool());
        let entity = match (self.space, coin) {
            (Space::Solid, true) => self.scene.spawn((Mesh3d(mesh), NoCpuCulling, DepthSorted)),
            (Space::Solid, false) => self.scene.spawn((Mesh3d(mesh), DepthSorted)),
            (Space::Flat, true) => self.scene.spawn((Sprite::sized(Vec2::ONE), DepthSorted)),
            (Space::Flat, false) => self.scene.spawn((Mesh2d(mesh), DepthSorted)),
        };
        self.objects.push(Object { entity, z: 0.0, material: 0, is_shown: true });
        self.change_object(self.objects.len() - 1);
    }

    fn change_object(&mut self, index: usize) {
        let (rng, object) = (&mut self.rng, &mut self.objects[index]);
        let is_shown = rng.u8(..8) > 0;
        let material = if rng.u8(..50) == 0 { 3 } else { rng.usize(..3) };
        // Triangles come after whole meshes that they tie with, so they keep to depths of their own.
        let sorts_triangles = material == 0 && rng.u8(..4) == 0 && self.space == Space::Solid;
        // So do groups.
        let (is_group, has_point) = (material == 1 && rng.u8(..16) == 0, rng.u8(..4) == 0);
        let z = rng.i32(-200..200) as f32
            + if sorts_triangles {
                0.25
            } else if is_group {
                0.75
            } else {
                0.0
            };
        *object = Object { z, material, is_shown, ..*object };
        self.scene.entity(object.entity).remove::<(SortTriangles, SortGroup, SortPoint)>();
        self.scene.insert_if(is_group, object.entity, SortGroup);
        self.scene.insert_if(has_point, object.entity, SortPoint(Vec3::X / 8.0));
        self.scene.insert_if(sorts_triangles, object.entity, SortTriangles);
        let mut entity = self.scene.entity(object.entity);
        entity.insert((
            Transform::from_translation(self.space.point(z)).with_scale(Vec3::splat(SIZE)),
            if is_shown { Visibility::Inherited } else { Visibility::Hidden },
        ));
        if let Some(mut sprite) = entity.get_mut::<Sprite>() {
            sprite.color = COLORS[material].into();
        } else if self.space == Space::Flat {
            entity.insert(MeshMaterial2d(self.flat_materials[material].clone()));
        } else {
            entity.insert(MeshMaterial3d(self.materials[material].clone()));
        }
    }

    fn resize_objects(&mut self, count: usize) {
        while self.objects.len() > count {
            let object = self.objects.swap_remove(self.rng.usize(..self.objects.len()));
            self.scene.entity(object.entity).despawn();
        }
        (self.objects.len()..count).for_each(|_| self.add_object());
    }

    /// Resizes an emitter's buffer, or swaps it for another.
    fn refill_emitter(&mut self, index: usize, count: usize) {
        let (rng, emitter) = (&mut self.rng, &mut self.emitters[index]);
        let puff = |_| Puff {
            position: self.space.point(rng.i32(-200..200) as f32 + 0.5),
            color: rng.choice(COLORS).unwrap().to_f32_array(),
            size: SIZE,
            ..default()
        };
        emitter.puffs = (0..count).map(puff).collect();
        if rng.bool() {
            emitter.buffer = self.scene.buffer(&emitter.puffs);
        } else {
            self.scene.write(&emitter.buffer, &emitter.puffs);
        }
        self.scene.entity(emitter.entity).insert(source(emitter.buffer.clone()));
    }

    fn resize_emitters(&mut self, count: usize, particles: usize) {
        while self.emitters.len() > count {
            let emitter = self.emitters.swap_remove(self.rng.usize(..self.emitters.len()));
            self.scene.entity(emitter.entity).despawn();
        }
        for index in self.emitters.len()..count {
            let (entity, buffer) = (self.scene.spawn(billboards()), self.scene.buffer(&[0u32]));
            self.emitters.push(Emitter { entity, buffer, puffs: Vec::new() });
            self.refill_emitter(index, particles);
        }
    }

    fn resize_cameras(&mut self, count: usize) {
        while self.cameras.len() > count {
            let (camera, _) = self.cameras.swap_remove(self.rng.usize(..self.cameras.len()));
            self.scene.entity(camera).despawn();
        }
        while self.cameras.len() < count {
            let camera = match self.space {
                Space::Solid => self.scene.add_camera(Transform::IDENTITY),
                Space::Flat => headless::camera_2d(self.scene.world_mut(), SIDE),
            };
            self.cameras.push((camera, 1.0));
            self.change_camera(self.cameras.len() - 1);
        }
    }

    fn change_camera(&mut self, index: usize) {
        let (camera, side) = &mut self.cameras[index];
        *side = if self.rng.bool() { 1.0 } else { -1.0 };
        let transform = Transform::from_xyz(0.0, 0.0, AWAY * *side).looking_at(Vec3::ZERO, Vec3::Y);
        let target = headless::target(self.scene.world_mut(), SIDE * self.rng.u32(1..=2));
        let mut camera = self.scene.entity(*camera);
        match self.space {
            Space::Solid => camera.insert((transform, target)),
            Space::Flat => camera.insert((along(Dir3::new(Vec3::Y * *side).unwrap()), target)),
        };
    }

    /// Changes something, keeping to about `most` objects and as many particles in an emitter.
    fn change_something(&mut self, most: usize) {
        let (count, few, pick) = (self.rng.usize(1..most), self.rng.usize(..4), self.rng.usize(..));
        match self.rng.u8(..12) {
            0 => self.resize_objects(count * few / 3),
            1 | 2 => self.resize_objects((self.objects.len() + few).saturating_sub(2)),
            3 => self.resize_emitters(few, count),
            4 => self.resize_emitters(0, 0),
            5 | 6 if !self.emitters.is_empty() => {
                self.refill_emitter(pick % self.emitters.len(), count)
            }
            7 => self.resize_cameras(few.max(1)),
            8 => self.change_camera(pick % self.cameras.len()),
            _ if !self.objects.is_empty() => self.change_object(pick % self.objects.len()),
            _ => {}
        }
    }

    /// The objects and their ids from back to front, for a camera on this side.
    fn objects_in_order(&self, side: f32) -> Vec<(&Object, u32)> {
        let id = |object: &Object| self.scene.world().get::<SortId>(object.entity).unwrap().get();
        let mut objects: Vec<_> = self.objects.iter().map(|object| (object, id(object))).collect();
        objects.sort_by_key(|(object, id)| ((4.0 * object.z * side) as i32, *id));
        objects
    }

    fn check_view(&self, frame: &Frame, camera: Entity, side: f32) {
        let ids = |order: &Result<Vec<u32>, NoOrder>| match order {
            Err(NoOrder::Empty) => Vec::new(),
            order => order.clone().unwrap(),
        };
        let view = &frame.views[&camera];
        let mut objects = self.objects_in_order(side);
        objects.retain(|(object, _)| object.is_shown);
        if self.space == Space::Solid {
            assert!(objects.iter().map(|&(_, id)| id).eq(ids(&view.entities)), "entities");
        }

        let numbered = |emitter| {
            let Emitter { entity, puffs, .. }: &Emitter = emitter;
            puffs.iter().zip(frame.particle_ids[entity].clone())
        };
        let mut puffs: Vec<_> = self.emitters.iter().flat_map(numbered).collect();
        puffs.sort_by_key(|(puff, id)| ((2.0 * Space::z_of(puff.position) * side) as i32, *id));
        if self.space == Space::Solid {
            assert!(puffs.iter().map(|&(_, id)| id).eq(ids(&view.particles)), "particles");
        }

        let meshes = (objects
            .iter()
            .filter(|(object, _)| object.material < 3 || side > 0.0 || self.space == Space::Flat))
        .map(|(object, _)| (object.z, COLORS[object.material]));
        let puffs = puffs
            .iter()
            .map(|(puff, _)| (Space::z_of(puff.position), LinearRgba::from_f32_array(puff.color)));
        let mut layers: Vec<_> = meshes.chain(puffs).collect();
        layers.sort_by_key(|(z, _)| (4.0 * z * side) as i32);
        view.assert_layers(layers.into_iter().map(|(_, color)| color));
    }

    fn check_frame(&mut self) {
        let now = self.scene.world().resource::<FrameCount>().0;
        let frame = self.scene.frame();
        self.cameras.iter().for_each(|&(camera, side)| self.check_view(&frame, camera, side));

        let nearest_first =
            self.objects_in_order(-1.0).into_iter().map(|(object, _)| object.entity);
        let remembered = (now, nearest_first.collect());
        self.history.push_front(remembered);
        self.history.truncate(REMEMBERED_FRAMES);
        let world = self.scene.world();
        let order = world.resource::<SortedEntities>().get(self.origin).unwrap();
        let (_, expected) = (self.history.iter().find(|(frame, _)| *frame == order.frame()))
            .expect("a recent order");
        let alive = expected.iter().copied().filter(|&entity| world.entities().contains(entity));
        assert!(order.iter().map(|sorted| sorted.entity).eq(alive), "gameplay");
    }

    /// Goes to a scene of this size, and returns the bytes in use on the GPU. The meshes are ordered
    /// by the GPU at first, and then by the CPU among particles.
    fn rest(&mut self, count: usize) -> u64 {
        self.resize_objects(count);
        self.resize_emitters(0, 0);
        self.resize_cameras(1);
        if count > AT_REST {
            self.check_frame();
        }
        self.resize_emitters(1, count);
        (0..5).for_each(|_| self.check_frame());
        headless::gpu_memory(self.scene.world()).expect("a backend that reports its memory")
    }

    /// Has every pipeline and kernel compile, since those frames have a test of their own.
    fn warm_up(&mut self) {
        self.resize_objects(300);
        for emitters in [0, 1] {
            self.resize_emitters(emitters, 10);
            self.scene.settle();
        }
        // A result from before the checked frames is one of an empty scene.
        self.resize_objects(0);
        self.scene.settle();
        let now = self.scene.world().resource::<FrameCount>().0;
        self.history
            .extend((1..REMEMBERED_FRAMES as u32).map(|ago| (now.wrapping_sub(ago), vec![])));
    }
}

/// Each round is `frames` of changes, then a peak, then a rest.
fn soak(scene: Scene, space: Space, rounds: usize, frames: usize, peak: usize) -> Scene {
    let mut soak = Soak::new(scene, space);
    soak.warm_up();
    let at_first = soak.rest(AT_REST);
    for _ in 0..rounds {
        for _ in 0..frames {
            (0..2).for_each(|_| soak.change_something(peak / 20));
            soak.check_frame();
        }
        let (at_peak, at_rest) = (soak.rest(peak), soak.rest(AT_REST));
        println!("GPU bytes: {at_first} at first, {at_peak} at the peak, {at_rest} at rest");
        assert!(at_rest <= at_first * 3 / 2 && at_rest < at_peak / 4);
    }
    soak.scene
}

/// The bytes that the plugin's resources and components hold. Bevy's own are left out, since it keeps its peak.
fn weigh_heap(mut scene: Scene) -> usize {
    let before = HEAP.allocated();
    let remove_ours = |world: &mut World| {
        let ours = world.iter_resources().map(|(info, _)| info);
        let ours = ours.filter(|info| info.name().starts_with("bevy_gpu_sort"));
        Vec::from_iter(ours.map(|info| info.id()))
            .into_iter()
            .for_each(|id| _ = world.remove_resource_by_id(id));
    };
    let render_world = scene.sub_app_mut(RenderApp).world_mut();
    let components = render_world.components().iter_registered();
    let follower =
        components.filter(|info| info.name().ends_with("::Follower")).map(|info| info.id());
    let follower = follower.last().expect("the mark of the plugin's own entities");
    let mut followers = QueryBuilder::<Entity>::new(render_world).with_id(follower).build();
    for entity in Vec::from_iter(followers.iter(render_world)) {
        render_world.despawn(entity);
    }
    remove_ours(scene.world_mut());
    remove_ours(scene.sub_app_mut(RenderApp).world_mut());
    before - HEAP.allocated()
}

#[test]
fn a_short_soak_keeps_every_order_and_gives_memory_back() {
    Scene::both_ways(|scene| drop(soak(scene, Space::Solid, 1, 50, 12_000)));
}

#[test]
fn so_does_one_in_2d() {
    Scene::both_ways(|scene| drop(soak(scene, Space::Flat, 1, 50, 20_000)));
}

fn long_soak(space: Space) {
    let [early, late] = [(1, 200), (10, 1_000)]
        .map(|(rounds, frames)| weigh_heap(soak(Scene::new(), space, rounds, frames, 50_000)));
    println!("Heap bytes: {early} after 200 frames, {late} after 10,000");
    // The longer run may have compiled kernels for a few more sizes.
    assert!(0 < late && late <= early + early / 4);
}

#[test]
#[ignore = "for a real GPU, and to be run alone since it weighs the heap"]
fn ten_thousand_frames_keep_every_order_in_steady_memory() {
    long_soak(Space::Solid);
}

#[test]
#[ignore = "for a real GPU, and to be run alone since it weighs the heap"]
fn ten_thousand_frames_in_2d_do_too() {
    long_soak(Space::Flat);
}
