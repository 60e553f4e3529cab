//! Particles with materials, against the meshes that Bevy draws in their place.

use std::mem::offset_of;

use bevy::{
    asset::uuid_handle,
    camera::{Hdr, RenderTarget, ScalingMode, primitives::Aabb, visibility::VisibilityRange},
    core_pipeline::{
        oit::OrderIndependentTransparencySettings, prepass::DepthPrepass, tonemapping::Tonemapping,
    },
    image::ImageSampler,
    pbr::{ExtendedMaterial, MaterialExtension},
    prelude::*,
    render::render_resource::AsBindGroup,
    shader::ShaderRef,
};
use bevy_gpu_sort::{SortError, prelude::*};
use bytemuck::{Pod, Zeroable};

use crate::{
    frame::{SIDE, View, blend},
    scene::{BLUE, GREEN, Puff, RED, Scene, WHITE, at, billboards, glass, puff, quads, striped},
};

fn two_tone(scene: &mut Scene) -> Handle<Image> {
    scene.asset(striped(&[[[250, 120, 30, 200]; 4], [[40, 90, 255, 255]; 4]].concat()))
}

/// What the camera sees of `entity`, which is then despawned.
fn picture(scene: &mut Scene, entity: Entity) -> View {
    let view = scene.settle();
    assert_eq!(scene.error(entity), None);
    scene.entity(entity).despawn();
    view
}

/// A few pixels on an edge may fall to its other side.
#[track_caller]
fn assert_alike(particle: &View, mesh: &View, what: impl std::fmt::Debug) {
    let (differences, middle) = (particle.differences(mesh, 2), (SIDE * SIDE + SIDE) as usize / 2);
    let pixels = [particle.pixels[middle], mesh.pixels[middle]];
    assert!(differences <= 3, "{what:?}: {differences} pixels differ, in the middle {pixels:?}");
    assert!(mesh.pixels.iter().any(|pixel| *pixel != mesh.pixels[0]), "{what:?}: nothing to see");
}

fn compare_with_a_quad<M: Material>(scene: &mut Scene, material: M, what: impl std::fmt::Debug) {
    let puff = Puff { size: 1.5, rotation: 0.5, ..puff(3.0, LinearRgba::WHITE) };
    let emitter = scene.styled(&[puff], quads(), material.clone());
    let particle = picture(scene, emitter);
    let quad = Mesh::from(Rectangle::new(1.5, 1.5)).with_generated_tangents().unwrap();
    let (quad, material) = (Mesh3d(scene.asset(quad)), MeshMaterial3d(scene.asset::<M>(material)));
    let mesh = scene.spawn((quad, material, at(3.0).with_rotation(Quat::from_rotation_z(0.5))));
    assert_alike(&particle, &picture(scene, mesh), what);
}

fn light(scene: &mut Scene) {
    let from_above = Transform::from_xyz(1.0, 2.0, 2.0).looking_at(Vec3::ZERO, Vec3::Y);
    let sun = DirectionalLight { illuminance: 2_000.0, shadow_maps_enabled: true, ..default() };
    scene.spawn((sun, from_above));
    scene.spawn((PointLight { intensity: 20_000.0, ..default() }, at(2.0)));
}

fn fog() -> DistanceFog {
    let falloff = FogFalloff::Linear { start: 0.0, end: 8.0 };
    DistanceFog { color: Color::srgb(0.2, 0.8, 0.3), falloff, ..default() }
}

#[test]
fn a_lit_particle_looks_like_a_quad_in_every_alpha_mode() {
    use AlphaMode::*;
    let mut scene = Scene::new();
    light(&mut scene);
    scene.set_camera((fog(), Hdr, Tonemapping::Reinhard));
    let wall = StandardMaterial { alpha_mode: Opaque, ..glass(LinearRgba::gray(0.3)) };
    let wall = scene.pane(6.0, wall);
    scene.entity(wall).insert(at(6.0).with_scale(Vec3::splat(20.0)));
    let shade = scene.pane(2.0, default());
    scene.entity(shade).insert(Transform::from_xyz(0.9, 1.2, -2.0));
    let mut bumps = striped(&[[200, 128, 230, 255], [128, 40, 220, 255]]);
    bumps.texture_descriptor.format = wgpu::TextureFormat::Rgba8Unorm;
    let lit = StandardMaterial {
        base_color_texture: Some(two_tone(&mut scene)),
        normal_map_texture: Some(scene.asset(bumps)),
        emissive: LinearRgba::rgb(0.05, 0.0, 0.0),
        ..default()
    };
    for alpha_mode in [Blend, Premultiplied, Add, Multiply] {
        compare_with_a_quad(&mut scene, StandardMaterial { alpha_mode, ..lit.clone() }, alpha_mode);
    }
}

/// A billboard with this image, and then an unlit quad, both one unit wide.
fn compare_billboard(scene: &mut Scene, texture: &Handle<Image>, depth: f32, what: &str) {
    for (blend, alpha_mode) in
        [(BillboardBlend::Alpha, AlphaMode::Blend), (BillboardBlend::Add, AlphaMode::Add)]
    {
        let emitter = scene.emitter(&[puff(depth, WHITE)]);
        scene.entity(emitter).insert(Billboards {
            texture: texture.clone(),
            blend,
            ..billboards()
        });
        let particle = picture(scene, emitter);
        let base_color_texture = Some(texture.clone());
        let pane =
            scene.pane(depth, StandardMaterial { alpha_mode, base_color_texture, ..glass(WHITE) });
        assert_alike(&particle, &picture(scene, pane), (what, depth, blend));
    }
}

#[test]
fn a_billboard_looks_like_an_unlit_quad_in_fog() {
    let mut scene = Scene::new();
    scene.set_camera((fog(), Tonemapping::Reinhard));
    let texture = two_tone(&mut scene);
    compare_billboard(&mut scene, &texture, 2.0, "fog");
}

#[test]
fn a_billboard_keeps_the_sampler_the_range_and_the_mip_levels_of_its_image() {
    let mut scene = Scene::new();
    let stripes = striped(&[[255, 0, 0, 255], [0, 255, 0, 255]].repeat(2));
    let sharp = Image { sampler: ImageSampler::nearest(), ..stripes.clone() };
    // 1.5, 0.25, 0 and 1 as half floats.
    let bright = bytemuck::cast_slice(&[[0x3e00u16, 0x3400, 0, 0x3c00]; 16]).to_vec();
    let mut bright = Image { data: Some(bright), ..stripes };
    bright.texture_descriptor.format = wgpu::TextureFormat::Rgba16Float;
    let mut layered = striped(&[[255, 0, 0, 255]; 32]);
    layered.texture_descriptor.mip_level_count = 3;
    let levels = [[0, 255, 0, 255].repeat(16 * 16), [0, 0, 255, 255].repeat(8 * 8)];
    layered.data.as_mut().unwrap().extend(levels.concat());
    for (image, depths, what) in [
        (sharp, &[1.7][..], "nearest"),
        (bright, &[2.0], "HDR"),
        (layered, &[1.7, 4.83, 12.0], "levels"),
    ] {
        let texture = scene.asset(image);
        depths.iter().for_each(|&depth| compare_billboard(&mut scene, &texture, depth, what));
    }
}

#[test]
fn a_billboard_shows_what_another_camera_sees_in_this_frame() {
    let mut scene = Scene::new();
    let elsewhere = Transform::from_xyz(100.0, 0.0, 0.0);
    let camera = scene.add_camera(elsewhere);
    let texture = scene.entity(camera).get::<RenderTarget>().unwrap().as_image().unwrap().clone();
    let emitter = scene.emitter(&[puff(2.0, WHITE)]);
    scene.entity(emitter).insert(Billboards { texture, ..billboards() });
    scene.entity(camera).get_mut::<Camera>().unwrap().order = -1;
    scene.settle();
    for color in [RED, GREEN] {
        let opaque = Color::from(color.with_alpha(1.0));
        scene.entity(camera).get_mut::<Camera>().unwrap().clear_color = opaque.into();
        scene.view().assert_layers([color]);
    }
}

#[test]
fn a_texture_that_becomes_an_array_is_an_error() {
    let mut scene = Scene::new();
    let (texture, emitter) = (two_tone(&mut scene), scene.emitter(&[puff(2.0, WHITE)]));
    scene.entity(emitter).insert(Billboards { texture: texture.clone(), ..billboards() });
    scene.emitter(&[puff(3.0, GREEN)]);
    scene.settle();
    let mut images = scene.world_mut().resource_mut::<Assets<Image>>();
    images.get_mut(&texture).unwrap().reinterpret_stacked_2d_as_array(2).unwrap();
    scene.settle().assert_layers([GREEN]);
    assert!(matches!(scene.error(emitter), Some(SortError::BadTexture { .. })));
}

#[test]
fn glass_is_among_particles_with_order_independent_transparency() {
    // Its buffers need more than WebGPU's default limits.
    let mut scene = Scene::on(default(), false, default(), |_| ());
    scene.set_camera(OrderIndependentTransparencySettings::default());
    scene.emitter(&[puff(2.0, RED), puff(5.0, GREEN)]);
    scene.styled(&[puff(4.0, WHITE)], quads(), glass(LinearRgba::WHITE));
    scene.pane(3.0, glass(BLUE));
    scene.settle().assert_layers([GREEN, WHITE, BLUE, RED]);
}

const TINT: Handle<Shader> = uuid_handle!("5b0e2f0a-3c53-4f0e-8a0b-6f1d6f0c2b01");
const TRIANGLES: Handle<Shader> = uuid_handle!("5b0e2f0a-3c53-4f0e-8a0b-6f1d6f0c2b02");

#[derive(Asset, AsBindGroup, Clone, Reflect)]
struct Tint {
    #[uniform(100)]
    color: LinearRgba,
}

impl Material for Tint {
    fn fragment_shader() -> ShaderRef {
        TINT.into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        AlphaMode::Blend
    }
}

impl MaterialExtension for Tint {
    fn fragment_shader() -> ShaderRef {
        TINT.into()
    }
}

#[derive(Asset, AsBindGroup, Clone, TypePath)]
struct Triangles {}

impl Material for Triangles {
    fn vertex_shader() -> ShaderRef {
        TRIANGLES.into()
    }

    fn fragment_shader() -> ShaderRef {
        TRIANGLES.into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        AlphaMode::Blend
    }
}

fn add_shader(
    scene: &mut Scene,
    handle: Handle<Shader>,
    wgsl: impl Into<std::borrow::Cow<'static, str>>,
) {
    let shader = Shader::from_wgsl(wgsl, "material.wgsl");
    scene.world_mut().resource_mut::<Assets<Shader>>().insert(&handle, shader).unwrap();
}

#[test]
fn a_material_of_the_app_works_unchanged() {
    type Extended = ExtendedMaterial<StandardMaterial, Tint>;
    let mut scene = Scene::with(false, default(), |app| {
        app.add_plugins((MaterialPlugin::<Tint>::default(), MaterialPlugin::<Extended>::default()));
    });
    let wgsl = "#import bevy_pbr::forward_io::VertexOutput
        @group(#{MATERIAL_BIND_GROUP}) @binding(100) var<uniform> color: vec4<f32>;
        @fragment fn fragment(in: VertexOutput) -> @location(0) vec4<f32> {
            return color * vec4(in.uv, in.world_normal.z * fract(in.world_position.x + 1.1), 1.0);
        }";
    add_shader(&mut scene, TINT, wgsl);
    let extension = Tint { color: WHITE };
    compare_with_a_quad(&mut scene, extension.clone(), "custom");
    compare_with_a_quad(&mut scene, Extended { base: glass(RED), extension }, "extended");
}

#[test]
fn a_material_can_make_its_own_triangles_of_each_particle() {
    let mut scene = Scene::with(false, default(), |app| {
        app.add_plugins(MaterialPlugin::<Triangles>::default());
    });
    let wgsl = "#import bevy_gpu_sort::api::particle::particle_of
        #import bevy_pbr::view_transformations::position_world_to_clip
        struct Output { @builtin(position) position: vec4<f32>, @location(0) color: vec4<f32> }
        @vertex fn vertex(@builtin(vertex_index) index: u32) -> Output {
            let particle = particle_of(index);
            let angle = f32(particle.corner) * 2.1;
            let position = particle.world_position + vec3(cos(angle), sin(angle), 0.0);
            let color = vec3<f32>(vec3(particle.index) == vec3(0u, 1u, 2u));
            return Output(position_world_to_clip(position), vec4(color, 0.5));
        }
        @fragment fn fragment(in: Output) -> @location(0) vec4<f32> { return in.color; }";
    add_shader(&mut scene, TRIANGLES, wgsl);
    let puffs = [3.0, 4.0, 2.0].map(|depth| puff(depth, WHITE));
    let emitter = scene.styled(&puffs, ParticleLook::custom(3), Triangles {});
    scene.settle().assert_layers([GREEN, RED, BLUE]);

    // It reloads, and a mistake shows its line and stops nothing else.
    scene.emitter(&[puff(9.0, WHITE)]);
    add_shader(
        &mut scene,
        TRIANGLES,
        format!("{wgsl}\nfn broken() -> u32 {{ return no_such_corner; }}"),
    );
    (0..5).for_each(|_| scene.update());
    scene.view().assert_layers([WHITE]);
    assert!(
        matches!(scene.error(emitter), Some(SortError::Shader(text)) if text.contains("no_such_corner"))
    );
    assert!(crate::scene::logged(&["fn broken() -> u32"]) > 0);
    add_shader(&mut scene, TRIANGLES, wgsl);
    scene.settle().assert_layers([WHITE, GREEN, RED, BLUE]);
    assert_eq!(scene.error(emitter), None);
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Shard {
    position: Vec3,
    size: Vec3,
    rotation: [f32; 4],
    velocity: Vec3,
}

fn shards(
    scene: &mut Scene,
    shard: Shard,
    look: ParticleLook,
    material: StandardMaterial,
) -> Entity {
    let source = ParticleSource::new::<Shard>(scene.buffer(&[shard]));
    let material = MeshMaterial3d(scene.asset::<StandardMaterial>(material));
    scene.spawn((source, look, material))
}

#[test]
fn a_mesh_particle_looks_like_the_mesh() {
    let mut scene = Scene::new();
    light(&mut scene);
    let cube = scene.asset::<Mesh>(Cuboid::default());
    let material = StandardMaterial {
        base_color_texture: Some(two_tone(&mut scene)),
        alpha_mode: AlphaMode::Blend,
        ..default()
    };
    let (size, rotation) = (vec3(1.0, 0.5, 2.0), Quat::from_euler(EulerRot::XYZ, 0.5, 0.8, 0.1));
    let shard = Shard { position: Vec3::NEG_Z * 4.0, size, rotation: rotation.into(), ..default() };
    let look = ParticleLook::meshes(cube.clone())
        .sizes(offset_of!(Shard, size))
        .rotation(offset_of!(Shard, rotation));
    let emitter = shards(&mut scene, shard, look, material.clone());
    let particle = picture(&mut scene, emitter);
    let material = MeshMaterial3d(scene.asset::<StandardMaterial>(material));
    let mesh = (Mesh3d(cube), material, at(4.0).with_rotation(rotation).with_scale(size));
    let mesh = scene.spawn((mesh, bevy::light::NotShadowCaster));
    assert_alike(&particle, &picture(&mut scene, mesh), "cube");
}

#[test]
fn quads_stretch_along_their_velocity_and_keep_to_an_axis() {
    let mut scene = Scene::new();
    // Four units across the view, so 16 pixels a unit.
    let scaling_mode = ScalingMode::FixedVertical { viewport_height: 4.0 };
    let projection =
        OrthographicProjection { scaling_mode, ..OrthographicProjection::default_3d() };
    scene.set_camera(Projection::from(projection));
    let (position, size) = (Vec3::NEG_Z * 4.0, vec3(0.5, 1.0, 0.0));
    let shard = Shard { position, size, velocity: Vec3::X * 4.0, ..default() };
    let look = ParticleLook::quads().sizes(offset_of!(Shard, size));
    let leaning = Facing::Axis(Dir3::from_xyz(0.0, 1.0, 3f32.sqrt()).unwrap());
    for (look, pixels) in [
        (look.clone(), [8, 16]),
        (look.clone().facing(Facing::Position), [8, 16]),
        (look.clone().facing(leaning), [8, 8]),
        (look.stretch(offset_of!(Shard, velocity), 0.5), [48, 8]),
    ] {
        let emitter = shards(&mut scene, shard, look, glass(RED));
        let view = picture(&mut scene, emitter);
        let red = |x, y| view.has_color(x, y, blend([RED]));
        let width = (0..SIDE).filter(|&x| red(x, SIDE / 2)).count();
        assert_eq!([width, (0..SIDE).filter(|&y| red(SIDE / 2, y)).count()], pixels);
    }
}

#[test]
fn a_flipbook_blends_its_frames_and_starts_over() {
    let mut scene = Scene::new();
    let frames = scene.asset(striped(&[[[255, 0, 0, 255]; 8], [[0, 0, 255, 255]; 8]].concat()));
    let material =
        StandardMaterial { base_color_texture: Some(frames), ..glass(LinearRgba::WHITE) };
    for (age, blue) in [(0.0, 0.0), (1.0, 1.0), (0.25, 0.25), (1.25, 0.75), (2.0, 0.0)] {
        let look = quads().flipbook(uvec2(1, 2), offset_of!(Puff, age));
        let emitter = scene.styled(&[Puff { age, ..puff(2.0, WHITE) }], look, material.clone());
        picture(&mut scene, emitter).assert_layers([RED.mix(&BLUE, blue)]);
    }
}

#[test]
fn particles_fade_before_a_wall_and_near_the_camera() {
    let mut scene = Scene::new();
    scene.set_camera(DepthPrepass);
    scene.pane(3.0, StandardMaterial { alpha_mode: AlphaMode::Opaque, ..glass(LinearRgba::BLUE) });
    for msaa in [Msaa::Off, Msaa::Sample4] {
        scene.set_camera(msaa);
        for (look, alpha) in [
            (quads().soft(0.5), 0.5),
            (quads().soft(4.0), 0.125),
            (quads().fade_near(1.0..3.0), 0.25),
        ] {
            let emitter = scene.styled(&[puff(2.0, RED)], look, glass(LinearRgba::WHITE));
            picture(&mut scene, emitter).assert_layers([LinearRgba::BLUE, RED.with_alpha(alpha)]);
        }
    }
}

#[test]
fn an_emitter_is_culled_by_its_aabb_and_its_visibility_range() {
    let mut scene = Scene::new();
    let emitter = scene.styled(&[puff(0.0, RED)], quads(), glass(LinearRgba::WHITE));
    scene.entity(emitter).insert((at(2.0), Aabb::from_min_max(Vec3::NEG_ONE, Vec3::ONE)));
    scene.settle().assert_layers([RED]);
    scene.entity(emitter).insert(VisibilityRange::abrupt(3.0, 9.0));
    scene.settle().assert_layers([]);
    scene.entity(emitter).insert(at(4.0));
    scene.settle().assert_layers([RED]);
    scene.entity(emitter).insert(Aabb::from_min_max(Vec3::splat(50.0), Vec3::splat(51.0)));
    scene.settle().assert_layers([]);
}

#[test]
fn a_look_without_a_material_or_with_a_bad_field_is_an_error() {
    let mut scene = Scene::new();
    let (puffs, material) = ([puff(2.0, RED)], glass(LinearRgba::WHITE));
    let bare = scene.styled(&puffs, quads(), material.clone());
    scene.entity(bare).remove::<MeshMaterial3d<StandardMaterial>>();
    let outside = scene.styled(&puffs, quads().stretch(36, 1.0), material.clone());
    let no_frames = scene.styled(&puffs, quads().flipbook(UVec2::ZERO, 0), material.clone());
    scene.styled(&[puff(3.0, GREEN)], quads(), material);
    scene.settle().assert_layers([GREEN]);
    for (emitter, cause) in
        [(bare, "no material"), (outside, "at byte 36"), (no_frames, "flipbook")]
    {
        assert!(scene.error(emitter).unwrap().to_string().contains(cause));
    }
}
