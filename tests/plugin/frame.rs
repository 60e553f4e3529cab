//! What one frame left on the GPU: each camera's pixels and orders.

use std::{ops::Range, sync::mpsc::Sender};

use bevy::{
    camera::NormalizedRenderTarget,
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderSystems,
        camera::ExtractedCamera,
        render_asset::RenderAssets,
        render_resource::{PipelineCache, PipelineDescriptor},
        sync_world::MainEntity,
        texture::GpuImage,
    },
};
use bevy_gpu_sort::{NoOrder, ParticleSource, SortError, SortedIds, SortedIndices};

use crate::{gpu::Gpu, headless};

pub const SIDE: u32 = 64;
/// A mixed lane multiplies by alpha in its shader, which a GPU's blending rounds differently.
pub const ROUNDING: u8 = 3;

pub struct Frame {
    pub views: EntityHashMap<View>,
    pub particle_ids: EntityHashMap<Range<u32>>,
    pub errors: EntityHashMap<SortError>,
    pub is_compiling: bool,
}

pub struct View {
    pub pixels: Vec<[u8; 4]>,
    pub entities: Result<Vec<u32>, NoOrder>,
    pub particles: Result<Vec<u32>, NoOrder>,
}

/// Set in the main world to have the frame sent back.
#[derive(Resource, Default)]
pub struct Capture(pub bool);

/// The emitters and buffer sorts, if this frame is to be captured.
#[derive(Resource, Default)]
struct Wanted(Option<Vec<Entity>>);

pub fn install(app: &mut App, frames: Sender<Frame>) {
    let extract = |mut wanted: ResMut<Wanted>,
                   capture: Extract<Res<Capture>>,
                   sources: Extract<
        Query<Entity, Or<(With<ParticleSource>, With<bevy_gpu_sort::BufferSort>)>>,
    >| {
        wanted.0 = capture.0.then(|| sources.iter().collect());
    };
    let send = move |world: &mut World| {
        if let Some(sources) = world.resource_mut::<Wanted>().0.take() {
            frames.send(capture(world, &sources)).unwrap();
        }
    };
    app.init_resource::<Capture>()
        .sub_app_mut(RenderApp)
        .init_resource::<Wanted>()
        .add_systems(ExtractSchedule, extract)
        .add_systems(Render, send.in_set(RenderSystems::Cleanup));
}

fn capture(world: &mut World, sources: &[Entity]) -> Frame {
    let gpu = headless::gpu(world);
    let mut cameras = world.query::<(Entity, &MainEntity, &ExtractedCamera)>();
    let no_plugin = SortedIndices::default();
    let sorted = world.get_resource().unwrap_or(&no_plugin);
    let ids = |order: &SortedIds| {
        let [6, count, 0, 0, 0] = gpu.download::<u32>(&order.draw_args)[..] else {
            panic!("wrong draw arguments")
        };
        gpu.download(&order.ids)[..count as usize].to_vec()
    };
    let view = |(entity, main, camera): (Entity, &MainEntity, &ExtractedCamera)| {
        let Some(NormalizedRenderTarget::Image(target)) = &camera.target else { unreachable!() };
        let image = world.resource::<RenderAssets<GpuImage>>().get(&target.handle);
        let pixels = image.map_or(Vec::new(), |image| pixels(&gpu, &image.texture));
        (
            main.id(),
            View {
                pixels,
                entities: sorted.entities(entity).map(ids),
                particles: sorted.particles(entity).map(ids),
            },
        )
    };
    Frame {
        views: cameras.iter(world).map(view).collect(),
        particle_ids: sources
            .iter()
            .filter_map(|&source| Some((source, sorted.particle_ids(source)?)))
            .collect(),
        errors: sources
            .iter()
            .filter_map(|&source| Some((source, sorted.error(source)?.clone())))
            .collect(),
        is_compiling: is_compiling(
            world.resource(),
            gpu.device.limits().max_compute_invocations_per_workgroup > 0,
        ),
    }
}

/// Without compute shaders, Bevy has a compute pipeline that waits for ever.
fn is_compiling(cache: &PipelineCache, can_compute: bool) -> bool {
    let mut waiting = cache.waiting_pipelines().filter_map(|id| cache.pipelines().nth(id));
    waiting.any(|it| {
        can_compute || matches!(it.descriptor, PipelineDescriptor::RenderPipelineDescriptor(_))
    })
}

fn pixels(gpu: &Gpu, texture: &wgpu::Texture) -> Vec<[u8; 4]> {
    let buffer = gpu.upload(&vec![0u32; texture.width().pow(2) as usize]);
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * texture.width()), ..default() };
    let target = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
    gpu.run(|encoder| {
        encoder.copy_texture_to_buffer(texture.as_image_copy(), target, texture.size())
    });
    gpu.download(&buffer)
}

impl Frame {
    /// Each particle that `camera` sees, as its emitter and its index there.
    pub fn particles(&self, camera: Entity) -> Vec<(Entity, u32)> {
        let owner = |id: &u32| {
            let (&source, ids) =
                self.particle_ids.iter().find(|(_, ids)| ids.contains(id)).unwrap();
            (source, id - ids.start)
        };
        self.views[&camera].particles.as_ref().unwrap().iter().map(owner).collect()
    }
}

/// The blend equation, for layers over black from back to front.
pub fn blend(layers: impl IntoIterator<Item = LinearRgba>) -> LinearRgba {
    layers
        .into_iter()
        .fold(LinearRgba::BLACK, |behind, layer| layer * layer.alpha + behind * (1.0 - layer.alpha))
}

impl View {
    fn side(&self) -> u32 {
        self.pixels.len().isqrt() as u32
    }

    pub fn has_color(&self, x: u32, y: u32, expected: LinearRgba) -> bool {
        let (actual, expected) =
            (self.pixels[(y * self.side() + x) as usize], Srgba::from(expected).to_u8_array());
        (0..3).all(|channel| actual[channel].abs_diff(expected[channel]) <= 2)
    }

    #[track_caller]
    pub fn assert_color(&self, x: u32, y: u32, expected: LinearRgba) {
        let actual = self.pixels[(y * self.side() + x) as usize];
        assert!(
            self.has_color(x, y, expected),
            "{actual:?} is not {:?}",
            Srgba::from(expected).to_u8_array()
        );
    }

    /// Checks the middle pixel against these layers, given from back to front.
    #[track_caller]
    pub fn assert_layers(&self, layers: impl IntoIterator<Item = LinearRgba>) {
        self.assert_color(self.side() / 2, self.side() / 2, blend(layers));
    }

    /// How many pixels differ by more than `tolerance` in some channel.
    pub fn differences(&self, other: &View, tolerance: u8) -> usize {
        let differs = |(a, b): &(&[u8; 4], &[u8; 4])| {
            (0..3).any(|channel| a[channel].abs_diff(b[channel]) > tolerance)
        };
        self.pixels.iter().zip(&other.pixels).filter(differs).count()
    }

    #[track_caller]
    pub fn assert_like(&self, other: &View, tolerance: u8) {
        let counts = || {
            [0, 1, 2, 3, 4, 8, 16].map(|tolerance| (tolerance, self.differences(other, tolerance)))
        };
        assert_eq!(
            self.differences(other, tolerance),
            0,
            "by tolerance, so many pixels differ: {:?}",
            counts()
        );
    }

    pub fn lit_pixels(&self) -> usize {
        self.pixels.iter().filter(|pixel| pixel[..3] != [0; 3]).count()
    }
}
