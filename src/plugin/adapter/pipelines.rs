//! A material's pipeline without a `Mesh3d`, made as Bevy makes it and then given other stages.

use bevy::{
    asset::UntypedAssetId,
    ecs::system::SystemParam,
    material::key::{ErasedMaterialKey, ErasedMaterialPipelineKey, ErasedMeshPipelineKey},
    mesh::{MeshVertexBufferLayoutRef, MeshVertexBufferLayouts, PrimitiveTopology},
    pbr::{
        MATERIAL_BIND_GROUP_INDEX, MaterialFragmentShader, MaterialPipeline, MaterialVertexShader,
        MeshPipeline, MeshPipelineKey, PreparedMaterial, ViewKeyCache, alpha_mode_pipeline_key,
    },
    prelude::*,
    render::{
        erased_render_asset::ErasedRenderAssets,
        mesh::RenderMesh,
        render_asset::RenderAssets,
        render_resource::{
            BindGroupLayoutDescriptor, CachedRenderPipelineId, PipelineCache,
            RenderPipelineDescriptor, SpecializedMeshPipeline,
        },
        renderer::RenderDevice,
        view::ExtractedView,
    },
    shader::{ShaderDefVal, ShaderRef},
};
use wgpu::{BindGroupLayoutEntry, BindingType};

use super::mixing::{mixed_key, takes_plain_materials};
use crate::{
    SortError,
    plugin::paint::{MESH_GROUP, first_place_layout},
};

/// What a lane's vertices are made from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form<Mesh = AssetId<bevy::mesh::Mesh>> {
    Quad,
    Mesh(Mesh),
    /// The material's own vertex shader makes this many.
    Custom(u32),
    /// Pieces of every sort, with `StandardMaterial`.
    Mixed,
}

/// All that a pipeline depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PipelineKey {
    mesh: MeshPipelineKey,
    /// `None` for billboards.
    material: Option<ErasedMaterialPipelineKey>,
    form: Form<MeshVertexBufferLayoutRef>,
    has_standard_fragment: bool,
}

impl PipelineKey {
    /// Whether blended, premultiplied and additive things all take it.
    fn is_shared(&self) -> bool {
        self.mesh & MeshPipelineKey::BLEND_RESERVED_BITS
            == MeshPipelineKey::BLEND_PREMULTIPLIED_ALPHA
            && (self.has_standard_fragment || self.material.is_none())
    }
}

/// The layout that a lane's pipeline has in the place of the mesh's.
pub(crate) fn lane_layout(descriptor: &RenderPipelineDescriptor) -> &BindGroupLayoutDescriptor {
    &descriptor.layout[MESH_GROUP]
}

/// The plugin's own parts of a pipeline.
pub(crate) struct Stages {
    pub vertex: Handle<Shader>,
    pub mixed: Handle<Shader>,
    pub standard: Handle<Shader>,
    pub billboard: Handle<Shader>,
    /// What takes the place of the mesh's bind group: for all lanes, two for mixed ones, and for billboards.
    pub buffers: Vec<BindGroupLayoutEntry>,
    pub pool: BindGroupLayoutEntry,
    pub plain_materials: BindGroupLayoutEntry,
    pub atlas: Vec<BindGroupLayoutEntry>,
}

#[derive(SystemParam)]
pub(crate) struct MaterialPipelines<'w, 's> {
    cameras: Query<'w, 's, &'static ExtractedView>,
    view_keys: Res<'w, ViewKeyCache>,
    mesh_pipeline: Res<'w, MeshPipeline>,
    materials: Res<'w, ErasedRenderAssets<PreparedMaterial>>,
    meshes: Res<'w, RenderAssets<RenderMesh>>,
    device: Res<'w, RenderDevice>,
    cache: Res<'w, PipelineCache>,
}

impl MaterialPipelines<'_, '_> {
    pub fn view_key(&self, camera: Entity) -> Option<MeshPipelineKey> {
        self.view_keys.get(&self.cameras.get(camera).ok()?.retained_view_entity).copied()
    }

    pub fn has_depth_prepass(&self, camera: Entity) -> bool {
        self.view_key(camera).is_none_or(|key| key.contains(MeshPipelineKey::DEPTH_PREPASS))
    }

    /// Whether one of Bevy's own pipelines has a lightmap, and whether it dithers.
    pub fn lightmap_and_dither(&self, pipeline: CachedRenderPipelineId) -> [bool; 2] {
        let defs = &self.cache.get_render_pipeline_descriptor(pipeline).vertex.shader_defs;
        ["LIGHTMAP", "VISIBILITY_RANGE_DITHER"].map(|def| defs.contains(&def.into()))
    }

    /// For a `StandardMaterial`. `None` unless it is loaded, and blends in a way that can be mixed.
    pub fn mixed_key(&self, camera: Entity, material: UntypedAssetId) -> Option<PipelineKey> {
        let mut key = self.key(camera, Some(material), Form::Mixed, true)?;
        let standard = &mut key.material.as_mut()?.material_key;
        *standard = ErasedMaterialKey::new(mixed_key(standard.to_key()));
        key.is_shared().then_some(key)
    }

    /// `None` while the material or the mesh is loading. With `fades`, a `VisibilityRange` dithers.
    pub fn key(
        &self,
        camera: Entity,
        material: Option<UntypedAssetId>,
        form: Form,
        fades: bool,
    ) -> Option<PipelineKey> {
        let triangles = MeshPipelineKey::from_primitive_topology_and_strip_index(
            PrimitiveTopology::TriangleList,
            None,
        );
        let (form, topology) = match form {
            Form::Quad => (Form::Quad, triangles),
            Form::Mixed => (Form::Mixed, triangles),
            Form::Custom(vertices) => (Form::Custom(vertices), triangles),
            Form::Mesh(mesh) => {
                let mesh = self.meshes.get(mesh)?;
                (
                    Form::Mesh(mesh.layout.clone()),
                    MeshPipelineKey::from_bits_retain(mesh.key_bits.bits()),
                )
            }
        };
        let mut mesh = self.view_key(camera)? | topology;
        // The crate's fragment shaders dither and premultiply as each emitter asks, so that more share a draw.
        let shared = MeshPipelineKey::VISIBILITY_RANGE_DITHER;
        let Some(material) = material else {
            mesh |= shared | MeshPipelineKey::BLEND_PREMULTIPLIED_ALPHA;
            return Some(PipelineKey { mesh, material: None, form, has_standard_fragment: false });
        };
        let properties = &self.materials.get(material)?.properties;
        let ShaderRef::Path(standard) = StandardMaterial::fragment_shader() else { unreachable!() };
        let has_standard_fragment = !matches!(form, Form::Custom(_))
            && properties
                .get_shader(MaterialFragmentShader)
                .is_some_and(|it| it.path() == Some(&standard));
        let alpha_mode = match properties.alpha_mode {
            AlphaMode::Blend if has_standard_fragment => AlphaMode::Premultiplied,
            other => other,
        };
        mesh |= alpha_mode_pipeline_key(alpha_mode, &Msaa::from_samples(mesh.msaa_samples()));
        mesh |= properties.mesh_pipeline_key_bits.downcast();
        mesh.set(shared, fades || has_standard_fragment);
        let material = ErasedMaterialPipelineKey {
            type_id: material.type_id(),
            mesh_key: ErasedMeshPipelineKey::new(mesh),
            material_key: properties.material_key.clone(),
        };
        Some(PipelineKey { mesh, material: Some(material), form, has_standard_fragment })
    }

    /// `material` is any that gave this key.
    pub fn descriptor(
        &self,
        key: &PipelineKey,
        material: Option<UntypedAssetId>,
        stages: &Stages,
    ) -> Result<RenderPipelineDescriptor, SortError> {
        let unfit =
            |error| SortError::BadSetup(format!("the material cannot draw this shape: {error}"));
        let layout = match &key.form {
            Form::Mesh(layout) => layout.clone(),
            _ => quad_layout(),
        };
        let mut descriptor = self.mesh_pipeline.specialize(key.mesh, &layout).map_err(unfit)?;
        let mut defs = vec![ShaderDefVal::UInt(
            "MATERIAL_BIND_GROUP".into(),
            MATERIAL_BIND_GROUP_INDEX as u32,
        )];
        let mut buffers = descriptor.vertex.buffers.clone();

        let properties = material.and_then(|it| self.materials.get(it)).map(|it| &it.properties);
        let shader = |label: Option<Handle<Shader>>, stage: &mut Handle<Shader>| {
            *stage = label.unwrap_or(stage.clone())
        };
        if let Some((properties, material_key)) = properties.zip(key.material.clone()) {
            shader(properties.get_shader(MaterialVertexShader), &mut descriptor.vertex.shader);
            shader(
                properties.get_shader(MaterialFragmentShader),
                &mut fragment(&mut descriptor).shader,
            );
            descriptor.layout.extend(properties.material_layout.clone());
            if let Some(specialize) = properties.user_specialize {
                let pipeline = MaterialPipeline { mesh_pipeline: self.mesh_pipeline.clone() };
                specialize(&pipeline, &mut descriptor, &layout, material_key).map_err(unfit)?;
            }
            defs.extend(properties.bindless.then(|| "BINDLESS".into()));
        } else {
            fragment(&mut descriptor).shader = stages.billboard.clone();
            defs.push("BILLBOARD".into());
        }
        descriptor.label = Some("gpu_sort lane".into());
        let is_mixed = key.form == Form::Mixed;
        let mut entries = stages.buffers.clone();
        entries.extend(is_mixed.then_some(stages.pool));
        if is_mixed && takes_plain_materials(key.mesh) {
            entries.push(stages.plain_materials);
            defs.push("TAKES_PLAIN_MATERIALS".into());
        }
        if material.is_none() || is_mixed && self.has_room_for_a_texture(&descriptor) {
            entries.extend(&stages.atlas);
            defs.push("TAKES_BILLBOARDS".into());
        }
        descriptor.layout[MESH_GROUP] = BindGroupLayoutDescriptor::new("gpu_sort lane", &entries);

        let mut vertices = 6;
        match key.form {
            Form::Quad => descriptor.primitive.cull_mode = None,
            Form::Mixed => defs.extend(["MIXED".into(), "VERTEX_UVS_B".into()]),
            Form::Mesh(_) => {
                defs.extend(["PARTICLE_MESH".into(), "VERTEX_COLORS".into()]);
                defs.extend(
                    layout.0.contains(Mesh::ATTRIBUTE_COLOR).then(|| "PARTICLE_MESH_COLORS".into()),
                );
                buffers.push(first_place_layout());
            }
            Form::Custom(_) if descriptor.vertex.shader == self.mesh_pipeline.shader => {
                let cure = "a custom shape needs a material with a vertex shader; give it one, or use `quads()`";
                return Err(SortError::BadSetup(cure.into()));
            }
            Form::Custom(count) => vertices = count,
        }
        descriptor.vertex.buffers =
            if matches!(key.form, Form::Mesh(_)) { buffers } else { Vec::new() };
        if !matches!(key.form, Form::Custom(_)) {
            let shader = if is_mixed { &stages.mixed } else { &stages.vertex };
            (descriptor.vertex.shader, descriptor.vertex.entry_point) = (shader.clone(), None);
        }
        if key.has_standard_fragment {
            fragment(&mut descriptor).shader = stages.standard.clone();
        }
        defs.extend(
            (key.is_shared() && key.mesh.contains(MeshPipelineKey::OIT_ENABLED))
                .then(|| "OIT_ENABLED".into()),
        );
        // A browser refuses to sample textures in a branch that may differ among pixels.
        defs.extend(cfg!(not(target_family = "wasm")).then(|| "SAMPLES_IN_BRANCHES".into()));
        defs.push(ShaderDefVal::UInt("PARTICLE_VERTICES".into(), vertices));

        let add_defs = |stage: &mut Vec<ShaderDefVal>| {
            // Particles are in no prepass.
            stage.retain(|def| *def != "LOAD_PREPASS_NORMALS".into());
            stage.extend(defs.iter().cloned());
        };
        add_defs(&mut descriptor.vertex.shader_defs);
        add_defs(&mut fragment(&mut descriptor).shader_defs);
        Ok(descriptor)
    }

    /// And for its sampler. At WebGPU's default limits, a camera with many effects leaves none.
    fn has_room_for_a_texture(&self, descriptor: &RenderPipelineDescriptor) -> bool {
        let entries = descriptor
            .layout
            .iter()
            .flat_map(|group| &group.entries)
            .filter(|it| it.count.is_none());
        let count =
            |is: fn(&BindingType) -> bool| entries.clone().filter(|it| is(&it.ty)).count() as u32;
        let limits = self.device.limits();
        count(|ty| matches!(ty, BindingType::Texture { .. }))
            < limits.max_sampled_textures_per_shader_stage
            && count(|ty| matches!(ty, BindingType::Sampler(_)))
                < limits.max_samplers_per_shader_stage
    }
}

fn fragment(
    descriptor: &mut RenderPipelineDescriptor,
) -> &mut bevy::render::render_resource::FragmentState {
    descriptor.fragment.as_mut().expect("a mesh pipeline has a fragment stage")
}

/// Of a mesh with all that the vertex stage gives a quad.
fn quad_layout() -> MeshVertexBufferLayoutRef {
    Mesh::from(Rectangle::default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_TANGENT, vec![Vec4::X; 4])
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, vec![Vec4::ONE; 4])
        .get_mesh_vertex_buffer_layout(&mut MeshVertexBufferLayouts::default())
}
