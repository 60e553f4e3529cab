//! Frames that the plugin draws, without threads and with shaders that compile between frames.

use std::{num::NonZero, sync::Arc};

use bevy::{
    camera::RenderTarget,
    diagnostic::{DiagnosticPath, DiagnosticsStore, FrameCount},
    prelude::*,
    render::{
        renderer::{RenderAdapter, RenderAdapterInfo, RenderInstance, RenderQueue, WgpuWrapper},
        settings::RenderCreation,
        storage::ShaderBuffer,
        view::screenshot::{Screenshot, ScreenshotCaptured},
    },
};
use bevy_gpu_sort::{GpuSortDiagnostics, Order, prelude::*};

use crate::{async_test, browser, headless};

const RED: LinearRgba = LinearRgba::new(1.0, 0.0, 0.0, 0.5);
const GREEN: LinearRgba = LinearRgba::new(0.0, 1.0, 0.0, 0.5);
const BLUE: LinearRgba = LinearRgba::new(0.0, 0.0, 1.0, 0.5);

#[derive(Resource, Default)]
struct MiddlePixel(Option<Color>);

struct Page {
    app: App,
    camera: Entity,
}

impl Page {
    async fn new(backends: wgpu::Backends) -> Self {
        let (instance, adapter, gpu) = browser::connect(backends).await;
        let renderer = RenderCreation::manual(
            gpu.device.into(),
            RenderQueue(Arc::new(WgpuWrapper::new(gpu.queue))),
            RenderAdapterInfo(WgpuWrapper::new(adapter.get_info())),
            RenderAdapter(Arc::new(WgpuWrapper::new(adapter))),
            RenderInstance(Arc::new(WgpuWrapper::new(instance))),
        );
        let mut app = headless::app_on(renderer, true);
        app.add_plugins(GpuSortPlugin::default()).init_resource::<MiddlePixel>();
        headless::start(&mut app);
        let camera = headless::camera(app.world_mut(), 64, Transform::IDENTITY);
        Self { app, camera }
    }

    fn quad(&mut self, depth: f32, color: LinearRgba) -> Entity {
        let world = self.app.world_mut();
        let mesh = Mesh3d(world.add_asset(Rectangle::new(1.0, 1.0)));
        let glass = StandardMaterial { unlit: true, ..Color::from(color).into() };
        let material = MeshMaterial3d::<StandardMaterial>(world.add_asset(glass));
        world.spawn((mesh, material, Transform::from_xyz(0.0, 0.0, -depth), DepthSorted)).id()
    }

    fn emitter(&mut self, depths: &[f32], color: LinearRgba, key: ParticleKey) -> Entity {
        let world = self.app.world_mut();
        let points: Vec<_> = depths.iter().map(|depth| vec4(0.0, 0.0, -depth, 0.0)).collect();
        let buffer = world.add_asset(ShaderBuffer::new(bytemuck::cast_slice(&points), default()));
        let source = ParticleSource::new::<Vec4>(buffer).sort_by(key, Order::Descending);
        world.spawn((source, Billboards { color: color.into(), ..default() })).id()
    }

    /// One mesh, with a red square at the first depth and a green one at the second.
    fn two_layers(&mut self, depths: [f32; 2]) -> Entity {
        let square = |depth: f32, color: LinearRgba| {
            let square = Mesh::from(Rectangle::new(1.0, 1.0)).translated_by(Vec3::NEG_Z * depth);
            square.with_inserted_attribute(
                Mesh::ATTRIBUTE_COLOR,
                vec![color.to_vec4().with_w(2.0 * color.alpha); 4],
            )
        };
        let mut mesh = square(depths[0], RED);
        mesh.merge(&square(depths[1], GREEN)).unwrap();
        let (entity, mesh) = (
            self.quad(0.0, LinearRgba::WHITE.with_alpha(0.5)),
            self.app.world_mut().add_asset(mesh),
        );
        self.app.world_mut().entity_mut(entity).insert((Mesh3d(mesh), SortTriangles)).id()
    }

    fn count(&self, path: DiagnosticPath) -> u32 {
        let count = self.app.world().resource::<DiagnosticsStore>().get_measurement(&path);
        count.map_or(0, |count| count.value as u32)
    }

    async fn run_until<T>(&mut self, mut outcome: impl FnMut(&mut Self) -> Option<T>) -> T {
        for _ in 0..5_000 {
            self.app.update();
            // Frames would otherwise pile up before a software GPU.
            browser::finish(&headless::gpu(self.app.world())).await;
            if let Some(outcome) = outcome(self) {
                return outcome;
            }
        }
        panic!("it never happened");
    }

    /// Lets everything compile, and checks the middle pixel against these layers from back to front.
    async fn assert_layers(&mut self, layers: &[LinearRgba]) {
        let mut calm_frames = 0;
        self.run_until(|page| {
            let is_calm = page.count(GpuSortDiagnostics::KERNELS_COMPILING) == 0;
            calm_frames = if is_calm { calm_frames + 1 } else { 0 };
            (calm_frames == 30).then_some(())
        })
        .await;
        let target = self.app.world().get::<RenderTarget>(self.camera).unwrap().clone();
        self.app.world_mut().spawn(Screenshot(target)).observe(
            |captured: On<ScreenshotCaptured>, mut middle: ResMut<MiddlePixel>| {
                middle.0 = captured.image.get_color_at(32, 32).ok();
            },
        );
        let taken = |page: &mut Self| page.app.world_mut().resource_mut::<MiddlePixel>().0.take();
        let actual = self.run_until(taken).await.to_srgba().to_vec3();
        let blended =
            layers.iter().fold(LinearRgba::BLACK, |behind, &layer| (behind + layer) * 0.5);
        let expected = Srgba::from(blended).to_vec3();
        assert!(actual.abs_diff_eq(expected, 0.01), "{actual} is not {expected}");
    }

    /// Swaps the camera for a 2D one, which sees a red sprite behind a green one.
    async fn check_sprites(&mut self) {
        let world = self.app.world_mut();
        world.despawn(self.camera);
        self.camera = headless::camera_2d(world, 64);
        world
            .entity_mut(self.camera)
            .insert(SortCamera { metric: Metric::Axis(Dir3::Y), ..default() });
        for (y, color) in [(-1.0, GREEN), (1.0, RED)] {
            world.spawn((
                Sprite::from_color(color, Vec2::splat(16.0)),
                Transform::from_xyz(0.0, y, 0.0),
                DepthSorted,
            ));
        }
        self.assert_layers(&[RED, GREEN]).await;
    }

    async fn check_meshes_and_gameplay(&mut self) {
        let [red, green, blue] =
            [(2.0, RED), (4.0, GREEN), (3.0, BLUE)].map(|(depth, color)| self.quad(depth, color));
        let origin = self.app.world_mut().spawn(SortOrigin::nearest_first().on_gpu()).id();
        self.assert_layers(&[GREEN, BLUE, RED]).await;
        self.app.world_mut().entity_mut(red).insert(Transform::from_xyz(0.0, 0.0, -6.0));
        self.assert_layers(&[RED, GREEN, BLUE]).await;
        let now = self.app.world().resource::<FrameCount>().0;
        let order = |page: &mut Self| {
            let order = page.app.world().resource::<SortedEntities>().get(origin)?;
            (order.frame() >= now).then(|| Vec::from_iter(order.iter().map(|sorted| sorted.entity)))
        };
        assert_eq!(self.run_until(order).await, [blue, green, red]);
    }
}

#[async_test]
async fn marked_meshes_and_particles_are_drawn_in_order() {
    let mut page = Page::new(wgpu::Backends::BROWSER_WEBGPU).await;
    page.check_meshes_and_gameplay().await;
    assert!(page.count(GpuSortDiagnostics::MESHES_ON_GPU) > 0);
    page.emitter(&[1.0, 5.0], GREEN, ParticleKey::Camera);
    let red = page.emitter(&[3.5], RED, ParticleKey::Camera);
    let layers = [RED, GREEN, GREEN, RED, BLUE, GREEN];
    page.assert_layers(&layers).await;

    // With a material, it shares a mixed lane with the billboards.
    let world = page.app.world_mut();
    let glass = StandardMaterial { unlit: true, ..Color::from(BLUE).into() };
    let material = MeshMaterial3d::<StandardMaterial>(world.add_asset(glass));
    world.entity_mut(red).remove::<Billboards>().insert((ParticleLook::quads(), material));
    page.assert_layers(&[RED, GREEN, GREEN, BLUE, BLUE, GREEN]).await;
    // And this takes turns with that lane.
    let triangles = page.two_layers([0.5, 4.5]);
    page.assert_layers(&[RED, GREEN, GREEN, GREEN, BLUE, BLUE, GREEN, RED]).await;
    page.app.world_mut().despawn(triangles);
    page.app.world_mut().entity_mut(red).remove::<ParticleLook>();
    let layers = [RED, GREEN, GREEN, BLUE, GREEN];

    // The rest of the plugin's kernels. An emitter with its own key goes where its origin is: in front.
    let key = "alias Element = vec4<f32>;
        fn key(e: Element, view: SortView) -> SortKey { return SortKey(e.z, e.z < -2.0); }";
    let key = page.app.world_mut().add_asset(Shader::from_wgsl(key, "key.wgsl"));
    let emitter = page.emitter(&[1.5, 9.0], BLUE, ParticleKey::Function(key));
    let world = page.app.world_mut();
    world.entity_mut(emitter).insert(SpatialGrid::new(CellSize::new(1.0).unwrap()));
    world.entity_mut(page.camera).insert(SortCamera { depth_slices: NonZero::new(8), ..default() });
    page.assert_layers(&[&layers[..], &[BLUE]].concat()).await;
}

#[async_test]
async fn sprites_and_particles_are_drawn_in_order_in_2d() {
    let mut page = Page::new(wgpu::Backends::BROWSER_WEBGPU).await;
    page.check_sprites().await;
    let emitter = page.emitter(&[0.0], BLUE, ParticleKey::Camera);
    page.app.world_mut().entity_mut(emitter).insert(Transform::from_scale(Vec3::splat(16.0)));
    page.assert_layers(&[RED, BLUE, GREEN]).await;

    let shard = page.emitter(&[0.0], RED, ParticleKey::Camera);
    let world = page.app.world_mut();
    let look = ParticleLook::meshes(world.add_asset(Circle::new(8.0)));
    let material = MeshMaterial2d::<ColorMaterial>(world.add_asset(Color::from(RED)));
    world.entity_mut(shard).remove::<Billboards>().insert((
        look,
        material,
        Transform::from_xyz(0.0, -0.5, 0.0),
    ));
    page.assert_layers(&[RED, BLUE, RED, GREEN]).await;
}

/// Every indirect draw here starts at its first element. On DX12, wgpu passes any other start in root
/// constants, which Wine's indirect commands lack.
#[async_test]
#[ignore = "the test above covers it everywhere else"]
async fn under_wine_meshes_and_the_particles_before_them_are_drawn_in_order() {
    let mut page = Page::new(wgpu::Backends::DX12).await;
    page.check_meshes_and_gameplay().await;
    assert!(page.count(GpuSortDiagnostics::MESHES_ON_GPU) > 0);
    page.emitter(&[1.0, 2.0], GREEN, ParticleKey::Camera);
    page.emitter(&[1.5], RED, ParticleKey::Camera);
    page.assert_layers(&[RED, GREEN, BLUE, GREEN, RED, GREEN]).await;
    page.two_layers([0.5, 1.75]);
    page.assert_layers(&[RED, GREEN, BLUE, GREEN, GREEN, RED, GREEN, RED]).await;
}

#[async_test]
#[ignore = "needs Bevy built for WebGL2"]
async fn on_webgl2_meshes_and_gameplay_are_ordered_on_the_cpu() {
    let mut page = Page::new(wgpu::Backends::GL).await;
    page.emitter(&[1.0], RED, ParticleKey::Camera);
    page.check_meshes_and_gameplay().await;
    assert_eq!(page.count(GpuSortDiagnostics::MESHES_WITHOUT_GPU), 3);
    page.two_layers([1.0, 1.5]);
    page.assert_layers(&[RED, GREEN, BLUE, GREEN, RED]).await;
    page.check_sprites().await;
}
