//! What 2D cameras draw particles with.

use bevy::{
    ecs::system::SystemParam,
    mesh::{MeshVertexBufferLayoutRef, MeshVertexBufferLayouts, PrimitiveTopology},
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_resource::{
            BindGroupLayoutDescriptor, CachedRenderPipelineId, PipelineCache,
            RenderPipelineDescriptor, SpecializedMeshPipeline,
        },
        view::ExtractedView,
    },
    sprite_render::{Mesh2dPipeline, Mesh2dPipelineKey, ViewKeyCache},
};
use wgpu::TextureFormat;

use crate::{
    SortError,
    plugin::{
        lanes::bindings::{atlas_entries, buffer_entries, status},
        mesh_buffers::MeshBuffers,
        paint::first_place_layout,
        sources::{
            cameras::View,
            particles::{DrawKind, look::Shape},
        },
        status::{Status, Unready},
    },
};

/// Particles whose brushes are equal share a draw.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Brush {
    pub pipeline: CachedRenderPipelineId,
    /// `None` for quads.
    pub mesh: Option<AssetId<Mesh>>,
}

/// That of a blended 2D mesh, and its layout unless it is a quad.
type Key = (Mesh2dPipelineKey, Option<MeshVertexBufferLayoutRef>);

#[derive(Resource)]
pub(super) struct Pipelines {
    shader: Handle<Shader>,
    /// Without layers and with, so that a camera can gain an axis at once.
    by_key: HashMap<Key, Status<[CachedRenderPipelineId; 2]>>,
}

impl Pipelines {
    pub fn new(shader: Handle<Shader>) -> Self {
        Self { shader, by_key: default() }
    }
}

pub(super) fn no_bindings() -> BindGroupLayoutDescriptor {
    BindGroupLayoutDescriptor::new("gpu_sort nothing", &[])
}

#[derive(SystemParam)]
pub(super) struct Brushes<'w> {
    pub meshes: MeshBuffers<'w>,
    pipelines: ResMut<'w, Pipelines>,
    bevy: Res<'w, Mesh2dPipeline>,
    view_keys: Res<'w, ViewKeyCache>,
    cache: Res<'w, PipelineCache>,
}

impl Brushes<'_> {
    pub fn get(&mut self, view: &View, camera: &ExtractedView, kind: &DrawKind) -> Status<Brush> {
        let mesh = if let Shape::Meshes(mesh) = &kind.shape { Some(mesh.id()) } else { None };
        let key = self.key(camera, mesh).ok_or(Unready::Loading)?;
        let Pipelines { shader, by_key } = &mut *self.pipelines;
        let both = by_key.entry(key).or_insert_with_key(|key| {
            let plain = descriptor(key, &self.bevy, shader)?;
            let mut layered = plain.clone();
            layered.vertex.shader_defs.push("LAYERS".into());
            Ok([plain, layered].map(|it| self.cache.queue_render_pipeline(it)))
        });
        let pipeline = both.clone()?[usize::from(view.has_layers())];
        status(pipeline, &self.cache).map(|()| Brush { pipeline, mesh })
    }

    fn key(&self, camera: &ExtractedView, mesh: Option<AssetId<Mesh>>) -> Option<Key> {
        let view = *self.view_keys.get(&camera.retained_view_entity.main_entity)?;
        let (topology, indices, layout) = match mesh {
            Some(mesh) => {
                let mesh = self.meshes.get(mesh)?;
                (mesh.primitive_topology(), mesh.index_format(), Some(mesh.layout.clone()))
            }
            None => (PrimitiveTopology::TriangleList, None, None),
        };
        let shape = Mesh2dPipelineKey::from_primitive_topology_and_strip_index(topology, indices);
        Some((view | shape | Mesh2dPipelineKey::BLEND_ALPHA, layout))
    }
}

/// Bevy's, but with other stages.
fn descriptor(
    (key, mesh): &Key,
    bevy: &Mesh2dPipeline,
    shader: &Handle<Shader>,
) -> Result<RenderPipelineDescriptor, SortError> {
    let unfit = |cause: &dyn std::fmt::Display| {
        SortError::BadSetup(format!("this mesh cannot be drawn: {cause}"))
    };
    let layout = mesh.clone().unwrap_or_else(|| {
        Mesh::from(Rectangle::default())
            .get_mesh_vertex_buffer_layout(&mut MeshVertexBufferLayouts::default())
    });
    if !layout.0.contains(Mesh::ATTRIBUTE_POSITION) {
        return Err(unfit(&"it has no positions"));
    }
    let mut descriptor = bevy.specialize(*key, &layout).map_err(|error| unfit(&error))?;
    let [buffers @ .., _, _] = buffer_entries();
    let lane =
        BindGroupLayoutDescriptor::new("gpu_sort lane", &[&buffers[..], &atlas_entries()].concat());
    descriptor.label = Some("gpu_sort 2D lane".into());
    descriptor.layout = vec![bevy.view_layout.clone(), no_bindings(), lane];

    let (vertex, fragment) =
        (&mut descriptor.vertex, descriptor.fragment.as_mut().expect("a fragment stage"));
    (vertex.shader, fragment.shader) = (shader.clone(), shader.clone());
    if mesh.is_some() {
        vertex.buffers.push(first_place_layout());
        vertex.shader_defs.push("PARTICLE_MESH".into());
        fragment.shader_defs.push("PARTICLE_MESH".into());
    } else {
        vertex.buffers.clear();
    }
    let target = fragment.targets[0].as_mut().expect("a target");
    target.blend = Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING);
    let is_float = matches!(
        target.format,
        TextureFormat::Rgba16Float | TextureFormat::Rg11b10Ufloat | TextureFormat::Rgba32Float
    );
    fragment.shader_defs.extend((!is_float).then(|| "CLAMPS".into()));
    Ok(descriptor)
}
