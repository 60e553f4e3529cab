//! Sort points, biases and groups.

use std::num::NonZeroU16;

use bevy::{math::FloatOrd, prelude::*, render::settings::WgpuSettings};
use bevy_gpu_sort::{GpuSortDiagnostics, SortId, prelude::*};
use fastrand::Rng;

use crate::scene::{
    self, BLUE, GREEN, Puff, RED, Scene, WHITE, along, at, glass, logged, puff, tile,
};

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Nothing,
    Pane,
    /// In 3D a mesh with `SortTriangles`, and in 2D a mesh.
    Special,
    Emitter,
}

/// Something that covers the middle of the picture. Depth is along -z in 3D, and along y in 2D.
struct Thing {
    entity: Entity,
    look: Look,
    /// An emitter has a particle of the second colour too, this much farther away.
    colors: [LinearRgba; 2],
    spread: f32,
    depth: f32,
    layer: f32,
    point: Option<f32>,
    bias: f32,
    is_group: bool,
    parent: Option<usize>,
}

type Key = (FloatOrd, FloatOrd, FloatOrd);

/// The colours from back to front, as the docs describe it.
fn model(things: &[Thing], parent: Option<usize>, in_group: bool) -> Vec<(Key, Vec<LinearRgba>)> {
    let mut all = Vec::new();
    for (index, thing) in things.iter().enumerate().filter(|(_, it)| it.parent == parent) {
        let key = |depth: f32, bias: f32| {
            let (pin, bias) = if bias.is_infinite() { (bias, 0.0) } else { (0.0, bias) };
            (FloatOrd(thing.layer), FloatOrd(pin), FloatOrd(bias - depth))
        };
        let (point, bias) = if thing.is_group { (None, 0.0) } else { (thing.point, thing.bias) };
        let (own, [near, far]) = (key(thing.depth + point.unwrap_or(0.0), bias), thing.colors);
        let mut parts = match thing.look {
            Look::Nothing => vec![],
            Look::Emitter if in_group || thing.is_group || point.is_some() => {
                vec![(own, vec![far, near])]
            }
            Look::Emitter => {
                vec![(own, vec![near]), (key(thing.depth + thing.spread, bias), vec![far])]
            }
            _ => vec![(own, vec![near])],
        };
        parts.extend(model(things, Some(index), in_group || thing.is_group));
        if thing.is_group {
            parts.sort_by_key(|&(key, _)| key);
            let colors = parts.into_iter().flat_map(|(_, colors)| colors).collect();
            parts = vec![(key(thing.depth + thing.point.unwrap_or(0.0), thing.bias), colors)];
        }
        all.extend(parts);
    }
    all.sort_by_key(|&(key, _)| key);
    all
}

struct Stage {
    scene: Scene,
    is_flat: bool,
    rng: Rng,
    things: Vec<Thing>,
}

impl Stage {
    fn way(&self, depth: f32, layer: f32) -> Vec3 {
        if self.is_flat { vec3(0.0, depth, layer) } else { Vec3::NEG_Z * depth }
    }

    fn cast(&mut self, looks: &[Look]) {
        self.things.drain(..).for_each(|it| _ = self.scene.world_mut().try_despawn(it.entity));
        for index in 0..5 {
            let look = *self.rng.choice(looks).unwrap();
            let color =
                |hue: usize| LinearRgba::from(Hsva::new(hue as f32 * 36.0, 1.0, 1.0, 0.375));
            let (colors, spread) =
                ([2 * index, (2 * index + 5) % 10].map(color), 1.0 + 4.0 * self.rng.f32());
            let size = if self.is_flat { 48.0 } else { 4.0 };
            let far = Puff { position: self.way(spread, 0.0), ..puff(0.0, colors[1]) };
            let (scene, [color, _]) = (&mut self.scene, colors);
            let entity = match (look, self.is_flat) {
                (Look::Nothing, _) => scene.spawn(Visibility::default()),
                (Look::Emitter, _) => {
                    scene.emitter(&[puff(0.0, color), far].map(|it| Puff { size, ..it }))
                }
                (Look::Pane, true) => scene.spawn((tile(color), DepthSorted)),
                (Look::Special, true) => {
                    let mesh = Mesh2d(scene.asset(Rectangle::from_length(size)));
                    let material = MeshMaterial2d::<ColorMaterial>(scene.asset(Color::from(color)));
                    scene.spawn((mesh, material, DepthSorted))
                }
                (_, false) => scene.marked(0.0, glass(color)),
            };
            scene.insert_if(look == Look::Special && !self.is_flat, entity, SortTriangles);
            let (depth, layer, point, bias, is_group, parent) = default();
            self.things.push(Thing {
                entity,
                look,
                colors,
                spread,
                depth,
                layer,
                point,
                bias,
                is_group,
                parent,
            });
            self.change(index);
        }
    }

    fn change(&mut self, index: usize) {
        let (rng, thing) = (&mut self.rng, &mut self.things[index]);
        thing.is_group = rng.u8(..3) == 0;
        let may_place = thing.is_group || thing.look != Look::Nothing;
        thing.depth = 4.0 + 8.0 * rng.f32();
        thing.layer = if self.is_flat { rng.u8(..3).saturating_sub(1).into() } else { 0.0 };
        thing.point = (may_place && rng.u8(..3) == 0).then(|| 8.0 * rng.f32() - 4.0);
        let biases = [0.0, 0.0, 0.0, 8.0 * rng.f32() - 4.0, SortBias::FRONT.0, SortBias::BACK.0];
        thing.bias = if may_place { rng.choice(biases).unwrap() } else { 0.0 };
        thing.parent = (index > 0 && rng.bool()).then(|| rng.usize(..index));

        let &mut Thing { entity, point, bias, is_group, parent, .. } = thing;
        let (point, parent) =
            (point.map(|it| self.way(it, 0.0)), parent.map(|it| self.things[it].entity));
        self.scene.entity(entity).remove::<(SortPoint, SortBias, SortGroup, ChildOf)>();
        self.scene.insert_if(bias != 0.0, entity, SortBias(bias));
        self.scene.insert_if(is_group, entity, SortGroup);
        let mut entity = self.scene.entity(entity);
        point.into_iter().for_each(|point| _ = entity.insert(SortPoint(point)));
        parent.into_iter().for_each(|parent| _ = entity.insert(ChildOf(parent)));
    }

    /// Every change shows in the very next frame, once all has compiled.
    fn play(&mut self, looks: &[Look], rounds: u32) {
        for round in 0..rounds {
            match round % 4 {
                0 => self.cast(looks),
                _ => (0..2).for_each(|_| {
                    let index = self.rng.usize(..self.things.len());
                    self.change(index)
                }),
            }
            for thing in &self.things {
                let place = |it: &Thing| self.way(it.depth, it.layer);
                let local =
                    place(thing) - thing.parent.map_or(Vec3::ZERO, |it| place(&self.things[it]));
                self.scene.entity(thing.entity).insert(Transform::from_translation(local));
            }
            let view = if round % 4 == 0 { self.scene.settle() } else { self.scene.view() };
            println!("round {round}");
            view.assert_layers(
                model(&self.things, None, false).into_iter().flat_map(|(_, colors)| colors),
            );
        }
    }
}

fn stage(scene: Scene, is_flat: bool) -> Stage {
    Stage { scene, is_flat, rng: Rng::with_seed(5), things: Vec::new() }
}

const ALL_LOOKS: &[Look] = &[Look::Nothing, Look::Pane, Look::Pane, Look::Special, Look::Emitter];

/// Marked meshes beside the middle of the picture, enough for the GPU to order.
fn add_crowd(scene: &mut Scene, material: StandardMaterial) {
    let look =
        (Mesh3d(scene.quad.clone()), MeshMaterial3d::<StandardMaterial>(scene.asset(material)));
    for number in 0..200 {
        scene.spawn((
            look.clone(),
            DepthSorted,
            Transform::from_xyz(1.5, 0.0, -5.0 - 0.05 * number as f32),
        ));
    }
}

#[test]
fn random_controls_give_the_model_s_order_in_3d() {
    let mut stage = stage(Scene::new(), false);
    stage.play(ALL_LOOKS, 60);
    add_crowd(&mut stage.scene, glass(WHITE));
    for looks in [&[Look::Nothing, Look::Pane, Look::Pane], ALL_LOOKS] {
        stage.play(looks, 60);
        assert!(stage.scene.count(GpuSortDiagnostics::MESHES_ON_GPU) >= 200);
    }
}

#[test]
fn random_controls_give_the_model_s_order_in_2d() {
    let mut stage = stage(Scene::flat(), true);
    stage.scene.set_camera(along(Dir3::Y));
    stage.play(ALL_LOOKS, 200);
}

/// For a device without compute shaders.
pub fn check_without_particles(settings: WgpuSettings) {
    for is_flat in [false, true] {
        let scene = Scene::on(settings.clone(), false, default(), |_| ());
        let mut stage = stage(if is_flat { scene.flattened() } else { scene }, is_flat);
        stage.scene.insert_if(is_flat, stage.scene.camera, along(Dir3::Y));
        stage.play(&ALL_LOOKS[..4], 40);
    }
}

#[test]
fn nothing_that_ties_with_a_group_comes_between_its_members() {
    for depth_slices in [None, NonZeroU16::new(8)] {
        let mut scene = Scene::new();
        scene.set_camera(SortCamera { depth_slices, ..default() });
        add_crowd(&mut scene, scene::unmixable_glass(1, WHITE));
        // Ids and particles' numbers alternate between the two groups and what is outside them.
        let groups = [(); 2].map(|()| scene.spawn((SortGroup, at(5.0), Visibility::default())));
        for (group, color) in [(0, RED), (1, GREEN)] {
            let pane = scene.pane(0.0, glass(color));
            scene.entity(pane).insert(ChildOf(groups[group]));
        }
        scene.emitter(&[puff(5.0, BLUE)]);
        for (group, color) in [(1, RED), (0, WHITE)] {
            let emitter = scene.emitter(&[puff(0.0, color)]);
            scene.entity(emitter).insert(ChildOf(groups[group]));
        }
        scene.settle().assert_layers([RED, WHITE, GREEN, RED, BLUE]);
    }
}

#[test]
fn a_control_is_a_mark_for_drawing_but_not_for_gameplay() {
    let mut scene = Scene::new();
    let origin = scene.spawn(SortOrigin::nearest_first());
    let (water, _) = (scene.pane(2.0, glass(BLUE)), scene.pane(4.0, glass(WHITE)));
    scene.entity(water).insert(SortBias::BACK);
    scene.settle().assert_layers([BLUE, WHITE]);
    assert_eq!(scene.world().resource::<SortedEntities>().get(origin).unwrap().iter().count(), 0);
    scene.entity(water).remove::<SortBias>();
    scene.view().assert_layers([WHITE, BLUE]);
    assert!(!scene.entity(water).contains::<SortId>());
}

#[test]
fn controls_that_cannot_work_say_why_and_are_left_out() {
    let mut scene = Scene::new();
    let [near, far] =
        [(2.0, RED), (4.0, GREEN)].map(|(depth, color)| scene.pane(depth, glass(color)));
    scene.entity(near).insert(SortPoint(Vec3::NAN));
    scene.entity(far).insert(SortBias(f32::NAN));
    let root = scene.spawn((SortBias(1.0), DepthSorted));
    scene.settle().assert_layers([GREEN, RED]);
    for (entity, cure) in [(near, "not finite"), (far, "is NaN"), (root, "add `SortGroup`")] {
        assert!(scene.error(entity).unwrap().to_string().contains(cure));
        assert!(logged(&[&format!("of {entity} "), cure]) >= 1);
    }
}
