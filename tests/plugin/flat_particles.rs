//! Particles under 2D cameras.

use std::mem::offset_of;

use bevy::{
    camera::{CompositingSpace, Hdr, primitives::Aabb},
    core_pipeline::tonemapping::Tonemapping,
    image::{ImageAddressMode, ImageSampler, ImageSamplerDescriptor},
    prelude::*,
};
use bevy_gpu_sort::{GpuSortDiagnostics, prelude::*};
use fastrand::Rng;

use crate::{
    frame::{ROUNDING, SIDE, blend},
    headless,
    scene::{
        BLUE, GREEN, Puff, RED, Scene, WHITE, along, billboards, glass, puff, quads, source,
        striped, tile,
    },
};

fn flat_puff(y: f32, color: LinearRgba) -> Puff {
    Puff { position: Vec3::Y * y, size: 48.0, ..puff(0.0, color) }
}

fn colored(
    scene: &mut Scene,
    puffs: &[Puff],
    look: ParticleLook,
    material: ColorMaterial,
) -> Entity {
    let (source, material) = (source(scene.buffer(puffs)), scene.asset::<ColorMaterial>(material));
    scene.spawn((source, look, MeshMaterial2d(material)))
}

#[test]
fn particles_among_sprites_look_like_sprites_in_their_place() {
    let mut scenes = [(); 2].map(|()| Scene::flat());
    let rng = &mut Rng::with_seed(3);
    let mut random = |_| Puff {
        position: vec3(rng.f32() - 0.5, rng.f32() - 0.5, 0.0) * 56.0,
        color: [rng.f32(), rng.f32(), rng.f32(), 0.75],
        size: 8.0 + 8.0 * rng.f32(),
        ..default()
    };
    let puffs = Vec::from_iter((0..120).map(&mut random));
    for (scene, has_particles) in scenes.iter_mut().zip([false, true]) {
        let texture = scene.asset::<Image>(striped(&[[255, 200, 100, 255], [100, 255, 255, 128]]));
        for (number, puffs) in puffs.chunks(20).enumerate() {
            let layer = Transform::from_xyz(0.0, 0.0, (number / 3) as f32);
            if has_particles && number % 3 > 0 {
                let emitter = match number % 3 {
                    1 => colored(scene, puffs, quads(), texture.clone().into()),
                    _ => scene.emitter(puffs),
                };
                scene.insert_if(
                    number % 3 == 2,
                    emitter,
                    Billboards { texture: texture.clone(), ..billboards() },
                );
                scene.entity(emitter).insert(layer);
                continue;
            }
            for puff in puffs {
                let color = LinearRgba::from_f32_array(puff.color).into();
                let sprite = Sprite {
                    color,
                    custom_size: Some(Vec2::splat(puff.size)),
                    ..texture.clone().into()
                };
                scene.spawn((
                    sprite,
                    layer * Transform::from_translation(puff.position),
                    DepthSorted,
                ));
            }
        }
        scene.set_camera(along(Dir3::Y));
    }
    let changes: [fn(&mut Scene); 5] = [
        |_| (),
        |scene| scene.set_camera((Tonemapping::Reinhard, Transform::from_xyz(3.0, -5.0, 0.0))),
        |scene| scene.set_camera((Msaa::Sample4, CompositingSpace::Srgb)),
        |scene| scene.set_camera((Hdr, CompositingSpace::Linear)),
        |scene| scene.set_camera(CompositingSpace::Oklab),
    ];
    for change in changes {
        let [sprites, particles] = scenes.each_mut().map(|scene| {
            change(scene);
            scene.settle()
        });
        assert!(sprites.lit_pixels() > 3_000);
        // The two round an edge differently.
        assert!(
            particles.differences(&sprites, ROUNDING) < 40,
            "{}",
            particles.differences(&sprites, ROUNDING)
        );
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Shard {
    rotation: [f32; 4],
    color: [f32; 4],
    position: Vec3,
    size: Vec3,
}

#[test]
fn mesh_particles_among_quads_and_sprites_look_like_meshes_in_their_place() {
    let rng = &mut Rng::with_seed(4);
    let mut random = |_| Shard {
        rotation: Quat::from_euler(EulerRot::ZYX, 6.0 * rng.f32(), rng.f32(), 0.0).to_array(),
        color: [rng.f32(), rng.f32(), rng.f32(), 0.75],
        position: vec3(rng.f32() - 0.5, rng.f32() - 0.5, 0.0) * 48.0,
        size: vec3(rng.u8(8..16).into(), rng.u8(8..16).into(), 1.0),
    };
    let shards = Vec::from_iter((0..60).map(&mut random));
    let uvs = vec![[-0.7, 0.0], [1.0, 2.5], [1.8, -1.5]];
    let triangle = Mesh::from(Triangle2d::default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, uvs)
        .with_inserted_attribute(
            Mesh::ATTRIBUTE_COLOR,
            vec![[1.0; 4], [1.0, 0.5, 0.0, 1.0], [0.5; 4]],
        )
        .with_duplicated_vertices();
    let mut image = striped(&[[255, 200, 100, 255], [100, 255, 255, 128]]);
    image.data.as_mut().unwrap()[..4].fill(60);
    image.sampler = ImageSampler::Descriptor(ImageSamplerDescriptor {
        address_mode_u: ImageAddressMode::MirrorRepeat,
        address_mode_v: ImageAddressMode::Repeat,
        ..ImageSamplerDescriptor::linear()
    });

    let [meshes, particles] = [false, true].map(|has_particles| {
        let mut scene = Scene::flat();
        scene.set_camera(along(Dir3::Y));
        let texture = scene.asset::<Image>(image.clone());
        let shapes = [triangle.clone(), Circle::new(0.6).into()].map(|it| scene.asset::<Mesh>(it));
        for (mesh, shards) in shapes.into_iter().zip(shards.chunks(30)) {
            let mut material = |color: LinearRgba| {
                let material = ColorMaterial { color: color.into(), ..texture.clone().into() };
                MeshMaterial2d::<ColorMaterial>(scene.asset(material))
            };
            if has_particles {
                let material = material(LinearRgba::WHITE);
                let source = ParticleSource::new::<Shard>(scene.buffer(shards));
                let look = (ParticleLook::meshes(mesh).color(offset_of!(Shard, color)))
                    .rotation(offset_of!(Shard, rotation))
                    .sizes(offset_of!(Shard, size));
                scene.spawn((source.position(offset_of!(Shard, position)), look, material));
                continue;
            }
            let entities = Vec::from_iter(shards.iter().map(|it| {
                let rotation = Quat::from_array(it.rotation);
                let place = Transform { translation: it.position, rotation, scale: it.size };
                (
                    Mesh2d(mesh.clone()),
                    material(LinearRgba::from_f32_array(it.color)),
                    place,
                    DepthSorted,
                )
            }));
            scene.world_mut().spawn_batch(entities);
        }
        scene.emitter(&[-12.0, 9.0].map(|y| Puff { size: 20.0, ..flat_puff(y, RED) }));
        scene.spawn((Sprite::from_color(BLUE, Vec2::splat(30.0)), DepthSorted));
        let view = scene.settle();
        assert_eq!(scene.count(GpuSortDiagnostics::PAST_DRAW_BUDGET), 0);

        scene.set_camera(DrawBudget(1));
        scene.settle();
        assert_eq!(scene.count(GpuSortDiagnostics::PAST_DRAW_BUDGET) > 0, has_particles);
        assert_eq!(scene.error(scene.camera), None);
        view
    });
    assert!(meshes.lit_pixels() > 2_000);
    // A particle's rotation has 11 bits, which moves a few edges.
    let differences = particles.differences(&meshes, ROUNDING);
    assert!(differences < 40, "{differences}");
}

#[test]
fn a_mesh_that_is_loading_leaves_the_other_particles_alone() {
    let mut scene = Scene::flat();
    let mesh = scene.world().resource::<Assets<Mesh>>().reserve_handle();
    let look = ParticleLook::meshes(mesh.clone()).scale(Vec3::splat(48.0));
    colored(&mut scene, &[flat_puff(0.0, WHITE)], look, Color::from(GREEN).into());
    scene.emitter(&[-1.0, 1.0].map(|z| Puff { position: Vec3::Z * z, ..flat_puff(0.0, RED) }));
    scene.settle().assert_layers([RED, RED]);
    scene
        .world_mut()
        .resource_mut::<Assets<Mesh>>()
        .insert(&mesh, Rectangle::default().into())
        .unwrap();
    scene.settle().assert_layers([RED, GREEN, RED]);
}

#[test]
fn neither_undrawn_particles_nor_lanes_in_other_layers_take_turns() {
    let mut scene = Scene::flat();
    scene.set_camera((along(Dir3::Y), DrawBudget(2)));
    let meshes = |mesh| ParticleLook::meshes(mesh).scale(Vec3::splat(48.0));
    let (missing, quad) =
        (scene.world().resource::<Assets<Mesh>>().reserve_handle(), scene.quad.clone());
    colored(
        &mut scene,
        &[3.0, 1.0, -1.0, -3.0].map(|y| flat_puff(y, WHITE)),
        meshes(missing),
        default(),
    );
    scene.emitter(&[4.0, 2.0, -2.0, -4.0].map(|y| flat_puff(y, RED)));
    let shard =
        colored(&mut scene, &[flat_puff(0.0, WHITE)], meshes(quad), Color::from(GREEN).into());
    scene.settle().assert_layers([RED, RED, GREEN, RED, RED]);
    assert_eq!(scene.count(GpuSortDiagnostics::PAST_DRAW_BUDGET), 0);

    scene.set_camera(DrawBudget::default());
    for (z, layers) in [(1.0, [RED, RED, RED, RED, GREEN]), (-1.0, [GREEN, RED, RED, RED, RED])] {
        scene.entity(shard).insert(Transform::from_xyz(0.0, 0.0, z));
        scene.settle().assert_layers(layers);
        assert_eq!(scene.count(GpuSortDiagnostics::DRAWS), 4);
    }
}

#[test]
fn without_an_axis_particles_are_among_sprites_by_their_own_z() {
    let mut scene = Scene::flat();
    let at_z = |z: f32, color| Puff { position: Vec3::Z * z, ..flat_puff(0.0, color) };
    scene.emitter(&[at_z(3.0, RED), at_z(1.0, GREEN)]);
    scene.spawn((tile(BLUE), Transform::from_xyz(0.0, 0.0, 2.0)));
    scene.settle().assert_layers([GREEN, BLUE, RED]);
}

#[test]
fn quads_look_as_they_do_in_3d() {
    let looks = [
        quads().flipbook(uvec2(1, 2), offset_of!(Puff, age)).scale(vec3(1.0, 0.5, 1.0)),
        quads().stretch(offset_of!(Puff, color), 20.0),
        quads().facing(Facing::Axis(Dir3::from_xyz(1.0, 1.0, 0.0).unwrap())),
    ];
    let (mut solid, mut flat) = (Scene::new(), Scene::flat());
    solid.set_camera(Projection::Orthographic(OrthographicProjection::default_2d()));
    let puffs = [Puff {
        age: 0.25,
        rotation: 0.4,
        size: 30.0,
        ..puff(0.0, LinearRgba::new(1.0, 0.5, 0.0, 0.75))
    }];
    let image =
        striped(&[[255, 0, 0, 255], [0, 255, 0, 255], [255, 255, 255, 128], [0, 255, 255, 255]]);
    for (look, adds) in looks.into_iter().zip([false, true, false]) {
        let material = StandardMaterial {
            base_color_texture: Some(solid.asset(image.clone())),
            alpha_mode: if adds { AlphaMode::Add } else { AlphaMode::Blend },
            ..glass(LinearRgba::WHITE)
        };
        solid.styled(&puffs, look.clone(), material);
        let texture = flat.asset::<Image>(image.clone());
        let emitter = colored(&mut flat, &puffs, look, texture.into());
        flat.insert_if(adds, emitter, BillboardBlend::Add);
        let expected = solid.settle();
        assert!(expected.lit_pixels() > 300);
        flat.settle().assert_like(&expected, ROUNDING);
    }
}

#[test]
fn a_changed_material_shows_and_one_that_cannot_draw_says_why() {
    let mut scene = Scene::flat();
    let emitter = colored(&mut scene, &[flat_puff(0.0, WHITE)], quads(), default());
    scene.settle().assert_layers([WHITE]);
    let material = scene.entity(emitter).get::<MeshMaterial2d<ColorMaterial>>().unwrap().id();
    scene.world_mut().resource_mut::<Assets<ColorMaterial>>().get_mut(material).unwrap().color =
        LinearRgba::RED.into();
    scene.view().assert_layers([RED]);

    scene.entity(emitter).insert(ParticleLook::custom(3));
    let lit = scene.styled(&[flat_puff(0.0, GREEN)], quads(), glass(GREEN));
    assert_eq!(scene.settle().lit_pixels(), 0);
    for (entity, cure) in [(emitter, "custom shape"), (lit, "only 3D cameras")] {
        assert!(scene.error(entity).unwrap().to_string().contains(cure));
    }
}

#[test]
fn a_camera_can_change_between_2d_and_3d() {
    let mut scene = Scene::flat();
    let shards = ParticleLook::meshes(scene.quad.clone()).scale(Vec3::splat(48.0));
    let emitters = [
        colored(&mut scene, &[puff(2.0, WHITE)], shards, Color::from(GREEN).into()),
        scene.emitter(&[Puff { size: 48.0, ..puff(1.0, RED) }]),
    ];
    scene.settle().assert_layers([GREEN, RED]);
    let camera = scene.camera;
    scene.entity(camera).remove::<Camera2d>().insert((
        Camera3d::default(),
        bevy::render::camera::CameraRenderGraph::new(bevy::core_pipeline::Core3d),
        Projection::default(),
    ));
    scene.marked(3.0, glass(BLUE));
    scene.settle().assert_layers([BLUE, RED]);
    emitters.into_iter().for_each(|emitter| scene.entity(emitter).despawn());
    scene.settle().assert_layers([BLUE]);
}

#[test]
fn an_overlay_draws_particles_only_if_it_asks_to() {
    let mut scene = Scene::new();
    let overlay = headless::camera_2d(scene.world_mut(), SIDE);
    scene.emitter(&[puff(2.0, RED)].map(|it| Puff { size: 8.0, ..it }));
    let flat = colored(&mut scene, &[Puff { size: 8.0, ..puff(1.0, GREEN) }], quads(), default());
    assert_eq!(scene.settle_frame().views[&overlay].lit_pixels(), 0);
    assert!(scene.error(flat).unwrap().to_string().contains("give it a `SortCamera`"));

    scene.entity(overlay).insert(SortCamera::default());
    let views = scene.settle_frame().views;
    views[&scene.camera].assert_layers([RED]);
    views[&overlay].assert_layers([RED, GREEN]);
    assert_eq!(scene.error(flat), None);
}

#[test]
fn only_sprites_that_can_overlap_particles_cost_a_draw() {
    let mut scene = Scene::flat();
    scene.set_camera(along(Dir3::Y));
    let small = |y, color| Puff { size: 8.0, ..flat_puff(y, color) };
    let emitter = scene.emitter(&[small(2.0, RED), small(-2.0, GREEN)]);
    scene.spawn((Sprite::from_color(BLUE, Vec2::splat(8.0)), DepthSorted));
    for number in 0..100 {
        let (sprite, y) = (Sprite::from_color(WHITE, Vec2::ONE), 0.1 * number as f32 - 4.95);
        scene.spawn((sprite.clone(), Transform::from_xyz(25.0, y, 0.0), DepthSorted));
        scene.spawn((sprite, Transform::from_xyz(-25.0, y, -1.0), DepthSorted));
    }
    for (is_bounded, draws) in [(false, 103), (true, 2)] {
        scene.insert_if(
            is_bounded,
            emitter,
            Aabb::from_min_max(vec3(-6.0, -6.0, 0.0), vec3(6.0, 6.0, 0.0)),
        );
        scene.settle().assert_color(SIDE / 2, SIDE / 2, blend([RED, BLUE, GREEN]));
        assert_eq!(scene.count(GpuSortDiagnostics::DRAWS), draws);
    }
    scene.entity(emitter).insert(SortBias::FRONT);
    scene.settle().assert_layers([BLUE, RED, GREEN]);
    assert_eq!(scene.count(GpuSortDiagnostics::DRAWS), 1);
}

#[test]
fn a_hidden_emitter_warms_all_up() {
    let mut scene = Scene::with(true, default(), |_| ()).flattened();
    let emitter = scene.emitter(&[flat_puff(0.0, RED)]);
    scene.entity(emitter).insert(Visibility::Hidden);
    assert_eq!(scene.settle().lit_pixels(), 0);
    scene.entity(emitter).insert(Visibility::Inherited);
    scene.view().assert_layers([RED]);
}

#[test]
fn an_emitter_on_a_sprite_is_not_culled_with_it() {
    let mut scene = Scene::flat();
    let torch = scene.emitter(&[flat_puff(100.0, RED)]);
    scene.entity(torch).insert((tile(GREEN), Transform::from_xyz(0.0, -100.0, 0.0)));
    scene.settle().assert_layers([RED]);
}

#[test]
fn opaque_ground_hides_particles_by_their_emitter_s_layer() {
    let mut scene = Scene::flat();
    scene.set_camera(along(Dir3::Y));
    let ground = MeshMaterial2d::<ColorMaterial>(scene.asset(Color::from(LinearRgba::BLUE)));
    let mesh = Mesh2d(scene.asset(Rectangle::from_length(48.0)));
    scene.spawn((mesh, ground));
    for (layer, color) in [(1.0, RED), (-1.0, GREEN)] {
        let emitter =
            scene.emitter(&[Puff { position: Vec3::Z * -5.0 * layer, ..flat_puff(0.0, color) }]);
        scene.entity(emitter).insert(Transform::from_xyz(0.0, 0.0, layer));
    }
    scene.settle().assert_layers([LinearRgba::BLUE, RED]);
}

#[test]
fn an_app_without_bevy_s_3d_has_all_of_2d() {
    let plugins =
        headless::plugins(crate::scene::settings().into(), false).disable::<bevy::pbr::PbrPlugin>();
    let mut app = headless::add_plugins(App::new(), plugins);
    app.add_plugins(GpuSortPlugin::default());
    let mut scene = Scene::of(app, false).flattened();
    scene.set_camera(along(Dir3::Y));
    colored(&mut scene, &[flat_puff(-1.0, RED), flat_puff(1.0, GREEN)], quads(), default());
    scene.spawn((tile(BLUE), DepthSorted));
    scene.settle().assert_layers([GREEN, BLUE, RED]);
}
