//! A marked mesh looks as it does unmarked.

use bevy::{
    camera::Hdr,
    core_pipeline::prepass::{DepthPrepass, MotionVectorPrepass},
    mesh::MeshTag,
    prelude::*,
    render::render_resource::AsBindGroup,
    shader::ShaderRef,
};
use bevy_gpu_sort::{GpuSortDiagnostics as Counts, prelude::*};

use crate::scene::{Extended, Scene, at};

const TAGGED_SHADER: Handle<Shader> =
    bevy::asset::uuid_handle!("0b6f6c43-55a4-4c0e-9d3c-3d0d6f1b7a52");

/// Shows the mesh's tag, and how far it moved since the previous frame.
const TAGGED: &str = "
    #import bevy_pbr::{forward_io::VertexOutput, mesh_functions}
    @fragment fn fragment(in: VertexOutput) -> @location(0) vec4<f32> {
        let now = mesh_functions::get_world_from_local(in.instance_index)[3];
        let before = mesh_functions::get_previous_world_from_local(in.instance_index)[3];
        return vec4(f32(mesh_functions::get_tag(in.instance_index)) / 10.0, distance(now, before), 0.0, 0.5);
    }";

#[derive(Asset, AsBindGroup, Clone, Default, Reflect)]
struct Tagged {}

impl Material for Tagged {
    fn fragment_shader() -> ShaderRef {
        TAGGED_SHADER.into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        AlphaMode::Blend
    }
}

fn scene_with_materials() -> Scene {
    let mut scene = Scene::with(false, default(), |app| {
        app.add_plugins((
            MaterialPlugin::<Tagged>::default(),
            MaterialPlugin::<Extended>::default(),
        ));
    });
    scene
        .world_mut()
        .resource_mut::<Assets<Shader>>()
        .insert(&TAGGED_SHADER, Shader::from_wgsl(TAGGED, "tagged.wgsl"))
        .unwrap();
    scene
}

#[test]
fn a_lit_textured_scene_with_shadows_and_fog_looks_the_same() {
    let mut scene = scene_with_materials();
    let fog = DistanceFog {
        color: Color::srgb(0.2, 0.3, 0.4),
        falloff: FogFalloff::Linear { start: 4.0, end: 20.0 },
        ..default()
    };
    scene.set_camera((Hdr, Msaa::Sample4, fog));
    scene.spawn((
        DirectionalLight { shadow_maps_enabled: true, illuminance: 3_000.0, ..default() },
        Transform::default().looking_to(vec3(-0.3, -0.2, -1.0), Vec3::Y),
    ));
    scene.spawn((PointLight::default(), Transform::from_xyz(2.0, 2.0, -3.0)));
    let (cube, sphere) =
        (scene.asset::<Mesh>(Cuboid::from_length(0.8)), scene.asset::<Mesh>(Sphere::new(0.5)));
    let opaque = MeshMaterial3d(scene.asset::<StandardMaterial>(Color::WHITE));
    scene.spawn((Mesh3d(cube.clone()), opaque.clone(), at(14.0).with_scale(vec3(20.0, 20.0, 1.0))));
    scene.spawn((Mesh3d(cube.clone()), opaque, Transform::from_xyz(1.0, 0.6, -4.0)));

    let size = wgpu::Extent3d { width: 2, height: 2, depth_or_array_layers: 1 };
    let texels = [[255, 60, 0, 255], [0, 255, 90, 200], [40, 0, 255, 255], [255; 4]].concat();
    let texture = scene.asset(Image::new(
        size,
        wgpu::TextureDimension::D2,
        texels,
        wgpu::TextureFormat::Rgba8UnormSrgb,
        default(),
    ));
    let base = StandardMaterial {
        base_color: Color::WHITE.with_alpha(0.8),
        base_color_texture: Some(texture),
        alpha_mode: AlphaMode::Blend,
        ..default()
    };
    let (standard, extended) = (
        scene.asset::<StandardMaterial>(base.clone()),
        scene.asset::<Extended>(Extended { base, extension: default() }),
    );
    let tagged = scene.asset::<Tagged>(Tagged {});

    let object = |index: u32| {
        let position = vec3((index % 3) as f32 * 1.8 - 1.8, (index / 3) as f32 * 1.8 - 1.8, -7.0);
        let transform = Transform::from_translation(position).with_rotation(Quat::from_euler(
            EulerRot::XYZ,
            index as f32,
            0.7,
            0.2,
        ));
        let mesh = Mesh3d(if index.is_multiple_of(2) { cube.clone() } else { sphere.clone() });
        let entity = scene.spawn((mesh, transform.with_scale(vec3(1.3, 0.6, 1.0)), MeshTag(index)));
        let mut entity = scene.entity(entity);
        match index {
            0..5 => entity.insert(MeshMaterial3d(standard.clone())).id(),
            5..7 => entity.insert(MeshMaterial3d(extended.clone())).id(),
            _ => entity.insert(MeshMaterial3d(tagged.clone())).id(),
        }
    };
    let objects: Vec<_> = (0..9).map(object).collect();
    let unmarked = scene.settle();
    objects.iter().for_each(|&object| _ = scene.entity(object).insert(DepthSorted));
    assert_eq!(scene.settle().differences(&unmarked, 1), 0);
    assert!(scene.count(Counts::DRAWS) > 0);

    objects.into_iter().for_each(|object| scene.entity(object).despawn());
    assert!(scene.settle().differences(&unmarked, 1) > 300);
}

#[test]
fn a_custom_material_sees_its_tag_and_its_previous_transform() {
    let mut scene = scene_with_materials();
    scene.set_camera((DepthPrepass, MotionVectorPrepass));
    let (mesh, material) =
        (Mesh3d(scene.quad.clone()), MeshMaterial3d(scene.asset::<Tagged>(Tagged {})));
    let [near, _] = [(2.0, 10), (3.0, 4)].map(|(depth, tag)| {
        scene.spawn((mesh.clone(), material.clone(), at(depth), MeshTag(tag), DepthSorted))
    });
    let color = |red, green| LinearRgba::new(red, green, 0.0, 0.5);
    scene.settle().assert_layers([color(0.4, 0.0), color(1.0, 0.0)]);
    scene.entity(near).insert(at(2.5));
    scene.view().assert_layers([color(0.4, 0.0), color(1.0, 0.5)]);
    scene.view().assert_layers([color(0.4, 0.0), color(1.0, 0.0)]);
}
