//! What the lanes of pieces are drawn with, and which pieces can share a mixed lane.

use std::any::TypeId;

use bevy::{
    asset::UntypedAssetId,
    ecs::system::SystemParam,
    platform::collections::HashMap,
    prelude::*,
    render::render_resource::{CachedRenderPipelineId, PipelineCache, RenderPipelineDescriptor},
};

use super::bindings::{ATLAS_BINDINGS, atlas_entries, buffer_entries, status};
use crate::{
    SortError,
    plugin::{
        adapter::{
            Form, Kind, MaterialPipelines, MeshAssets, PipelineKey, Stages, StandardMaterials,
            Traits, lane_layout,
        },
        sources::particles::{DrawKind, Surface, look::Shape},
        status::{Status, Unready},
    },
};

/// What a lane is drawn with. Pieces whose brushes are equal can share a draw.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Brush {
    pub pipeline: CachedRenderPipelineId,
    pub form: Form,
    pub takes_billboards: bool,
    material_group: Option<(TypeId, u32)>,
}

/// What pieces must agree in to share a mixed lane. Its pipeline is not compiled until it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mix {
    pub recipe: usize,
    /// `None` for a plain material, until it has a [host](Hosts).
    pub material_group: Option<u32>,
}

/// How something is drawn in a mixed lane.
#[derive(Clone, Copy)]
pub(crate) struct Mixing {
    pub mix: Mix,
    pub material: UntypedAssetId,
    pub traits: Traits,
}

/// By recipe, the material that plain ones are drawn with: the first that has textures, if any has.
#[derive(Default)]
pub(crate) struct Hosts(HashMap<usize, Mixing>);

impl Hosts {
    pub fn new(mixings: impl Iterator<Item = Mixing>) -> Self {
        let mut hosts = HashMap::new();
        for mixing in mixings.filter(|it| it.mix.material_group.is_some()) {
            hosts.entry(mixing.mix.recipe).or_insert(mixing);
        }
        Self(hosts)
    }

    pub fn take_in(&self, guest: Mixing) -> Mixing {
        match self.0.get(&guest.mix.recipe).filter(|_| guest.mix.material_group.is_none()) {
            Some(&host) => Mixing { traits: guest.traits, ..host },
            None => guest,
        }
    }
}

#[derive(Resource)]
pub(crate) struct Pipelines {
    stages: Stages,
    /// By `Mix::recipe`: a pipeline's key and, once it has been asked for, its index in `queued`.
    recipes: Vec<(PipelineKey, Option<Result<usize, SortError>>)>,
    by_key: HashMap<PipelineKey, usize>,
    /// Different keys may come to the same pipeline, and their emitters can then share a draw.
    queued: Vec<(RenderPipelineDescriptor, CachedRenderPipelineId)>,
    /// The mixed recipe that stands in for one of Bevy's pipelines.
    stand_ins: HashMap<CachedRenderPipelineId, Option<(usize, Traits)>>,
}

impl Pipelines {
    pub fn new(shaders: &HashMap<&str, Handle<Shader>>) -> Self {
        let [buffers @ .., pool, plain_materials] = buffer_entries();
        let [vertex, mixed, standard, billboard] = ["vertex", "mixed", "standard", "billboard"]
            .map(|name| shaders[&*format!("render/{name}.wgsl")].clone());
        Self {
            stages: Stages {
                vertex,
                mixed,
                standard,
                billboard,
                buffers: buffers.into(),
                pool,
                plain_materials,
                atlas: atlas_entries(),
            },
            recipes: Vec::new(),
            by_key: default(),
            queued: Vec::new(),
            stand_ins: default(),
        }
    }

    fn recipe(&mut self, key: PipelineKey) -> usize {
        *self.by_key.entry(key).or_insert_with_key(|key| {
            self.recipes.push((key.clone(), None));
            self.recipes.len() - 1
        })
    }
}

#[derive(SystemParam)]
pub(crate) struct Brushes<'w, 's> {
    pipelines: ResMut<'w, Pipelines>,
    pub bevy: MaterialPipelines<'w, 's>,
    pub standard: ResMut<'w, StandardMaterials>,
    assets: MeshAssets<'w>,
    cache: Res<'w, PipelineCache>,
}

impl Brushes<'_, '_> {
    /// For a lane that is not mixed.
    pub fn of_emitter(&mut self, camera: Entity, kind: &DrawKind) -> Status<Brush> {
        let (form, material) = (kind.form(), kind.material());
        let key = self.bevy.key(camera, material, form, kind.fades).ok_or(Unready::Loading)?;
        let recipe = self.pipelines.recipe(key);
        self.brush(recipe, form, material)
    }

    pub fn of_mix(&mut self, mixing: Mixing) -> Status<Brush> {
        self.brush(mixing.mix.recipe, Form::Mixed, Some(mixing.material))
    }

    fn brush(
        &mut self,
        recipe: usize,
        form: Form,
        material: Option<UntypedAssetId>,
    ) -> Status<Brush> {
        let Pipelines { stages, recipes, queued, .. } = &mut *self.pipelines;
        let (key, place) = &mut recipes[recipe];
        let place = place.get_or_insert_with(|| {
            let descriptor = self.bevy.descriptor(key, material, stages)?;
            Ok(queued.iter().position(|(known, _)| *known == descriptor).unwrap_or_else(|| {
                queued.push((descriptor.clone(), self.cache.queue_render_pipeline(descriptor)));
                queued.len() - 1
            }))
        });
        let (descriptor, pipeline) = &queued[place.clone()?];
        status(*pipeline, &self.cache)?;
        Ok(Brush {
            pipeline: *pipeline,
            form,
            takes_billboards: lane_layout(descriptor)
                .entries
                .iter()
                .any(|it| it.binding == ATLAS_BINDINGS[0]),
            material_group: material.and_then(|material| self.assets.material_group(material)),
        })
    }

    /// `None` for billboards too, which can join any mixed lane.
    pub fn emitter_mixing(&mut self, camera: Entity, kind: &DrawKind) -> Option<Mixing> {
        let (material, mesh) = match kind.form() {
            Form::Quad => (kind.material()?, None),
            Form::Mesh(mesh) if !self.assets.meshes.is_writable(mesh) => {
                (kind.material()?, Some(mesh))
            }
            _ => return None,
        };
        self.mixing(camera, material, mesh, |brushes| {
            let key = brushes.bevy.mixed_key(camera, material)?;
            Some((brushes.pipelines.recipe(key), Traits::IS_PARTICLE))
        })
    }

    pub fn mesh_mixing(&mut self, camera: Entity, kind: Kind) -> Option<Mixing> {
        self.mixing(camera, kind.material, Some(kind.mesh), |brushes| {
            if let Some(&known) = brushes.pipelines.stand_ins.get(&kind.pipeline) {
                return known;
            }
            let [has_lightmap, dithers] = brushes.bevy.lightmap_and_dither(kind.pipeline);
            let key = brushes.bevy.mixed_key(camera, kind.material).filter(|_| !has_lightmap);
            let stand_in =
                key.map(|key| (brushes.pipelines.recipe(key), Traits::DITHERS.when(dithers)));
            brushes.pipelines.stand_ins.insert(kind.pipeline, stand_in);
            stand_in
        })
    }

    fn mixing(
        &mut self,
        camera: Entity,
        material: UntypedAssetId,
        mesh: Option<AssetId<Mesh>>,
        recipe: impl FnOnce(&mut Self) -> Option<(usize, Traits)>,
    ) -> Option<Mixing> {
        let mesh = match mesh {
            Some(id) => Some(self.assets.meshes.triangles(id).and(self.assets.meshes.get(id))?),
            None => None,
        };
        let traits = self.standard.traits(material, mesh, self.bevy.view_key(camera)?)?;
        let (_, material_group) = self.assets.material_group(material)?;
        let material_group = (!traits.has_plain_material()).then_some(material_group);
        let (recipe, more) = recipe(self)?;
        Some(Mixing { mix: Mix { recipe, material_group }, material, traits: traits | more })
    }
}

impl DrawKind {
    pub(super) fn material(&self) -> Option<UntypedAssetId> {
        if let Surface::Material(material) = self.surface { Some(material) } else { None }
    }

    pub(super) fn form(&self) -> Form {
        match &self.shape {
            Shape::Quads => Form::Quad,
            Shape::Meshes(mesh) => Form::Mesh(mesh.id()),
            &Shape::Custom(vertices) => Form::Custom(vertices),
        }
    }
}
