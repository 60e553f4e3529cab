//! Users' buffers, key functions and grids, through components.

use std::sync::mpsc::channel;

use bevy::{
    prelude::*,
    render::{
        RenderApp,
        render_asset::RenderAssets,
        renderer::{RenderContext, RenderGraph},
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
};
use bevy_gpu_sort::{BufferSort, BuffersSorted, NoOrder, SortError, prelude::*};

use crate::{
    headless,
    scene::{Pooled, RED, Scene, at, puff, source},
    user_shader::UserShader,
};

fn set_shader(scene: &mut Scene, shader: &Handle<Shader>, wgsl: String) {
    scene
        .world_mut()
        .resource_mut::<Assets<Shader>>()
        .insert(shader, Shader::from_wgsl(wgsl, "user.wgsl"))
        .unwrap();
}

#[test]
fn buffers_are_sorted_once_or_each_frame() {
    let mut scene = Scene::new();
    let [keys, values] = [[3u32, 1, 2], [7, 8, 9]].map(|words| scene.buffer(&words));
    let sort = BufferSort::new(SortSpec::pairs::<u32>(3), keys.clone()).values(values.clone());
    let (sorter, (sender, announced)) = (scene.spawn(sort.clone().once()), channel());
    scene.add_observer(move |sorted: On<BuffersSorted>| sender.send(sorted.entity).unwrap());
    scene.settle();
    assert_eq!([scene.read(&keys), scene.read(&values)], [[1, 2, 3], [8, 9, 7]]);
    assert_eq!(announced.try_iter().collect::<Vec<_>>(), [sorter]);

    scene.write(&keys, &[6u32, 5, 4]);
    scene.settle();
    assert_eq!(scene.read(&keys), [6, 5, 4]);
    scene.entity(sorter).insert(sort);
    for first in [10u32, 20] {
        scene.write(&keys, &[first, 5, 4]);
        scene.frame();
        assert_eq!(scene.read(&keys), [4, 5, first]);
    }
}

#[test]
fn a_buffer_s_key_function_reloads_and_a_mistake_in_it_stops_nothing() {
    let mut scene = Scene::new();
    let keys = scene.buffer(&[21u32, 13, 32]);
    let shader = scene.world().resource::<Assets<Shader>>().reserve_handle();
    let sorter = scene.spawn(BufferSort {
        shader: Some(shader.clone()),
        ..BufferSort::new(SortSpec::keys::<u32>(3), keys.clone())
    });
    for (key, expected) in [("e % 10u", [21, 32, 13]), ("oops", [21, 32, 13]), ("e", [13, 21, 32])]
    {
        set_shader(
            &mut scene,
            &shader,
            format!("alias Element = u32; fn key(e: Element) -> u32 {{ return {key}; }}"),
        );
        let frame = scene.settle_frame();
        assert_eq!(scene.read(&keys), expected);
        assert_eq!(matches!(frame.errors.get(&sorter), Some(SortError::Shader(_))), key == "oops");
    }
}

#[test]
fn a_particle_key_function_sees_the_view_culls_and_reloads() {
    let mut scene = Scene::new();
    let positions = [
        [0.0f32, 0.0, -2.0, 0.0],
        [0.0, 0.0, -7.0, 1.0],
        [0.0, 0.0, -4.0, 2.0],
        [0.0, 0.0, -5.5, 3.0],
    ];
    let shader = scene.world().resource::<Assets<Shader>>().reserve_handle();
    let source = ParticleSource::new::<[f32; 4]>(scene.buffer(&positions))
        .sort_by(ParticleKey::Function(shader.clone()), Order::Ascending);
    scene.spawn(source);
    for (key, expected) in [
        ("dot(e.position, view.forward), true", &[0, 2, 3, 1][..]),
        ("-e.age, e.age != 2.0", &[3, 1, 0]),
    ] {
        let wgsl = format!(
            "struct Element {{ position: vec3<f32>, age: f32 }}
            fn key(e: Element, view: SortView) -> SortKey {{ return SortKey({key}); }}"
        );
        set_shader(&mut scene, &shader, wgsl);
        assert_eq!(scene.settle().particles.as_deref(), Ok(expected));
    }
}

#[test]
fn grids_hold_an_emitter_s_particles_or_all_entities() {
    let mut scene = Scene::new();
    let grid = SpatialGrid::new(CellSize::new(1.0).unwrap());
    let source = source(scene.buffer(&[9.0, 2.5, 1.5, 4.0].map(|depth| puff(depth, RED))));
    let (emitter, world) = (scene.spawn((source, grid)), scene.spawn(grid));
    let entities = [2.2, 7.0, 1.1, 2.0].map(|depth| scene.spawn((DepthSorted, at(depth))));
    scene.settle();
    scene.entity(entities[3]).despawn();
    scene.settle();

    let shader = "
        #import bevy_gpu_sort::api::grid::{neighbours_begin, neighbours_next}
        @group(0) @binding(0) var<storage, read_write> found: u32;
        @compute @workgroup_size(1) fn main() {
            var query = neighbours_begin(vec3(0.0, 0.0, -2.0), 1.0);
            while neighbours_next(&query) { found += 1u << query.index; }
        }";
    let gpu = headless::gpu(scene.world());
    for (owner, expected) in
        [(emitter, vec![1, 2]), (world, scene.ids(&[entities[0], entities[2]]))]
    {
        let (grid, found) = (
            scene.sub_app(RenderApp).world().resource::<SpatialGrids>().get(owner),
            gpu.upload(&[0u32]),
        );
        let shader = UserShader::new(&gpu, shader, &[], &[&found], grid);
        gpu.run(|encoder| shader.record(&mut encoder.begin_compute_pass(&default()), 1));
        assert_eq!(
            gpu.download::<u32>(&found),
            [expected.iter().map(|index| 1 << index).sum::<u32>()]
        );
    }
}

#[test]
fn a_grid_stays_ready_as_it_grows_and_is_gone_while_it_is_disabled() {
    let mut app = headless::app(crate::scene::settings(), true);
    app.register_disabling_component::<Pooled>();
    app.add_plugins(GpuSortPlugin::default());
    let grid = app.world_mut().spawn(SpatialGrid::new(CellSize::new(1.0).unwrap())).id();
    let (sender, seen) = channel();
    let look = move |grids: Res<SpatialGrids>| sender.send(grids.get(grid).is_some()).unwrap();
    app.sub_app_mut(RenderApp).add_systems(RenderGraph, look.in_set(GpuSortSystems::Simulate));
    let mut scene = Scene::of(app, true);
    let mut frames = |change: &dyn Fn(&mut Scene)| {
        change(&mut scene);
        scene.settle();
        Vec::from_iter(seen.try_iter())
    };
    let spawn = |count| {
        move |scene: &mut Scene| {
            (0..count).for_each(|depth| _ = scene.spawn((DepthSorted, at(-1.0 - depth as f32))))
        }
    };
    assert_eq!(frames(&spawn(10)).last(), Some(&true));
    assert!(!frames(&spawn(6_000)).contains(&false));
    assert!(!frames(&|scene| _ = scene.entity(grid).insert(Pooled)).contains(&true));
    assert!(!frames(&|scene| _ = scene.entity(grid).remove::<Pooled>()).contains(&false));
}

#[test]
fn indices_of_keys_that_are_left_alone_are_the_same_in_every_frame() {
    let mut scene = Scene::new();
    let [keys, indices] = [[30u32, 10, 20], [0; 3]].map(|words| scene.buffer(&words));
    let sort = BufferSort::new(SortSpec::indices::<u32>(3), keys.clone()).values(indices.clone());
    let sorter = scene.spawn(sort.clone());
    let expect = |scene: &mut Scene, expected: [[u32; 3]; 2]| {
        for _ in 0..3 {
            scene.frame();
            assert_eq!([scene.read(&keys), scene.read(&indices)], expected);
        }
    };
    expect(&mut scene, [[10, 20, 30], [1, 2, 0]]);
    scene.entity(sorter).insert(Pooled);
    scene.frame();
    scene.entity(sorter).remove::<Pooled>();
    expect(&mut scene, [[10, 20, 30], [1, 2, 0]]);
    scene.entity(sorter).insert(BufferSort { spec: sort.spec.clone().descending(), ..sort });
    expect(&mut scene, [[30, 20, 10], [0, 2, 1]]);

    // The same bytes, but written.
    scene.write(&keys, &[30u32, 20, 10]);
    expect(&mut scene, [[30, 20, 10], [0, 1, 2]]);
}

#[test]
fn indices_count_from_the_written_order_as_the_count_of_records_changes() {
    let mut scene = Scene::new();
    let records = scene.buffer(&[[7u32, 30], [8, 10], [9, 20], [6, 5]]);
    let (indices, count) = (scene.buffer(&[99u32; 4]), scene.buffer(&[0u32; 2]));
    let spec = SortSpec::indices::<u32>(4).in_records(8, 4);
    let sort = BufferSort::new(spec, records).values(indices.clone());
    scene.spawn(BufferSort { count: Some((count.clone(), 1)), ..sort });
    for (live, expected) in [(2u32, [1, 0, 99, 99]), (3, [1, 2, 0, 99]), (9, [3, 1, 2, 0])] {
        scene.write(&count, &[0, live]);
        for _ in 0..2 {
            scene.frame();
            assert_eq!(scene.read(&indices), expected);
        }
    }
}

#[test]
fn keys_that_the_gpu_writes_before_or_after_a_sort_to_indices_are_kept() {
    /// A buffer to copy over another, in the next frame.
    #[derive(Resource)]
    struct Write([Handle<ShaderBuffer>; 2]);

    fn write(
        write: If<Res<Write>>,
        buffers: Res<RenderAssets<GpuShaderBuffer>>,
        mut context: RenderContext,
    ) {
        let [from, to] = write.0.0.each_ref().map(|it| &buffers.get(it).unwrap().buffer);
        context.command_encoder().copy_buffer_to_buffer(from, 0, to, 0, None);
    }

    for set in [GpuSortSystems::Simulate, GpuSortSystems::Consume] {
        let mut scene = Scene::with(false, default(), |app| {
            app.sub_app_mut(RenderApp).add_systems(RenderGraph, write.in_set(set));
        });
        let [keys, indices] = [[30u32, 10, 20], [0; 3]].map(|words| scene.buffer(&words));
        scene.spawn(
            BufferSort::new(SortSpec::indices::<u32>(3), keys.clone()).values(indices.clone()),
        );
        scene.settle();
        for (written, expected) in [
            ([20u32, 30, 10], [[10, 20, 30], [2, 0, 1]]),
            ([10, 20, 40], [[10, 20, 40], [0, 1, 2]]),
        ] {
            let write = Write([scene.buffer(&written), keys.clone()]);
            scene.sub_app_mut(RenderApp).insert_resource(write);
            scene.frame();
            scene.sub_app_mut(RenderApp).world_mut().remove_resource::<Write>();
            for _ in 0..3 {
                scene.frame();
                assert_eq!([scene.read(&keys), scene.read(&indices)], expected);
            }
        }
    }
}

#[test]
fn an_order_is_not_ready_until_every_key_function_has_compiled() {
    let mut scene = Scene::with(true, default(), |_| ());
    let shader = scene.world().resource::<Assets<Shader>>().reserve_handle();
    let mut expected = 0;
    for key in ["1.0", "2.0"] {
        let wgsl = format!(
            "alias Element = vec4<f32>;
            fn key(e: Element, view: SortView) -> SortKey {{ return SortKey({key}, true); }}"
        );
        set_shader(&mut scene, &shader, wgsl);
        let buffer = scene.buffer(&[Vec4::NEG_Z]);
        let by_function = ParticleKey::Function(shader.clone());
        scene.spawn(ParticleSource::new::<Vec4>(buffer).sort_by(by_function, Order::Ascending));
        expected += 1;
        assert_eq!(scene.view().particles, Err(NoOrder::NotReady));
        let mut orders = (0..20_000).map(|_| scene.view().particles);
        let first = orders.find(|order| *order != Err(NoOrder::NotReady)).unwrap();
        assert_eq!(first.map(|ids| ids.len()), Ok(expected));

        // From here on there is an order without that emitter, which must not pass for the whole.
        scene.emitter(&[puff(2.0, RED)]);
        expected += 1;
        scene.settle();
    }
}

#[test]
fn a_particle_key_function_keeps_its_layout_attributes() {
    let mut scene = Scene::new();
    let shader = scene.world().resource::<Assets<Shader>>().reserve_handle();
    let wgsl = "struct Element { @size(20) position: vec3<f32>, @align(8) age: f32 }
        fn key(e: Element, view: SortView) -> SortKey { return SortKey(e.age, true); }";
    set_shader(&mut scene, &shader, wgsl.into());
    let particles = [3.0f32, 1.0, 2.0].map(|age| [0.0, 0.0, -1.0, -age, -age, -age, age, -age]);
    let source = ParticleSource::new::<[f32; 8]>(scene.buffer(&particles));
    scene.spawn(source.sort_by(ParticleKey::Function(shader), Order::Ascending));
    assert_eq!(scene.settle().particles, Ok(vec![1, 2, 0]));
}

#[test]
fn a_sort_that_runs_once_does_not_run_again_when_it_leaves_a_pool() {
    let mut scene = Scene::new();
    let [keys, indices] = [[30u32, 10, 20], [0; 3]].map(|words| scene.buffer(&words));
    let sort = BufferSort::new(SortSpec::indices::<u32>(3), keys).values(indices.clone());
    let sort = scene.spawn(sort.once());
    scene.settle();
    scene.entity(sort).insert(Pooled);
    scene.settle();
    scene.entity(sort).remove::<Pooled>();
    scene.settle();
    assert_eq!(scene.read(&indices), [1, 2, 0]);
}

#[test]
fn a_shader_that_a_scene_could_not_keep_is_an_error() {
    let mut scene = Scene::new();
    let buffer = scene.buffer(&[puff(2.0, RED)]);
    let sort = BufferSort::new(SortSpec::keys::<u32>(3), buffer.clone());
    let entities = [
        scene.spawn(BufferSort { shader: Some(default()), ..sort }),
        scene.spawn(source(buffer).sort_by(ParticleKey::Function(default()), Order::Ascending)),
    ];
    scene.settle();
    for entity in entities {
        assert!(
            scene.error(entity).unwrap().to_string().contains("a shader is the default handle")
        );
    }
}
