//! Sprites, meshes and text under 2D cameras.

use bevy::{
    camera::visibility::RenderLayers,
    ecs::entity_disabling::Disabled,
    prelude::*,
    sprite::{Anchor, Text2dShadow},
    sprite_render::AlphaMode2d,
};
use bevy_gpu_sort::prelude::*;
use fastrand::Rng;

use crate::{
    frame::SIDE,
    headless,
    scene::{BLUE, GREEN, RED, Scene, WHITE, along, settings, striped, tile},
};

fn at(y: f32, z: f32) -> Transform {
    Transform::from_xyz(0.0, y, z)
}

fn y_sorted() -> Scene {
    let mut scene = Scene::flat();
    scene.set_camera(along(Dir3::Y));
    scene
}

/// Spawns one of each sort of thing in turn, and returns where. All are marked.
fn spawn_crowd(scene: &mut Scene, count: usize) -> Vec<(Entity, Vec3)> {
    let rng = &mut Rng::with_seed(2);
    let image =
        scene.asset(striped(&[[255, 0, 0, 200], [0, 255, 0, 100], [0, 0, 255, 255], [255; 4]]));
    let layout = scene.asset(TextureAtlasLayout::from_grid(UVec2::splat(2), 2, 2, None, None));
    let disc = scene.asset::<Mesh>(Circle::new(6.0));
    let spawn = |number: usize| {
        let color = Color::hsla(360.0 * rng.f32(), 1.0, 0.6, 0.8);
        let sprite = Sprite {
            color,
            custom_size: Some(Vec2::splat(14.0)),
            ..Sprite::from_image(image.clone())
        };
        let material = |alpha_mode| ColorMaterial {
            color,
            alpha_mode,
            texture: Some(image.clone()),
            ..default()
        };
        let entity = match number % 8 {
            0 => scene.spawn((sprite, Anchor::BOTTOM_CENTER)),
            1 => scene.spawn(Sprite { flip_y: true, ..sprite }),
            2 => scene.spawn(Sprite {
                texture_atlas: Some(TextureAtlas { layout: layout.clone(), index: 3 }),
                ..sprite
            }),
            3 => {
                let slicer = TextureSlicer { border: BorderRect::all(1.0), ..default() };
                scene.spawn(Sprite { image_mode: SpriteImageMode::Sliced(slicer), ..sprite })
            }
            4 => scene.spawn((Text2d::new("Ab"), TextColor(color), Text2dShadow::default())),
            which => {
                let modes = [AlphaMode2d::Blend, AlphaMode2d::Opaque, AlphaMode2d::Mask(0.5)];
                let material =
                    MeshMaterial2d::<ColorMaterial>(scene.asset(material(modes[which - 5])));
                scene.spawn((Mesh2d(disc.clone()), material))
            }
        };
        // Whole numbers make many ties.
        let position = ivec3(rng.i32(-24..24), rng.i32(-24..24), rng.i32(0..2)).as_vec3();
        (entity, position)
    };
    (0..count).map(spawn).collect()
}

#[test]
fn the_picture_is_that_of_stock_bevy_with_z_written_by_hand() {
    let stock = Scene::of(headless::app(settings(), false), false).flattened();
    let mut scenes = [stock, Scene::with(true, default(), |_| ()).flattened()];
    let slanted = Dir3::from_xyz(-1.0, 0.37, 0.0).unwrap();
    // Thousands of sprites are put in order before Bevy queues them.
    for (axis, count) in [(Dir3::Y, 200), (slanted, 24), (Dir3::Y, 3_600)] {
        let [stock, sorted] = &mut scenes;
        let mut by_hand = spawn_crowd(stock, count);
        by_hand.sort_by(|(_, a), (_, b)| {
            a.z.total_cmp(&b.z).then(axis.dot(*b).total_cmp(&axis.dot(*a)))
        });
        for (z, &(entity, position)) in by_hand.iter().enumerate() {
            stock
                .entity(entity)
                .insert(Transform::from_translation(position.with_z(z as f32 / 4.0)));
        }
        let marked = spawn_crowd(sorted, count);
        for &(entity, position) in &marked {
            sorted.entity(entity).insert((Transform::from_translation(position), DepthSorted));
        }
        sorted.set_camera(along(axis));
        let expected = stock.settle();
        assert!(expected.lit_pixels() > 1_500);
        sorted.settle().assert_like(&expected, 0);
        for &(entity, position) in &marked {
            assert_eq!(sorted.entity(entity).get::<Transform>().unwrap().translation, position);
        }

        sorted.set_camera(SortCamera::default());
        assert!(sorted.settle().differences(&expected, 8) > 50);
        for (scene, entities) in [(stock, by_hand), (sorted, marked)] {
            entities.into_iter().for_each(|(entity, _)| scene.entity(entity).despawn());
        }
    }
}

#[test]
fn marks_change_nothing_unless_the_camera_has_an_axis() {
    let scenes = [Scene::of(headless::app(settings(), false), false), Scene::new()];
    let [stock, marked] = [0, 1].map({
        let mut scenes = scenes.map(Scene::flattened);
        move |is_marked| {
            let scene = &mut scenes[is_marked];
            for (z, (entity, position)) in spawn_crowd(scene, 64).into_iter().enumerate() {
                // Bevy has no steady order for meshes that tie with sprites.
                let z = if z % 8 < 5 { position.z } else { z as f32 / 100.0 };
                scene.entity(entity).insert(Transform::from_translation(position.with_z(z)));
                scene.insert_if(is_marked == 1, entity, DepthSorted);
            }
            scene.settle()
        }
    });
    marked.assert_like(&stock, 0);
}

#[test]
fn unmarked_things_are_behind_the_marked_of_their_layer() {
    let mut scene = y_sorted();
    scene.spawn((tile(RED), at(9.0, 1.0), DepthSorted, SortBias::BACK));
    scene.spawn((tile(GREEN), at(-9.0, 1.0)));
    scene.spawn((tile(BLUE), at(-9.0, 0.0), DepthSorted));
    scene.spawn((tile(WHITE), at(9.0, 2.0)));
    scene.settle().assert_layers([BLUE, GREEN, RED, WHITE]);
}

#[test]
fn a_mark_reaches_the_sprites_below_it_and_they_follow_moves_and_pooling() {
    let mut scene = y_sorted();
    let level = scene.spawn((DepthSorted, Visibility::default()));
    let [red, green] = [(RED, 1.0), (GREEN, 2.0)]
        .map(|(color, y)| scene.spawn((tile(color), at(y, 0.0), ChildOf(level))));
    scene.settle().assert_layers([GREEN, RED]);
    scene.entity(green).insert(at(-2.0, 0.0));
    scene.view().assert_layers([RED, GREEN]);
    scene.entity(red).insert((Visibility::Hidden, at(-5.0, 0.0)));
    scene.view().assert_layers([GREEN]);
    scene.entity(red).insert(Disabled);
    scene.view().assert_layers([GREEN]);
    scene.entity(red).remove::<Disabled>().insert(Visibility::Inherited);
    scene.settle().assert_layers([GREEN, RED]);
}

#[test]
fn ties_are_steady_however_entities_and_the_camera_move() {
    #[derive(Component)]
    struct Burning;

    let mut scene = y_sorted();
    let tied =
        [RED, GREEN, BLUE].map(|color| scene.spawn((tile(color), at(0.1, 0.0), DepthSorted)));
    scene.settle();
    for (step, entity) in tied.into_iter().rev().enumerate() {
        scene.entity(entity).insert(Burning);
        scene.set_camera(at(0.37 * step as f32, 0.0));
        scene.view().assert_layers([RED, GREEN, BLUE]);
    }
}

#[test]
fn each_camera_has_its_own_axis_and_render_layers() {
    let mut scene = y_sorted();
    let [down, plain] = [(); 2].map(|()| headless::camera_2d(scene.world_mut(), SIDE));
    scene.entity(down).insert((along(Dir3::NEG_Y), RenderLayers::from_layers(&[0, 1])));
    scene.spawn((tile(RED), at(1.0, 0.0), DepthSorted));
    scene.spawn((tile(GREEN), at(2.0, 0.0), DepthSorted, RenderLayers::layer(1)));
    scene.spawn((tile(BLUE), at(3.0, 0.0), DepthSorted));
    scene.spawn((tile(WHITE), at(0.0, -1.0), DepthSorted));
    let views = scene.settle_frame().views;
    views[&scene.camera].assert_layers([WHITE, BLUE, RED]);
    views[&down].assert_layers([WHITE, RED, GREEN, BLUE]);
    let either = [[WHITE, BLUE, RED], [WHITE, RED, BLUE]].map(crate::frame::blend);
    assert!(either.iter().any(|&color| views[&plain].has_color(SIDE / 2, SIDE / 2, color)));
}

#[test]
fn without_an_axis_biases_and_groups_act_on_z() {
    let mut scene = Scene::flat();
    scene.spawn((tile(RED), at(0.0, 1.0), SortGroup, children![(tile(WHITE), at(0.0, 5.0))]));
    scene.spawn((tile(GREEN), at(0.0, 2.0)));
    scene.spawn((tile(BLUE), at(0.0, 0.0), SortBias(2.5)));
    scene.settle().assert_layers([RED, WHITE, GREEN, BLUE]);
}

fn square(scene: &mut Scene, color: LinearRgba, bundle: impl Bundle) -> Entity {
    let mesh = Mesh2d(scene.asset(Rectangle::from_length(48.0)));
    let material = MeshMaterial2d::<ColorMaterial>(scene.asset(Color::from(color)));
    scene.spawn((mesh, material, bundle))
}

#[test]
fn opaque_meshes_take_their_place_in_groups_and_go_back_to_bevy() {
    for has_axis in [true, false] {
        let mut scene = Scene::flat();
        scene.insert_if(has_axis, scene.camera, along(Dir3::Y));
        let tree = scene.spawn((SortGroup, at(1.0, 0.0), Visibility::default()));
        let crown = square(&mut scene, LinearRgba::GREEN, (at(0.0, 5.0), ChildOf(tree)));
        scene.insert_if(has_axis, crown, bevy::render::batching::NoAutomaticBatching);
        scene.spawn((tile(RED), at(0.0, if has_axis { 0.0 } else { 1.0 }), DepthSorted));
        scene.settle().assert_layers([LinearRgba::GREEN, RED]);
        scene.entity(tree).remove::<SortGroup>();
        scene.view().assert_layers([LinearRgba::GREEN]);
        scene.entity(tree).insert(SortGroup);
        scene.view().assert_layers([LinearRgba::GREEN, RED]);
        scene.entity(tree).despawn();
        scene.view().assert_layers([RED]);
    }
}

#[test]
fn unmarked_meshes_that_tie_are_steady_before_what_the_plugin_draws() {
    let mut scene = y_sorted();
    square(&mut scene, LinearRgba::BLUE, (at(0.0, -1.0), DepthSorted));
    for color in [RED, GREEN] {
        square(&mut scene, color, ());
    }
    scene.settle();
    (0..3).for_each(|_| scene.view().assert_layers([LinearRgba::BLUE, RED, GREEN]));
}

#[test]
fn the_children_of_a_parent_that_is_turned_over_stay_in_its_layer() {
    let mut scene = y_sorted();
    let turned = Transform::from_rotation(Quat::from_rotation_y(std::f32::consts::PI));
    let [left, right] = [(-9.0, 1.0), (9.0, -1.0)].map(|(x, y)| Transform::from_xyz(x, y, 0.0));
    let parent = scene.spawn((
        tile(GREEN),
        turned,
        DepthSorted,
        children![(tile(RED), left), (tile(BLUE), right)],
    ));
    scene.settle().assert_layers([RED, GREEN, BLUE]);
    scene.entity(parent).insert(turned.with_scale(vec3(-1.0, 1.0, 1.0)));
    scene.view().assert_layers([RED, GREEN, BLUE]);
}
