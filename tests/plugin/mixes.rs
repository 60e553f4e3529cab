//! Meshes and particles with `StandardMaterial` share one draw, and look as they do apart.

use bevy::{
    camera::{Hdr, visibility::VisibilityRange},
    core_pipeline::prepass::DepthPrepass,
    mesh::{MeshVertexAttribute, VertexAttributeValues},
    prelude::*,
    render::{
        RenderApp,
        mesh::allocator::{MeshAllocator, MeshAllocatorSettings},
        settings::WgpuSettings,
        view::NoIndirectDrawing,
    },
};
use bevy_gpu_sort::{GpuSortDiagnostics as Counts, prelude::*};
use fastrand::Rng;
use wgpu::{Face, Features};

use crate::{
    frame::ROUNDING,
    mesh_order::{assert_like_reference, cloud_of, shapes},
    scene::{self, BLUE, GREEN, RED, Scene, WHITE, at, glass, puff, quads, source, striped},
};

const BLEND_MODES: [AlphaMode; 3] = [AlphaMode::Blend, AlphaMode::Add, AlphaMode::Premultiplied];
const CULL_MODES: [Option<Face>; 3] = [Some(Face::Back), None, Some(Face::Front)];

fn gpu_meshes_and_draws(scene: &Scene) -> (u32, u32) {
    (scene.count(Counts::MESHES_ON_GPU), scene.count(Counts::DRAWS))
}

/// Nine materials, of which this many have textures.
fn check_modes(textured: usize) {
    Scene::both_ways(|mut scene| {
        let textures = [200, 250].map(|red| scene.asset(striped(&[[red, 255, 0, 255], [255; 4]])));
        let look = |index: usize, color| StandardMaterial {
            alpha_mode: BLEND_MODES[index % 3],
            cull_mode: CULL_MODES[index / 3],
            base_color_texture: (index < textured).then(|| textures[index % 2].clone()),
            ..glass(color)
        };
        let objects = cloud_of(&mut scene, 600, &shapes(), 9, look);
        assert_like_reference(&mut scene, &objects, |_| true, false, ROUNDING);
        assert_eq!(gpu_meshes_and_draws(&scene), (600, 1));
    });
}

#[test]
fn materials_of_every_blend_mode_and_cull_mode_are_one_draw_if_only_one_has_textures() {
    check_modes(1);
}

#[test]
#[ignore = "needs a driver with bindless materials, as in .ci/run"]
fn with_bindless_materials_any_number_can_have_textures() {
    check_modes(6);
}

#[test]
fn meshes_of_any_layout_share_a_draw_without_multi_draw_and_glass_is_among_them() {
    let [cube, ball, pyramid] = shapes();
    let mut with_spare_vertices = cube.clone();
    with_spare_vertices.insert_indices(bevy::mesh::Indices::U16(vec![0, 1, 2, 21, 22, 23]));
    let meshes = [
        cube.with_generated_tangents().unwrap(),
        ball.with_duplicated_vertices(),
        pyramid.with_removed_attribute(Mesh::ATTRIBUTE_UV_0),
        with_spare_vertices,
    ];
    let settings = WgpuSettings {
        disabled_features: Some(Features::MULTI_DRAW_INDIRECT_COUNT),
        ..scene::settings()
    };
    let mut scene = Scene::on(settings, false, default(), |_| ());
    let objects = cloud_of(&mut scene, 403, &meshes, 1, |_, color| glass(color));
    assert_like_reference(&mut scene, &objects, |index| index < 400, false, ROUNDING);
    assert_eq!(gpu_meshes_and_draws(&scene), (400, 4));
}

/// Enough marked meshes, out of the middle pixel's way, for the mixed lane to pay.
fn crowd(scene: &mut Scene, material: &Handle<StandardMaterial>) {
    let aside = (
        Mesh3d(scene.quad.clone()),
        MeshMaterial3d(material.clone()),
        Transform::from_xyz(3.0, 0.0, -9.0),
    );
    scene.world_mut().spawn_batch(vec![(aside, DepthSorted); 40]);
}

fn colored_quad(scene: &mut Scene, color: LinearRgba) -> Mesh3d {
    let quad = Mesh::from(Rectangle::new(1.0, 1.0));
    Mesh3d(
        scene.asset(quad.with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, vec![color.to_vec4(); 4])),
    )
}

#[test]
fn meshes_billboards_and_particles_of_any_shape_are_one_draw_in_exact_order() {
    Scene::both_ways(|mut scene| {
        let material = scene.asset(glass(LinearRgba::WHITE));
        crowd(&mut scene, &material);
        // No budget of draws is needed.
        scene.set_camera(DrawBudget(0));
        for seed in 0..3 {
            let mut rng = Rng::with_seed(seed);
            let layers = Vec::from_iter((0..12).map(|place| {
                (8.0 - place as f32 * 0.5, LinearRgba::new(rng.f32(), rng.f32(), rng.f32(), 0.3))
            }));
            let mut dealt = layers.clone();
            rng.shuffle(&mut dealt);
            let [a, b, c] = [0, 3, 6].map(|start| {
                Vec::from_iter(
                    dealt[start..start + 3].iter().map(|&(depth, color)| puff(depth, color)),
                )
            });
            let mut entities = vec![scene.emitter(&a)];
            for (puffs, look) in
                [(b, quads()), (c, ParticleLook::meshes(scene.quad.clone()).color(16))]
            {
                let source = source(scene.buffer(&puffs));
                entities.push(scene.spawn((source, look, MeshMaterial3d(material.clone()))));
            }
            for &(depth, color) in &dealt[9..] {
                let quad = colored_quad(&mut scene, color);
                entities.push(scene.spawn((
                    quad,
                    MeshMaterial3d(material.clone()),
                    at(depth),
                    DepthSorted,
                )));
            }
            scene.settle().assert_layers(layers.iter().map(|&(_, color)| color));
            assert_eq!(gpu_meshes_and_draws(&scene), (43, 1));
            entities.into_iter().for_each(|entity| scene.entity(entity).despawn());
        }
    });
}

#[test]
fn meshes_that_tie_keep_their_order_in_and_out_of_the_mixed_lane() {
    let mut scene = Scene::new();
    let material = scene.asset(glass(LinearRgba::WHITE));
    let tied = |scene: &mut Scene, color| {
        let quad = colored_quad(scene, color);
        scene.spawn((quad, MeshMaterial3d(material.clone()), at(3.0), DepthSorted))
    };
    tied(&mut scene, RED);
    scene.marked(3.0, scene::unmixable_glass(1, GREEN));
    tied(&mut scene, BLUE);
    scene.emitter(&[puff(3.0, WHITE)]);
    scene.settle().assert_layers([RED, GREEN, BLUE, WHITE]);
    assert_eq!(scene.count(Counts::MESHES_ON_GPU), 0);
    crowd(&mut scene, &material);
    scene.settle().assert_layers([RED, GREEN, BLUE, WHITE]);
    assert_eq!(gpu_meshes_and_draws(&scene), (42, 3));

    // Beside particles that cannot join, only the CPU can keep meshes exact.
    scene.styled(&[puff(2.0, GREEN)], quads(), scene::unmixable_glass(2, LinearRgba::WHITE));
    scene.settle().assert_layers([RED, GREEN, BLUE, WHITE, GREEN]);
    assert_eq!(scene.count(Counts::MESHES_AMONG_PARTICLES), 43);
}

#[test]
fn a_mesh_in_the_mixed_lane_is_lit_as_bevy_lights_it() {
    let mut scene = Scene::new();
    let fog = DistanceFog {
        color: Color::srgb(0.2, 0.3, 0.4),
        falloff: FogFalloff::Linear { start: 4.0, end: 30.0 },
        ..default()
    };
    scene.set_camera((Hdr, Msaa::Sample4, fog, NoIndirectDrawing, DepthPrepass));
    let sun = DirectionalLight { shadow_maps_enabled: true, illuminance: 3_000.0, ..default() };
    scene.spawn((sun, Transform::default().looking_to(vec3(-0.3, -0.2, -1.0), Vec3::Y)));
    let (cube, opaque) = (
        Mesh::from(Cuboid::from_length(0.7)),
        MeshMaterial3d(scene.asset::<StandardMaterial>(Color::WHITE)),
    );
    let shade = Mesh3d(scene.asset(cube.clone()));
    scene.spawn((shade, opaque, Transform::from_xyz(0.6, 0.4, -4.0)));

    let second_uvs = Vec::from_iter((0..24).map(|vertex| vec2(0.3, vertex as f32 / 24.0)));
    let meshes = [
        cube.clone(),
        cube.clone().with_generated_tangents().unwrap(),
        cube.clone()
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_1, second_uvs)
            .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, vec![vec4(1.0, 0.5, 0.7, 0.9); 24]),
        // Bevy leaves the textures out, so this one cannot join with them.
        cube.with_removed_attribute(Mesh::ATTRIBUTE_UV_0),
    ];
    let meshes = meshes.map(|mesh| Mesh3d(scene.asset(mesh)));
    let texture = Some(scene.asset(striped(&[[255, 60, 0, 255], [0, 255, 90, 200]])));
    let normal_map_texture =
        Some(scene.asset(striped(&[[240, 190, 240, 255], [120, 190, 250, 255]])));
    let plain = StandardMaterial::from(Color::srgba(0.9, 0.8, 0.7, 0.8));
    let both_sides = StandardMaterial { double_sided: true, cull_mode: None, ..plain.clone() };
    let looks = [
        (both_sides.clone(), 36),
        (
            StandardMaterial {
                metallic: 0.6,
                clearcoat: 0.7,
                diffuse_transmission: 0.4,
                thickness: 0.3,
                emissive: BLUE,
                ..both_sides.clone()
            },
            36,
        ),
        (StandardMaterial { normal_map_texture, ..both_sides }, 27),
        (
            StandardMaterial {
                base_color_texture: texture,
                cull_mode: Some(Face::Front),
                alpha_mode: AlphaMode::Add,
                ..plain
            },
            27,
        ),
    ];
    for (look, joined) in looks {
        let material = MeshMaterial3d(scene.asset::<StandardMaterial>(look));
        let root = scene.spawn((Transform::IDENTITY, Visibility::Visible));
        for index in 0..36 {
            let place = Transform::from_xyz(
                (index % 6) as f32 - 2.5,
                (index / 6) as f32 - 2.5,
                -8.0 - index as f32 / 99.0,
            )
            .with_rotation(Quat::from_euler(EulerRot::XYZ, index as f32, 0.7, 0.2))
            .with_scale(vec3(if index % 5 == 0 { -1.0 } else { 1.0 }, 0.6, 0.9));
            let entity =
                scene.spawn((meshes[index % 4].clone(), material.clone(), place, ChildOf(root)));
            scene.insert_if(
                index == 4,
                entity,
                VisibilityRange { start_margin: 0.0..0.0, end_margin: 6.0..12.0, use_aabb: false },
            );
            scene.insert_if(index == 8, entity, VisibilityRange::abrupt(0.0, 50.0));
        }
        let unmarked = scene.settle();
        assert!(unmarked.lit_pixels() > 800);
        scene.entity(root).insert(DepthSorted);
        assert_eq!(scene.settle().differences(&unmarked, 1), 0);
        assert_eq!(scene.count(Counts::MESHES_ON_GPU), joined);
        scene.entity(root).despawn();
    }
}

#[test]
fn a_mesh_with_an_attribute_in_a_format_of_the_app_s_own_keeps_its_look() {
    let mut scene = Scene::new();
    let material = scene.asset(glass(LinearRgba::WHITE));
    crowd(&mut scene, &material);
    scene.emitter(&[puff(2.0, BLUE)]);
    let small_color =
        MeshVertexAttribute { format: wgpu::VertexFormat::Unorm8x4, ..Mesh::ATTRIBUTE_COLOR };
    let colors = VertexAttributeValues::Unorm8x4(vec![[255, 0, 0, 128]; 4]);
    let quad = scene
        .asset(Mesh::from(Rectangle::new(1.0, 1.0)).with_inserted_attribute(small_color, colors));
    for (depth, sorts_triangles) in [(3.0, false), (4.0, true)] {
        let entity = scene.spawn((
            Mesh3d(quad.clone()),
            MeshMaterial3d(material.clone()),
            at(depth),
            DepthSorted,
        ));
        scene.insert_if(sorts_triangles, entity, SortTriangles);
    }
    scene.settle().assert_layers([RED, RED, BLUE]);
    assert_eq!(
        [Counts::MESHES_ON_GPU, Counts::MESHES_SORTED_WITHIN].map(|path| scene.count(path)),
        [40, 1]
    );
}

#[test]
fn meshes_that_the_gpu_writes_show_what_it_wrote() {
    let mut scene = Scene::with(false, default(), |app| {
        let mut settings =
            app.sub_app_mut(RenderApp).world_mut().resource_mut::<MeshAllocatorSettings>();
        settings.extra_buffer_usages = wgpu::BufferUsages::STORAGE;
    });
    let material = scene.asset(glass(LinearRgba::WHITE));
    crowd(&mut scene, &material);
    scene.emitter(&[puff(2.0, BLUE)]);
    let quad = colored_quad(&mut scene, RED);
    for (depth, sorts_triangles) in [(3.0, false), (4.0, true)] {
        let entity =
            scene.spawn((quad.clone(), MeshMaterial3d(material.clone()), at(depth), DepthSorted));
        scene.insert_if(sorts_triangles, entity, SortTriangles);
    }
    scene.settle().assert_layers([RED, RED, BLUE]);

    let green = Mesh::from(Rectangle::new(1.0, 1.0))
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, vec![GREEN.to_vec4(); 4]);
    let slice = scene
        .sub_app(RenderApp)
        .world()
        .resource::<MeshAllocator>()
        .mesh_vertex_slice(&quad.id())
        .unwrap();
    let offset = u64::from(slice.range.start) * green.get_vertex_size();
    crate::headless::gpu(scene.world()).queue.write_buffer(
        slice.buffer,
        offset,
        &green.create_packed_vertex_buffer_data(),
    );
    scene.view().assert_layers([GREEN, GREEN, BLUE]);
}

#[test]
fn a_mixed_lane_follows_a_camera_s_effects_on_and_off() {
    use bevy::core_pipeline::oit::OrderIndependentTransparencySettings as Oit;
    // Its buffers need more than WebGPU's default limits.
    let mut scene = Scene::on(default(), false, default(), |_| ());
    scene.emitter(&[puff(2.0, RED)]);
    scene.styled(&[puff(3.0, GREEN)], quads(), glass(LinearRgba::WHITE));
    for has_oit in [false, true, false, true, false] {
        let camera = scene.camera;
        scene.entity(camera).remove::<Oit>();
        scene.insert_if(has_oit, camera, Oit::default());
        let view = scene.settle();
        assert_eq!(scene.count(Counts::DRAWS), 1);
        view.assert_layers([GREEN, RED]);
    }
}
