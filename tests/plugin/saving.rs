//! Every public component survives saving and loading.

use std::num::NonZeroU16;

use bevy::{
    asset::uuid_handle,
    ecs::entity::EntityHashMap,
    prelude::*,
    render::storage::ShaderBuffer,
    world_serialization::{DynamicWorldBuilder, serde::WorldDeserializer},
};
use bevy_gpu_sort::{SortError, prelude::*};
use serde::de::DeserializeSeed;

use crate::{
    gameplay::{await_order, engines},
    scene::{GREEN, RED, Scene, at, billboards, glass, puff, quads, source},
};

const BUFFER: Handle<ShaderBuffer> = uuid_handle!("8d0c1c4e-6d0b-4a53-9d0e-0f6f4f0c1a01");
const SHADER: Handle<Shader> = uuid_handle!("8d0c1c4e-6d0b-4a53-9d0e-0f6f4f0c1a02");

#[derive(Component, Reflect)]
#[reflect(Component)]
#[type_path = "game"]
struct Enemy;

fn save(scene: &Scene, entities: &[Entity]) -> String {
    let registry = scene.world().resource::<AppTypeRegistry>().read();
    let builder = DynamicWorldBuilder::from_world(scene.world(), &registry);
    builder.extract_entities(entities.iter().copied()).build().serialize(&registry).unwrap()
}

fn parse(scene: &Scene, text: &str) -> DynamicWorld {
    let type_registry = &scene.world().resource::<AppTypeRegistry>().read();
    let load_from_path = &mut scene.world().resource::<AssetServer>().clone();
    let mut ron = ron::Deserializer::from_str(text).unwrap();
    WorldDeserializer { type_registry, load_from_path }.deserialize(&mut ron).unwrap()
}

/// Returns the new entities, by those in the text.
fn load(scene: &mut Scene, text: &str) -> EntityHashMap<Entity> {
    let mut entities = EntityHashMap::new();
    parse(scene, text).write_to_world(scene.world_mut(), &mut entities).unwrap();
    entities
}

/// The same, by way of a `WorldAsset`.
fn load_as_asset(scene: &mut Scene, text: &str) -> EntityHashMap<Entity> {
    let registry = scene.world().resource::<AppTypeRegistry>().clone();
    let (mut world, mut in_asset, mut in_scene) = (World::new(), default(), EntityHashMap::new());
    parse(scene, text).write_to_world_with(&mut world, &mut in_asset, &registry.read()).unwrap();
    WorldAsset::new(world)
        .write_to_world_with(scene.world_mut(), &mut in_scene, &registry)
        .unwrap();
    in_asset.into_iter().map(|(saved, in_asset)| (saved, in_scene[&in_asset])).collect()
}

/// Every field of every component of the crate, in a form that compares.
fn describe(scene: &Scene, entity: Entity) -> String {
    let it = scene.world().entity(entity);
    let emitter = (it.get::<ParticleSource>(), it.get::<Billboards>(), it.get::<SpatialGrid>());
    let others = (it.get::<DepthSorted>(), it.get::<SortCamera>(), it.get::<BufferSort>());
    let origin = it.get::<SortOrigin>().map(|it| (it.metric, it.order, it.limit, it.on_gpu));
    let looks = (
        it.get::<ParticleLook>(),
        it.get::<DrawBudget>(),
        it.get::<TriangleBudget>(),
        it.get::<SortTriangles>(),
        it.get::<BillboardBlend>(),
    );
    let controls = (it.get::<SortPoint>(), it.get::<SortBias>(), it.get::<SortGroup>());
    format!("{emitter:?} {others:?} {origin:?} {looks:?} {controls:?}")
}

#[test]
fn every_component_is_the_same_when_loaded() {
    let mut scene = Scene::new();
    let axis = Metric::Axis(Dir3::from_xyz(1.0, 2.0, 3.0).unwrap());
    let emitter =
        source(BUFFER).range(3..9).alive(BUFFER, 4).count(BUFFER, 5).world_space().bias(0.25);
    let less = "alias Element = u32; fn less(a: Element, b: Element) -> bool { return a < b; }";
    let specs = [
        SortSpec::pairs::<f64>(9).descending().bits(3..40).segments(2),
        SortSpec::keys::<i32>(9).in_records(16, 4).with_values(12),
        SortSpec::indices::<u32>(9).key_function("fn key() {}"),
        SortSpec::by_comparator(9, less),
    ];
    let mut entities = vec![
        scene.spawn((DepthSorted, SortCamera { metric: axis, depth_slices: NonZeroU16::new(7) })),
        scene.spawn((
            ParticleLook::custom(9).sizes(4).flipbook(uvec2(2, 3), 8).stretch(12, 0.1).soft(0.5),
            (DrawBudget(3), TriangleBudget(5), SortTriangles),
        )),
        scene.spawn(quads().facing(Facing::Axis(Dir3::Y)).fade_near(1.0..2.0)),
        scene.spawn((SortPoint(Vec3::NEG_Y), SortBias::BACK, SortGroup, BillboardBlend::Add)),
        scene.spawn(SortOrigin::farthest_first().by(axis).limit(3).on_gpu()),
        scene.spawn(SpatialGrid {
            axes: GridAxes::Xz,
            gathers: true,
            ..SpatialGrid::new(CellSize::new(0.3).unwrap())
        }),
    ];
    for key in [ParticleKey::Metric(axis), ParticleKey::Field(8), ParticleKey::Function(SHADER)] {
        let source = ParticleSource {
            cull_radius: Some(2.0),
            ..emitter.clone().sort_by(key, Order::Ascending)
        };
        entities.push(
            scene.spawn((
                source,
                Billboards { blend: BillboardBlend::Add, size: 3.0, ..billboards() },
            )),
        );
    }
    for spec in specs {
        let sort = BufferSort::new(spec, BUFFER).values(BUFFER).once();
        entities.push(scene.spawn(BufferSort {
            offsets: Some(BUFFER),
            count: Some((BUFFER, 2)),
            shader: Some(SHADER),
            ..sort
        }));
    }
    let text = save(&scene, &entities);
    for load in [load, load_as_asset] {
        let loaded = load(&mut scene, &text);
        for entity in &entities {
            assert_eq!(describe(&scene, loaded[entity]), describe(&scene, *entity));
        }
    }
}

#[test]
fn a_world_asset_with_marked_meshes_spawns_any_number_of_times() {
    let mut scene = Scene::new();
    let mut world = World::new();
    for (depth, color) in [(2.0, RED), (3.0, GREEN)] {
        let material = scene.asset::<StandardMaterial>(glass(color));
        world.spawn((Mesh3d(scene.quad.clone()), MeshMaterial3d(material), at(depth), DepthSorted));
    }
    let asset = scene.asset::<WorldAsset>(WorldAsset::new(world));
    for depth in [0.0, 0.5] {
        scene.spawn((WorldAssetRoot(asset.clone()), at(depth)));
    }
    scene.settle().assert_layers([GREEN, GREEN, RED, RED]);
    assert_eq!(scene.taken(), 4);
}

#[test]
fn a_loaded_origin_keeps_to_its_marker_or_finds_nobody_and_says_why() {
    let mut scene = Scene::with(false, default(), |app| _ = app.register_type::<Enemy>());
    scene.spawn((DepthSorted, at(1.0)));
    let enemy = scene.spawn((DepthSorted, Enemy, at(9.0)));
    for engine in engines() {
        let saved = scene.spawn(engine.only::<Enemy>());
        let text = save(&scene, &[saved]);
        for load in [load, load_as_asset] {
            let origin = load(&mut scene, &text)[&saved];
            assert_eq!(await_order(&mut scene, origin), [(enemy, 9.0)]);

            let origin = load(&mut scene, &text.replace("game::Enemy", "game::Foe"))[&saved];
            assert_eq!(await_order(&mut scene, origin), []);
            scene.frame();
            assert!(scene.error(origin).unwrap().to_string().contains("`game::Foe`"));
        }
    }
}

#[test]
fn a_loaded_value_that_is_out_of_range_gets_the_usual_error() {
    let mut scene = Scene::new();
    scene.write(&BUFFER, &[puff(2.0, RED)]);
    let axis = Metric::Axis(Dir3::from_xyz(0.0, 0.6, 0.8).unwrap());
    let saved = [
        scene.spawn(SpatialGrid::new(CellSize::new(1.25).unwrap())),
        scene.spawn(BufferSort::new(SortSpec::keys::<u32>(1).bits(0..23), BUFFER)),
        scene.spawn(SortOrigin::nearest_first().by(axis)),
        scene.spawn(source(BUFFER).sort_by(ParticleKey::Metric(axis), Order::Ascending)),
    ];
    let text = save(&scene, &saved)
        .replace("1.25", "-1.0")
        .replace("end: 23", "end: 99")
        .replace("0.8", "80.0");
    let loaded = load(&mut scene, &text);
    scene.settle();
    let errors = saved.map(|saved| scene.error(loaded[&saved]));
    use SortError::{BadBitRange, BadCellSize, BadSetup};
    assert!(
        matches!(
            errors,
            [
                Some(BadCellSize(_)),
                Some(BadBitRange { end: 99, .. }),
                Some(BadSetup(_)),
                Some(BadSetup(_))
            ]
        ),
        "{errors:?}"
    );
    assert!(saved.iter().all(|&entity| scene.error(entity).is_none()));
}

#[test]
fn a_scene_of_the_first_release_loads_whole() {
    let text = include_str!("../data/saved-scene.ron");
    for load in [load, load_as_asset] {
        let mut scene = Scene::new();
        let loaded = load(&mut scene, text);
        let [emitter, camera, turret, friend, enemy] =
            [92, 93, 94, 95, 96].map(|end| loaded[&Entity::from_bits(4_294_967_000 + end)]);
        let expected = [
            scene.spawn((
                ParticleSource::new::<[f32; 12]>(default()),
                Billboards { color: LinearRgba::WHITE.into(), ..default() },
            )),
            scene.spawn(SortCamera {
                metric: Metric::Axis(Dir3::Y),
                depth_slices: NonZeroU16::new(4),
            }),
            scene.spawn(SortOrigin::nearest_first().limit(1)),
        ];
        for (loaded, expected) in [emitter, camera, turret].into_iter().zip(expected) {
            assert_eq!(describe(&scene, loaded), describe(&scene, expected));
        }
        assert_eq!(await_order(&mut scene, turret), [(friend, 1.0)]);
        scene.entity(friend).despawn();
        assert_eq!(await_order(&mut scene, turret), [(enemy, 9.0)]);
    }
}
