//! The pipeline and bindings that draw a view's particles.

use bevy::{
    mesh::{MeshVertexBufferLayoutRef, MeshVertexBufferLayouts, PrimitiveTopology},
    pbr::{MeshPipeline, MeshPipelineKey, ViewKeyCache},
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_asset::{ExtractedAssets, RenderAssets},
        render_resource::{
            BindGroup, BindGroupEntries, BindGroupLayoutDescriptor, BindGroupLayoutEntries,
            CachedRenderPipelineId, PipelineCache, RenderPipeline, RenderPipelineDescriptor,
            SamplerBindingType, ShaderStages, SpecializedMeshPipeline, TextureSampleType,
            binding_types::{sampler, storage_buffer_read_only_sized, texture_2d_array},
        },
        renderer::RenderDevice,
        texture::GpuImage,
        view::ExtractedView,
    },
};

use super::{ViewDraws, textures::TextureArray};
use crate::plugin::{engine::Engine, particles::Particles, views::SortViews};

#[derive(Resource)]
pub(super) struct BillboardPipelines {
    shader: Handle<Shader>,
    layout: BindGroupLayoutDescriptor,
    /// Any mesh's, to ask Bevy for a mesh pipeline with.
    mesh_layout: MeshVertexBufferLayoutRef,
    by_view_key: HashMap<MeshPipelineKey, CachedRenderPipelineId>,
    textures: TextureArray,
}

pub(super) struct ViewBillboards {
    pub pipeline: RenderPipeline,
    pub bind_group: BindGroup,
    bound: ([wgpu::Buffer; 3], wgpu::TextureView),
}

pub(super) fn start(world: &mut World, shader: Handle<Shader>) {
    let buffer = storage_buffer_read_only_sized(false, None).visibility(ShaderStages::VERTEX);
    let texture = texture_2d_array(TextureSampleType::Float { filterable: true });
    let entries = (buffer, buffer, buffer, texture, sampler(SamplerBindingType::Filtering));
    let mesh = Mesh::new(PrimitiveTopology::TriangleList, default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, vec![Vec3::ZERO]);
    world.insert_resource(BillboardPipelines {
        shader,
        layout: BindGroupLayoutDescriptor::new(
            "billboards",
            &BindGroupLayoutEntries::sequential(ShaderStages::FRAGMENT, entries),
        ),
        mesh_layout: mesh.get_mesh_vertex_buffer_layout(&mut MeshVertexBufferLayouts::default()),
        by_view_key: default(),
        textures: default(),
    });
}

impl BillboardPipelines {
    /// Starts from Bevy's pipeline for a blended mesh, which suits the view's format, MSAA and tonemapping.
    fn descriptor(
        &self,
        view_key: MeshPipelineKey,
        meshes: &MeshPipeline,
    ) -> RenderPipelineDescriptor {
        let triangles = MeshPipelineKey::from_primitive_topology_and_strip_index(
            PrimitiveTopology::TriangleList,
            None,
        );
        let key = view_key | triangles | MeshPipelineKey::BLEND_PREMULTIPLIED_ALPHA;
        let mut descriptor =
            meshes.specialize(key, &self.mesh_layout).expect("a mesh with positions");
        descriptor.label = Some("billboards".into());
        descriptor.layout = vec![descriptor.layout[0].clone(), self.layout.clone()];
        descriptor.primitive.cull_mode = None;
        descriptor.vertex.buffers.clear();
        descriptor.vertex.shader = self.shader.clone();
        descriptor.fragment.as_mut().expect("a fragment stage").shader = self.shader.clone();
        descriptor
    }
}

pub(super) fn prepare(
    mut draws: ResMut<ViewDraws>,
    billboards: ResMut<BillboardPipelines>,
    mut engine: If<ResMut<Engine>>,
    particles: Res<Particles>,
    (views, sort_views, view_keys): (Query<&ExtractedView>, Res<SortViews>, Res<ViewKeyCache>),
    (images, new_images): (Res<RenderAssets<GpuImage>>, Res<ExtractedAssets<GpuImage>>),
    mesh_pipeline: Res<MeshPipeline>,
    pipelines: Res<PipelineCache>,
    device: Res<RenderDevice>,
) {
    let billboards = billboards.into_inner();
    billboards.textures.update(&mut engine, &particles.textures, &images, &new_images.modified);

    let mut prepare = |entity: Entity, previous: Option<ViewBillboards>| {
        let view = sort_views.get(&entity)?;
        particles.emitters.iter().find(|emitter| {
            emitter.billboards.is_some() && emitter.layers.intersects(&view.layers)
        })?;
        let view_key = *view_keys.get(&views.get(entity).ok()?.retained_view_entity)?;
        if !billboards.by_view_key.contains_key(&view_key) {
            let queued =
                pipelines.queue_render_pipeline(billboards.descriptor(view_key, &mesh_pipeline));
            billboards.by_view_key.insert(view_key, queued);
        }
        let pipeline = pipelines.get_render_pipeline(billboards.by_view_key[&view_key])?.clone();

        let (textures, sampler) = billboards.textures.binding()?;
        let buffers = [&view.particles.get()?.ids, &particles.spheres, &particles.looks]
            .map(|array| array.buffer().clone());
        let bound = (buffers, textures.clone());
        let bind_group = previous
            .filter(|previous| previous.bound == bound)
            .map(|previous| previous.bind_group)
            .unwrap_or_else(|| {
                let [ids, spheres, looks] = bound.0.each_ref().map(wgpu::Buffer::as_entire_binding);
                let entries = BindGroupEntries::sequential((
                    ids,
                    spheres,
                    looks,
                    textures,
                    wgpu::BindingResource::Sampler(sampler),
                ));
                device.create_bind_group(
                    "billboards",
                    &pipelines.get_bind_group_layout(&billboards.layout),
                    &entries,
                )
            });
        Some(ViewBillboards { pipeline, bind_group, bound })
    };
    for (&entity, draw) in draws.iter_mut() {
        draw.billboards = prepare(entity, draw.billboards.take());
    }
}
