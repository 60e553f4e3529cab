//! A device that is lost, one that cannot compute, and work that is abandoned.

use bevy::{
    camera::visibility::NoCpuCulling,
    light::cluster::GlobalClusterSettings,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        error_handler::{ErrorType, RenderErrorHandler, RenderErrorPolicy},
        renderer::RenderDevice,
        settings::{WgpuSettings, WgpuSettingsPriority},
    },
};
use bevy_gpu_sort::{BufferSort, BuffersSorted, GpuSortDiagnostics, NoOrder, SortSpec, prelude::*};

use crate::{
    gameplay::await_order,
    headless,
    scene::{self, BLUE, GREEN, RED, Scene, WHITE, at, glass, logged, other_glass, puff},
    triangles::{self, Look},
};

/// Destroys the device at the end of the next frame, which is when a driver would report its loss.
#[derive(Resource, Clone, Default)]
struct Doom(std::sync::Arc<std::sync::atomic::AtomicBool>);

fn recovering_scene(as_shipped: bool) -> Scene {
    let mut scene = Scene::with(as_shipped, default(), |app| {
        let doom = Doom::default();
        let destroy = |doom: Res<Doom>, device: Res<RenderDevice>| {
            if doom.0.swap(false, std::sync::atomic::Ordering::Relaxed) {
                device.wgpu_device().destroy();
                _ = device.poll(wgpu::PollType::wait_indefinitely());
            }
        };
        app.insert_resource(RenderErrorHandler(|error, _, _| {
            assert_eq!(error.ty, ErrorType::DeviceLost, "{}", error.description);
            RenderErrorPolicy::Recover(scene::settings().into())
        }))
        .insert_resource(doom.clone())
        .sub_app_mut(RenderApp)
        .insert_resource(doom)
        .add_systems(Render, destroy.after(RenderSystems::Cleanup));
    });
    // Bevy's own readback for clustering panics if the device goes while it is in flight.
    scene.world_mut().resource_mut::<GlobalClusterSettings>().gpu_clustering = None;
    scene
}

/// Runs frames until Bevy has another device. `meanwhile` changes the world while it has none.
fn lose_device(scene: &mut Scene, meanwhile: impl FnOnce(&mut Scene)) {
    let lost = scene.world().resource_ref::<RenderDevice>().last_changed();
    scene.world().resource::<Doom>().0.store(true, std::sync::atomic::Ordering::Relaxed);
    scene.update();
    meanwhile(scene);
    (0..5).for_each(|_| scene.update());
    assert_ne!(scene.world().resource_ref::<RenderDevice>().last_changed(), lost);
}

#[test]
fn drawing_and_readback_resume_after_the_device_is_lost() {
    for as_shipped in [false, true] {
        let mut scene = recovering_scene(as_shipped);
        let [red, green, blue] = [(2.0, RED), (3.0, GREEN), (5.0, BLUE)]
            .map(|(depth, color)| scene.marked(depth, glass(color)));
        scene.entity(blue).insert(NoCpuCulling);
        let origin = scene.spawn(SortOrigin::nearest_first().on_gpu());
        scene.settle().assert_layers([BLUE, GREEN, RED]);

        lose_device(&mut scene, |scene| {
            scene.entity(red).insert(at(6.0));
            scene.entity(green).despawn();
        });
        let view = scene.settle();
        view.assert_layers([RED, BLUE]);
        assert_eq!(view.entities, Ok(scene.ids(&[red, blue])));
        assert_eq!(await_order(&mut scene, origin), [(blue, 5.0), (red, 6.0)]);
        if scene.has_feature(wgpu::Features::INDIRECT_FIRST_INSTANCE) {
            assert!(scene.count(GpuSortDiagnostics::MESHES_ON_GPU) > 0);
        }

        scene.emitter(&[puff(1.0, WHITE), puff(5.5, GREEN)]);
        triangles::layered(&mut scene, Look::Standard, &[(2.0, RED), (7.0, WHITE)]);
        scene.settle();
        lose_device(&mut scene, |_| ());
        scene.settle().assert_layers([WHITE, RED, GREEN, BLUE, RED, WHITE]);
    }
}

#[test]
fn buffers_and_grids_come_back_after_the_device_is_lost() {
    let mut scene = recovering_scene(false);
    let keys = scene.buffer(&[3u32, 1, 2]);
    scene.spawn(BufferSort::new(SortSpec::keys::<u32>(3), keys.clone()).once());
    let grid = scene.spawn((SpatialGrid::new(CellSize::new(1.0).unwrap()), DepthSorted));
    let (sender, announced) = std::sync::mpsc::channel();
    scene.add_observer(move |_: On<BuffersSorted>| sender.send(()).unwrap());
    scene.settle();

    lose_device(&mut scene, |_| ());
    scene.settle();
    assert_eq!(scene.read(&keys), [1, 2, 3]);
    assert_eq!(announced.try_iter().count(), 2);
    assert!(scene.sub_app(RenderApp).world().resource::<SpatialGrids>().get(grid).is_some());
}

#[test]
#[ignore = "scripts/test.sh runs it alone, since Bevy remembers the first device's limits"]
fn without_compute_shaders_meshes_triangles_and_gameplay_are_ordered_on_the_cpu() {
    let webgl2 = WgpuSettings {
        priority: WgpuSettingsPriority::WebGL2,
        limits: wgpu::Limits::downlevel_webgl2_defaults(),
        ..default()
    };
    let mut scene = Scene::with_extended_material(webgl2.clone());
    let limits = headless::gpu(scene.world()).device.limits();
    assert_eq!(limits.max_compute_invocations_per_workgroup, 0);
    triangles::check_one_mesh(&mut scene, &[Look::Standard, Look::Other]);
    triangles::check_ties(&mut scene, Look::Standard);
    triangles::check_poses(&mut scene, Look::Standard);

    let [red, green] = [(2.0, glass(RED)), (3.0, other_glass(GREEN))]
        .map(|(depth, look)| scene.marked(depth, look));
    scene.pane(4.0, glass(BLUE));
    scene.emitter(&[puff(1.0, WHITE)]);
    let origin = scene.spawn(SortOrigin::nearest_first().on_gpu());
    (0..3).for_each(|_| scene.update());
    scene.view().assert_layers([BLUE, GREEN, RED]);

    scene.entity(red).insert(at(5.0));
    let view = scene.view();
    view.assert_layers([RED, BLUE, GREEN]);
    assert_eq!([view.entities, view.particles], [const { Err(NoOrder::NotReady) }; 2]);
    assert_eq!(await_order(&mut scene, origin), [(green, 3.0), (red, 5.0)]);
    assert_eq!(scene.count(GpuSortDiagnostics::MESHES_WITHOUT_GPU), 2);
    assert_eq!([logged(&["No GPU sorting: "]), logged(&["No GPU sorting: ", "Particles"])], [1, 1]);
    crate::control::check_without_particles(webgl2);
}

#[test]
fn a_kernel_that_nothing_needs_any_more_stops_counting_as_compiling() {
    let mut scene = Scene::with(true, default(), |_| ());
    let (camera, keys) = (scene.camera, scene.buffer(&[0u32; 4_096]));
    // Frames without a camera are so short that the kernel outlasts the plugin's last ones.
    scene.entity(camera).despawn();
    scene.settle_frame();
    let sort = scene.spawn(BufferSort::new(SortSpec::keys::<u32>(4_096), keys));
    scene.update();
    scene.entity(sort).despawn();
    let has_started = |_| {
        scene.update();
        scene.count(GpuSortDiagnostics::KERNELS_COMPILING) == 1
    };
    assert!((0..3).any(has_started));
    scene.settle_frame();
    assert_eq!(scene.count(GpuSortDiagnostics::KERNELS_COMPILING), 0);
}
