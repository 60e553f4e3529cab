//! A headless app with a camera at the origin, and short ways to put things before it.

use std::{
    mem::offset_of,
    sync::{
        Mutex, Once,
        mpsc::{Receiver, channel},
    },
    time::Duration,
};

use bevy::{
    diagnostic::{DiagnosticPath, DiagnosticsStore},
    log::tracing_subscriber,
    pbr::{ExtendedMaterial, MaterialExtension},
    prelude::*,
    render::{
        RenderApp,
        render_asset::RenderAssets,
        render_resource::AsBindGroup,
        settings::{WgpuSettings, WgpuSettingsPriority},
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
};
use bevy_gpu_sort::{GpuSortDiagnostics, NoOrder, SortError, SortId, prelude::*};
use bytemuck::{Pod, Zeroable};

use crate::{
    frame::{self, Capture, Frame, SIDE, View},
    headless,
};

pub const RED: LinearRgba = LinearRgba::new(1.0, 0.0, 0.0, 0.5);
pub const GREEN: LinearRgba = LinearRgba::new(0.0, 1.0, 0.0, 0.5);
pub const BLUE: LinearRgba = LinearRgba::new(0.0, 0.0, 1.0, 0.5);
pub const WHITE: LinearRgba = LinearRgba::new(1.0, 1.0, 1.0, 0.5);

/// The warnings and errors of all tests.
static LOG: Mutex<String> = Mutex::new(String::new());

/// How many lines of the log have all of these texts.
pub fn logged(texts: &[&str]) -> usize {
    let log = LOG.lock().unwrap();
    log.lines().filter(|line| texts.iter().all(|text| line.contains(text))).count()
}

pub fn start_log() {
    static STARTED: Once = Once::new();
    let log = tracing_subscriber::fmt().with_ansi(false).with_max_level(bevy::log::Level::WARN);
    STARTED.call_once(|| log.with_writer(|| LogWriter).init());
}

struct LogWriter;

impl std::io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        eprint!("{text}");
        LOG.lock().unwrap().push_str(&text);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Not the simplest layout: the position is neither first nor aligned to 16 bytes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Puff {
    pub age: f32,
    pub position: Vec3,
    pub color: [f32; 4],
    pub size: f32,
    pub rotation: f32,
}

/// On the camera's axis.
pub fn puff(depth: f32, color: LinearRgba) -> Puff {
    Puff { position: Vec3::NEG_Z * depth, color: color.to_f32_array(), size: 1.0, ..default() }
}

pub fn source(buffer: Handle<ShaderBuffer>) -> ParticleSource {
    ParticleSource::new::<Puff>(buffer).position(offset_of!(Puff, position))
}

pub fn billboards() -> Billboards {
    Billboards {
        color_field: Some(offset_of!(Puff, color)),
        size_field: Some(offset_of!(Puff, size)),
        rotation_field: Some(offset_of!(Puff, rotation)),
        ..default()
    }
}

/// Like [`billboards`], for a material.
pub fn quads() -> ParticleLook {
    ParticleLook::quads()
        .color(offset_of!(Puff, color))
        .size(offset_of!(Puff, size))
        .rotation(offset_of!(Puff, rotation))
}

/// A square image with one colour for each row of pixels.
pub fn striped(rows: &[[u8; 4]]) -> Image {
    let side = rows.len() as u32;
    let size = wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 };
    let data = rows.iter().flat_map(|color| color.repeat(rows.len())).collect();
    let format = wgpu::TextureFormat::Rgba8UnormSrgb;
    Image::new(size, wgpu::TextureDimension::D2, data, format, default())
}

pub fn at(depth: f32) -> Transform {
    Transform::from_xyz(0.0, 0.0, -depth)
}

pub fn along(axis: Dir3) -> SortCamera {
    SortCamera { metric: Metric::Axis(axis), ..default() }
}

/// It covers the middle of a 2D camera's picture from up to 20 units away.
pub fn tile(color: LinearRgba) -> Sprite {
    Sprite::from_color(color, Vec2::splat(48.0))
}

pub fn glass(color: LinearRgba) -> StandardMaterial {
    StandardMaterial {
        base_color: color.into(),
        alpha_mode: AlphaMode::Blend,
        unlit: true,
        cull_mode: None,
        ..default()
    }
}

/// Looks the same from the front, but has another pipeline and so another draw group.
pub fn other_glass(color: LinearRgba) -> StandardMaterial {
    StandardMaterial { cull_mode: Some(wgpu::Face::Back), ..glass(color) }
}

/// Looks the same unlit, but each of these four has a shader of its own, so that they share no draw.
pub fn unmixable_glass(which: usize, color: LinearRgba) -> StandardMaterial {
    let [clearcoat, diffuse_transmission] = [which % 2, which / 2].map(|has| has as f32 / 2.0);
    StandardMaterial { clearcoat, diffuse_transmission, ..glass(color) }
}

/// Looks like the standard material that it extends, but is another.
pub type Extended = ExtendedMaterial<StandardMaterial, NoExtension>;

#[derive(Asset, AsBindGroup, Clone, Default, Reflect)]
pub struct NoExtension {}

impl MaterialExtension for NoExtension {}

pub fn settings() -> WgpuSettings {
    match std::env::var_os("GPU_SORT_BASELINE") {
        Some(_) => {
            WgpuSettings { priority: WgpuSettingsPriority::WebGPU, limits: default(), ..default() }
        }
        None => default(),
    }
}

/// An app's own way to disable entities.
#[derive(Component, Clone)]
pub struct Pooled;

/// What Bevy registers by itself with its default features.
pub fn register_bevy_types(app: &mut App) {
    use bevy::{camera::primitives::Aabb, gltf, transform::components::TransformTreeChanged};
    app.register_type::<(Transform, GlobalTransform, TransformTreeChanged, Name, ChildOf, Children)>()
        .register_type::<(Visibility, InheritedVisibility, ViewVisibility)>()
        .register_type::<(Mesh3d, MeshMaterial3d<StandardMaterial>, Aabb)>()
        .register_type::<(gltf::GltfSceneName, gltf::GltfMeshName, gltf::GltfMaterialName)>();
}

#[derive(Deref, DerefMut)]
pub struct Scene {
    #[deref]
    pub app: App,
    pub camera: Entity,
    pub quad: Handle<Mesh>,
    frames: Receiver<Frame>,
    as_shipped: bool,
}

impl Scene {
    /// Every frame is complete, including the first.
    pub fn new() -> Self {
        Self::with(false, default(), |_| ())
    }

    /// Its camera is a 2D one.
    pub fn flat() -> Self {
        Self::new().flattened()
    }

    pub fn flattened(mut self) -> Self {
        let camera = self.camera;
        self.entity(camera).despawn();
        self.camera = headless::camera_2d(self.world_mut(), SIDE);
        self
    }

    pub fn with_extended_material(settings: WgpuSettings) -> Self {
        Self::on(settings, false, default(), |app| {
            _ = app.add_plugins(MaterialPlugin::<Extended>::default())
        })
    }

    /// Runs `test` in a [`new`](Self::new) scene, and in one with pipelining and background compilation.
    pub fn both_ways(test: impl Fn(Scene)) {
        test(Self::new());
        test(Self::with(true, default(), |_| ()));
    }

    pub fn with(as_shipped: bool, plugin: GpuSortPlugin, configure: impl FnOnce(&mut App)) -> Self {
        Self::on(settings(), as_shipped, plugin, configure)
    }

    pub fn on(
        settings: WgpuSettings,
        as_shipped: bool,
        plugin: GpuSortPlugin,
        configure: impl FnOnce(&mut App),
    ) -> Self {
        start_log();
        let mut app = headless::app(settings, as_shipped);
        register_bevy_types(&mut app);
        app.register_disabling_component::<Pooled>();
        configure(&mut app);
        app.add_plugins(plugin);
        Self::of(app, as_shipped)
    }

    /// `app` has all its plugins.
    pub fn of(mut app: App, as_shipped: bool) -> Self {
        let (sender, frames) = channel();
        frame::install(&mut app, sender);
        headless::start(&mut app);
        let camera = headless::camera(app.world_mut(), SIDE, Transform::IDENTITY);
        let quad = app.world_mut().add_asset(Rectangle::new(1.0, 1.0));
        Self { app, camera, quad, frames, as_shipped }
    }

    /// Runs exactly one frame.
    pub fn frame(&mut self) -> Frame {
        self.world_mut().resource_mut::<Capture>().0 = true;
        self.update();
        self.world_mut().resource_mut::<Capture>().0 = false;
        self.frames.recv_timeout(Duration::from_secs(300)).expect("a rendered frame")
    }

    /// Runs exactly one frame, and returns what the first camera saw.
    pub fn view(&mut self) -> View {
        self.frame().views.remove(&self.camera).unwrap()
    }

    /// Runs frames until nothing is compiling.
    pub fn settle_frame(&mut self) -> Frame {
        let can_compute =
            headless::gpu(self.world()).device.limits().max_compute_invocations_per_workgroup > 0;
        let mut calm_frames = 0;
        for _ in 0..20_000 {
            let frame = self.frame();
            let is_waiting =
                |view: &View| [&view.entities, &view.particles].contains(&&Err(NoOrder::NotReady));
            let kernels_wait =
                can_compute && frame.views.values().any(is_waiting) || self.kernels_compiling() > 0;
            calm_frames = if frame.is_compiling || kernels_wait { 0 } else { calm_frames + 1 };
            if calm_frames == if self.as_shipped { 5 } else { 3 } {
                return frame;
            }
        }
        panic!("the scene never settled");
    }

    fn kernels_compiling(&self) -> u32 {
        self.count(GpuSortDiagnostics::KERNELS_COMPILING)
    }

    pub fn settle(&mut self) -> View {
        self.settle_frame().views.remove(&self.camera).unwrap()
    }

    pub fn count(&self, path: DiagnosticPath) -> u32 {
        let measurement = self.world().resource::<DiagnosticsStore>().get_measurement(&path);
        measurement.map_or(0, |it| it.value as u32)
    }

    pub fn has_feature(&self, feature: wgpu::Features) -> bool {
        headless::gpu(self.world()).device.features().contains(feature)
    }

    /// Whether different materials can share a draw.
    pub fn is_bindless(&self) -> bool {
        bevy::pbr::material_uses_bindless_resources::<StandardMaterial>(self.world().resource())
    }

    pub fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world_mut().spawn(bundle).id()
    }

    pub fn entity(&mut self, entity: Entity) -> EntityWorldMut<'_> {
        self.world_mut().entity_mut(entity)
    }

    pub fn insert_if(&mut self, condition: bool, entity: Entity, bundle: impl Bundle) {
        if condition {
            self.entity(entity).insert(bundle);
        }
    }

    pub fn set_camera(&mut self, bundle: impl Bundle) {
        let camera = self.camera;
        self.entity(camera).insert(bundle);
    }

    pub fn add_camera(&mut self, transform: Transform) -> Entity {
        headless::camera(self.world_mut(), SIDE, transform)
    }

    pub fn asset<A: Asset>(&mut self, asset: impl Into<A>) -> Handle<A> {
        self.world_mut().add_asset(asset)
    }

    pub fn buffer<T: Pod>(&mut self, data: &[T]) -> Handle<ShaderBuffer> {
        self.asset(ShaderBuffer::new(bytemuck::cast_slice(data), default()))
    }

    pub fn write<T: Pod>(&mut self, buffer: &Handle<ShaderBuffer>, data: &[T]) {
        let replacement = ShaderBuffer::new(bytemuck::cast_slice(data), default());
        self.world_mut()
            .resource_mut::<Assets<ShaderBuffer>>()
            .insert(buffer, replacement)
            .unwrap();
    }

    /// What the GPU has in `buffer`. Not with pipelined rendering.
    pub fn read(&self, buffer: &Handle<ShaderBuffer>) -> Vec<u32> {
        let buffers = self.sub_app(RenderApp).world().resource::<RenderAssets<GpuShaderBuffer>>();
        headless::gpu(self.world()).download(&buffers.get(buffer).unwrap().buffer)
    }

    /// An emitter of billboards.
    pub fn emitter(&mut self, puffs: &[Puff]) -> Entity {
        let source = source(self.buffer(puffs));
        self.spawn((source, billboards()))
    }

    /// An emitter of particles with a material.
    pub fn styled<M: Material>(
        &mut self,
        puffs: &[Puff],
        look: ParticleLook,
        material: M,
    ) -> Entity {
        let (source, material) = (source(self.buffer(puffs)), self.asset::<M>(material));
        self.spawn((source, look, MeshMaterial3d(material)))
    }

    /// An unmarked quad on the camera's axis.
    pub fn pane(&mut self, depth: f32, material: StandardMaterial) -> Entity {
        let (mesh, material) = (self.quad.clone(), self.asset::<StandardMaterial>(material));
        self.spawn((Mesh3d(mesh), MeshMaterial3d(material), at(depth)))
    }

    pub fn marked(&mut self, depth: f32, material: StandardMaterial) -> Entity {
        let quad = self.pane(depth, material);
        self.entity(quad).insert(DepthSorted).id()
    }

    /// How many marked meshes the plugin draws.
    pub fn taken(&self) -> u32 {
        use GpuSortDiagnostics as Counts;
        let on_cpu = [
            Counts::MESHES_IN_MIXED_GROUPS,
            Counts::MESHES_AMONG_PARTICLES,
            Counts::MESHES_WITHOUT_GPU,
        ];
        self.count(Counts::MESHES_ON_GPU) + on_cpu.map(|path| self.count(path)).iter().sum::<u32>()
    }

    /// As the main world knows it.
    pub fn error(&self, entity: Entity) -> Option<SortError> {
        self.world().resource::<SortErrors>().get(entity).cloned()
    }

    pub fn ids(&self, entities: &[Entity]) -> Vec<u32> {
        entities.iter().map(|&entity| self.world().get::<SortId>(entity).unwrap().get()).collect()
    }
}
