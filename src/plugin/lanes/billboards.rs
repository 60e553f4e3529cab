//! The lane that draws a view's particles.

use bevy::{
    pbr::MeshPipelineKey,
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_asset::{ExtractedAssets, RenderAssets},
        render_resource::{
            BindGroup, BindGroupEntries, BindGroupLayoutDescriptor, BindGroupLayoutEntries,
            CachedPipelineState, CachedRenderPipelineId, PipelineCache, RenderPipeline,
            RenderPipelineDescriptor, SamplerBindingType, ShaderStages, TextureSampleType,
            binding_types::{sampler, storage_buffer_read_only_sized, texture_2d_array},
        },
        renderer::RenderDevice,
        texture::GpuImage,
    },
};

use super::{
    lane::{Lane, Lanes, Shape, Source},
    textures::TextureArray,
};
use crate::plugin::{
    adapter::{Geometry, Paint, ViewPipelines},
    diagnostics::Counts,
    engine::Engine,
    orders::ViewOrders,
    sources::{
        cameras::View,
        particles::{Emitter, Particles},
    },
};

const QUAD: Geometry = Geometry::without_indices(6, 0);

/// What all views share.
#[derive(Resource)]
pub(crate) struct BillboardResources {
    shader: Handle<Shader>,
    layout: BindGroupLayoutDescriptor,
    pipelines: HashMap<MeshPipelineKey, CachedRenderPipelineId>,
    pub textures: TextureArray,
}

#[derive(Component, Default)]
pub(crate) struct BillboardLane {
    pub lanes: Lanes,
    bind_group: Option<(([wgpu::Buffer; 5], wgpu::TextureView), BindGroup)>,
}

impl BillboardResources {
    pub fn new(shader: Handle<Shader>) -> Self {
        let buffer = storage_buffer_read_only_sized(false, None).visibility(ShaderStages::VERTEX);
        let texture = texture_2d_array(TextureSampleType::Float { filterable: true });
        let entries = (
            buffer,
            buffer,
            buffer,
            buffer,
            buffer,
            texture,
            sampler(SamplerBindingType::Filtering),
        );
        let entries = BindGroupLayoutEntries::sequential(ShaderStages::FRAGMENT, entries);
        let layout = BindGroupLayoutDescriptor::new("billboards", &entries);
        Self { shader, layout, pipelines: default(), textures: default() }
    }

    /// `None` while it compiles.
    fn pipeline(
        &mut self,
        camera: Entity,
        views: &ViewPipelines,
        cache: &PipelineCache,
        counts: &mut Counts,
    ) -> Option<RenderPipeline> {
        let key = views.key(camera)?;
        let id = *self.pipelines.entry(key).or_insert_with(|| {
            let descriptor = views.descriptor(key, &self.shader, &self.layout);
            cache.queue_render_pipeline(RenderPipelineDescriptor {
                label: Some("billboards".into()),
                ..descriptor
            })
        });
        let state = cache.get_render_pipeline_state(id);
        counts.is_compiling |=
            matches!(state, CachedPipelineState::Queued | CachedPipelineState::Creating(_));
        cache.get_render_pipeline(id).cloned()
    }
}

pub(crate) fn prepare(
    mut engine: If<ResMut<Engine>>,
    mut shared: ResMut<BillboardResources>,
    mut counts: ResMut<Counts>,
    mut views: Query<(&View, &ViewOrders, &mut BillboardLane)>,
    (particles, emitters): (Res<Particles>, Query<&Emitter>),
    (images, new_images): (Res<RenderAssets<GpuImage>>, Res<ExtractedAssets<GpuImage>>),
    (view_pipelines, cache, device): (ViewPipelines, Res<PipelineCache>, Res<RenderDevice>),
) {
    shared.textures.prepare(&engine, &particles.textures, &images, &new_images.modified);
    for (view, orders, mut billboards) in &mut views {
        let previous = billboards.bind_group.take();
        let prepare = || {
            // Hidden emitters count here, so that all is compiled when one is shown.
            emitters.iter().find(|emitter| emitter.billboards.is_some())?;
            let pipeline = shared.pipeline(view.camera, &view_pipelines, &cache, &mut counts);
            Source::<()>::Whole.require(&mut engine).ok()?;
            let mut admitted = emitters.iter_many(particles.emitters.iter().map(|it| it.follower));
            admitted.find(|it| it.billboards.is_some() && it.layers.intersects(&view.layers))?;

            let (textures, sampler) = shared.textures.binding()?;
            let ids = &orders.particles.order.ready()?.ids;
            let [ids, owners, spheres, looks] =
                [ids, &particles.owners, &particles.spheres, &particles.looks]
                    .map(|array| array.buffer());
            let buffers = [ids, owners, particles.transforms.binding().buffer, spheres, looks];
            let bound = (buffers.map(Clone::clone), textures.clone());
            let bind_group = previous.filter(|(with, _)| *with == bound).unwrap_or_else(|| {
                let [ids, owners, transforms, spheres, looks] =
                    buffers.map(wgpu::Buffer::as_entire_binding);
                let sampler = wgpu::BindingResource::Sampler(sampler);
                let entries = BindGroupEntries::sequential((
                    ids, owners, transforms, spheres, looks, textures, sampler,
                ));
                (
                    bound,
                    device.create_bind_group(
                        "billboards",
                        &cache.get_bind_group_layout(&shared.layout),
                        &entries,
                    ),
                )
            });
            Some((pipeline?, bind_group))
        };
        let Some((pipeline, bind_group)) = prepare() else {
            *billboards = default();
            continue;
        };
        let paint = Paint {
            pipeline,
            elements: bind_group.1.clone(),
            material: None,
            vertices: None,
            indices: None,
        };
        billboards.lanes.all =
            vec![Lane { geometry: QUAD, shape: Shape::Vertices, paint: Some(paint) }];
        billboards.bind_group = Some(bind_group);
    }
}
