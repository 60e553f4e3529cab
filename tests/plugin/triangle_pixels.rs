//! Sorted triangles against a rasteriser that blends each pixel's fragments by their own depths.

#[path = "../../examples/transparency/bush.rs"]
mod bush;

use std::{f32::consts::TAU, path::PathBuf};

use bevy::{
    asset::io::AssetSourceBuilder, camera::primitives::Aabb, gltf::GltfLoaderSettings,
    image::ImageSampler, image::ImageSamplerDescriptor, mesh::VertexAttributeValues as Values,
    prelude::*,
};
use bevy_gpu_sort::{GpuSortDiagnostics, prelude::*};

use crate::{
    frame::{View, blend},
    headless,
    scene::{self, Scene},
};

/// A pixel is wrong if a channel is further than this from the reference, in sRGB steps.
const TOLERANCE: u8 = 8;

type Surface =
    (&'static Mesh3d, &'static MeshMaterial3d<StandardMaterial>, &'static GlobalTransform);

/// Filtered and repeating, without mipmaps.
fn sample(image: &Image, uv: Vec2) -> Vec4 {
    let at = uv * image.size_f32() - 0.5;
    let texel = |x, y| {
        let at = (at.floor().as_ivec2() + ivec2(x, y)).rem_euclid(image.size().as_ivec2());
        image.get_color_at(at.x as u32, at.y as u32).unwrap().to_linear().to_vec4()
    };
    let part = at - at.floor();
    let row = |y| texel(0, y).lerp(texel(1, y), part.x);
    row(0).lerp(row(1), part.y)
}

/// Calls `fragment` with each covered pixel and the corners' weights there.
fn rasterise(clip: [Vec4; 3], side: u32, mut fragment: impl FnMut(usize, Vec3)) {
    // GPUs snap corners to a 256th of a pixel.
    let on_screen = |it: Vec4| (it.xy() / it.w * vec2(0.5, -0.5) + 0.5) * side as f32;
    let [a, b, c] = clip.map(|corner| (on_screen(corner) * 256.0).round() / 256.0);
    let (min, max) = (a.min(b).min(c).as_uvec2(), a.max(b).max(c).as_uvec2());
    for y in min.y..side.min(max.y + 1) {
        for x in min.x..side.min(max.x + 1) {
            let [a, b, c] = [a, b, c].map(|corner| corner - uvec2(x, y).as_vec2() - 0.5);
            let areas = vec3(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b));
            if areas.min_element() > 0.0 || areas.max_element() < 0.0 {
                let weights = areas / Vec3::from(clip.map(|corner| corner.w));
                fragment((y * side + x) as usize, weights / weights.element_sum());
            }
        }
    }
}

/// What the camera should see of all meshes, unlit and from both sides.
fn reference(scene: &mut Scene, side: u32) -> Vec<LinearRgba> {
    let (camera, mut surfaces) = (scene.camera, scene.world_mut().query::<Surface>());
    let world = scene.world();
    let clip_from_world = world.get::<Camera>(camera).unwrap().clip_from_view()
        * world.get::<GlobalTransform>(camera).unwrap().to_matrix().inverse();
    let mut pixels = vec![Vec::new(); side.pow(2) as usize];
    for (mesh, material, transform) in surfaces.iter(world) {
        let mesh = world.resource::<Assets<Mesh>>().get(mesh).unwrap();
        let material = world.resource::<Assets<StandardMaterial>>().get(material).unwrap();
        let texture = material.base_color_texture.as_ref();
        let texture = texture.map(|it| world.resource::<Assets<Image>>().get(it).unwrap());
        let attribute = |id, vertex: usize| match mesh.attribute(id) {
            Some(Values::Float32x2(all)) => Vec2::from(all[vertex]).extend(0.0).extend(1.0),
            Some(Values::Float32x3(all)) => Vec3::from(all[vertex]).extend(1.0),
            Some(Values::Float32x4(all)) => Vec4::from(all[vertex]),
            Some(_) => panic!("the reference reads only floats"),
            None => Vec4::ONE,
        };
        let clip_from_local = clip_from_world * transform.to_matrix();
        let indices: Vec<_> = match mesh.indices() {
            Some(indices) => indices.iter().collect(),
            None => (0..mesh.count_vertices()).collect(),
        };
        for triangle in indices.as_chunks::<3>().0 {
            let [positions, uvs, colors] =
                [Mesh::ATTRIBUTE_POSITION, Mesh::ATTRIBUTE_UV_0, Mesh::ATTRIBUTE_COLOR]
                    .map(|it| triangle.map(|vertex| attribute(it.id, vertex)));
            let clip = positions.map(|position| clip_from_local * position);
            rasterise(clip, side, |pixel, weights| {
                let here = |[a, b, c]: [Vec4; 3]| a * weights.x + b * weights.y + c * weights.z;
                let uv = material.uv_transform.transform_point2(here(uvs).xy());
                let mut color = material.base_color.to_linear().to_vec4()
                    * here(colors)
                    * texture.map_or(Vec4::ONE, |texture| sample(texture, uv));
                color.w = match material.alpha_mode {
                    AlphaMode::Blend => color.w,
                    AlphaMode::Opaque => 1.0,
                    AlphaMode::Mask(cutoff) => (color.w >= cutoff).into(),
                    other => panic!("glTF has no {other:?}"),
                };
                pixels[pixel].push((here(clip).w, LinearRgba::from_vec4(color)));
            });
        }
    }
    let resolve = |mut fragments: Vec<(f32, LinearRgba)>| {
        fragments.sort_by(|a, b| b.0.total_cmp(&a.0));
        blend(fragments.into_iter().map(|(_, color)| color))
    };
    pixels.into_iter().map(resolve).collect()
}

/// Leaves only what the reference draws, and returns the bounds of it all.
fn simplify(world: &mut World) -> Aabb {
    let mut points = Vec::new();
    let surfaces = Vec::from_iter(
        world.query::<Surface>().iter(world).map(|it| (it.0.id(), it.1.id(), *it.2)),
    );
    for (mesh, material, transform) in surfaces {
        let mesh = world.resource::<Assets<Mesh>>().get(mesh).unwrap();
        let positions = mesh.attribute(Mesh::ATTRIBUTE_POSITION).unwrap().as_float3().unwrap();
        points.extend(positions.iter().map(|&point| transform * Vec3::from(point)));

        let mut materials = world.resource_mut::<Assets<StandardMaterial>>();
        let material = materials.get_mut(material).unwrap().into_inner();
        (material.unlit, material.cull_mode) = (true, None);
        if let Some(texture) = material.base_color_texture.clone() {
            let mut sampler = ImageSamplerDescriptor::linear();
            sampler.set_address_mode(bevy::image::ImageAddressMode::Repeat);
            world.resource_mut::<Assets<Image>>().get_mut(&texture).unwrap().sampler =
                ImageSampler::Descriptor(sampler);
        }
    }
    Aabb::enclosing(points).expect("a mesh")
}

/// Looks from eight sides, in turn from above and below, without and with the mark on `model`.
fn assert_nine_in_ten_wrong_pixels_are_mended(mut scene: Scene, model: Entity, side: u32) {
    let target = headless::target(scene.world_mut(), side);
    scene.set_camera(target);
    scene.frame();
    let bounds = simplify(scene.world_mut());
    let (center, radius) = (Vec3::from(bounds.center), bounds.half_extents.length());
    let lens = PerspectiveProjection { near: 0.1 * radius, far: 10.0 * radius, ..default() };
    let distance = radius / (lens.fov / 2.0).sin();
    scene.set_camera(Projection::Perspective(lens));
    let look = |scene: &mut Scene, view: usize| {
        let direction = Quat::from_rotation_y(TAU * view as f32 / 8.0)
            * Quat::from_rotation_x([-0.4, 0.15][view % 2])
            * Vec3::Z;
        let eye = Transform::from_translation(center + distance * direction);
        scene.set_camera(eye.looking_at(center, Vec3::Y));
        scene.view()
    };

    scene.settle();
    let stock = Vec::from_iter((0..8).map(|view| look(&mut scene, view)));
    scene.entity(model).insert(SortTriangles);
    scene.settle();
    assert_ne!(scene.count(GpuSortDiagnostics::TRIANGLES), 0, "nothing blends");

    // By whether a pixel is wrong in stock Bevy, and then by whether it is wrong when sorted.
    let (mut counts, mut covered) = ([[0; 2]; 2], 0);
    for (view, stock) in stock.iter().enumerate() {
        let sorted = look(&mut scene, view);
        covered += sorted.lit_pixels();
        for (pixel, expected) in reference(&mut scene, side).into_iter().enumerate() {
            let expected = Srgba::from(expected).to_u8_array();
            let is_wrong = |view: &View| {
                (0..3).any(|channel| {
                    view.pixels[pixel][channel].abs_diff(expected[channel]) > TOLERANCE
                })
            };
            counts[usize::from(is_wrong(stock))][usize::from(is_wrong(&sorted))] += 1;
        }
    }
    let [[_, spoiled], [mended, left]] = counts;
    let wrong = mended + left;
    println!(
        "Of {covered} covered pixels, stock Bevy gets {wrong} wrong. Sorting mends {:.1}% of those, and spoils {spoiled}.",
        100.0 * mended as f32 / wrong as f32
    );
    assert!(wrong > 0, "stock Bevy draws this model correctly");
    assert!(10 * mended >= 9 * wrong);
    assert!(10 * spoiled <= wrong);
}

#[test]
fn sorting_mends_the_pixels_of_a_bush() {
    let mut scene = Scene::new();
    let model = scene.spawn((Transform::IDENTITY, Visibility::default()));
    bush::spawn(scene.world_mut(), model, 2_500);
    assert_nine_in_ten_wrong_pixels_are_mended(scene, model, 128);
}

/// The model must be neither skinned nor morphed.
#[test]
#[ignore = "needs the path of a glTF file in GPU_SORT_GLTF"]
fn sorting_mends_the_pixels_of_a_named_gltf() {
    let file = PathBuf::from(std::env::var_os("GPU_SORT_GLTF").expect("GPU_SORT_GLTF"));
    let file = file.canonicalize().expect("the file in GPU_SORT_GLTF");
    let folder =
        AssetSourceBuilder::platform_default(file.parent().unwrap().to_str().unwrap(), None);
    scene::start_log();
    let mut app = App::new();
    app.register_asset_source("model", folder);
    let mut app = headless::add_bevy(app, scene::settings().into(), false);
    scene::register_bevy_types(&mut app);
    app.add_plugins(GpuSortPlugin::default());
    let mut scene = Scene::of(app, false);

    let assets = scene.world().resource::<AssetServer>().clone();
    let no_cameras = |settings: &mut GltfLoaderSettings| settings.load_cameras = false;
    let path = format!("model://{}#Scene0", file.file_name().unwrap().display());
    let root = assets.load_builder().with_settings(no_cameras).load(path);
    while !assets.is_loaded_with_dependencies(&root) {
        assert!(!assets.recursive_dependency_load_state(&root).is_failed(), "it does not load");
        scene.frame();
    }
    let model = scene.spawn(WorldAssetRoot(root));
    scene.frame();
    // In a smaller picture, drivers sample fine textures too differently from the reference.
    assert_nine_in_ten_wrong_pixels_are_mended(scene, model, 1024);
}
