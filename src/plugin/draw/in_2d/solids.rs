//! Marked 2D meshes that are opaque or masked, as one of a plain colour is.
//!
//! Bevy draws those first and in no order. So for the length of a frame they move to the transparent
//! pass, where they are drawn as before but write no depth.

use std::marker::PhantomData;

use bevy::{
    core_pipeline::core_2d::{AlphaMask2d, BatchSetKey2d, Opaque2d, Transparent2d},
    ecs::system::SystemParam,
    math::FloatOrd,
    platform::collections::HashMap,
    prelude::*,
    render::{
        GpuResourceAppExt, Render,
        batching::no_gpu_preprocessing::batch_and_prepare_binned_render_phase,
        render_phase::{
            BinnedPhaseItem, BinnedRenderPhaseType, CachedRenderPipelinePhaseItem, Draw, DrawError,
            DrawFunctions, PhaseItemExtraIndex, SortedRenderPhase, TrackedRenderPass,
            ViewBinnedRenderPhases,
        },
        render_resource::{CachedRenderPipelineId, PipelineCache},
        sync_world::MainEntity,
        view::RetainedViewEntity,
    },
    sprite_render::Mesh2dPipeline,
};

use crate::plugin::schedule::Prepare;

/// An item of Bevy's opaque or masked pass.
pub(super) trait Solid:
    BinnedPhaseItem<BatchSetKey = BatchSetKey2d> + CachedRenderPipelinePhaseItem
{
    fn pipeline(key: &mut Self::BinKey) -> &mut CachedRenderPipelineId;
}

impl Solid for Opaque2d {
    fn pipeline(key: &mut Self::BinKey) -> &mut CachedRenderPipelineId {
        &mut key.pipeline
    }
}

impl Solid for AlphaMask2d {
    fn pipeline(key: &mut Self::BinKey) -> &mut CachedRenderPipelineId {
        &mut key.pipeline
    }
}

/// The meshes that have moved out of one bin.
struct Moved<Item: Solid> {
    view: RetainedViewEntity,
    keys: (BatchSetKey2d, Item::BinKey),
    how: BinnedRenderPhaseType,
    meshes: Vec<(Entity, MainEntity)>,
}

#[derive(Resource)]
pub(super) struct Solids<Item: Solid> {
    /// Of all views. A transparent item has the index of its own.
    moved: Vec<Moved<Item>>,
    without_depth: HashMap<CachedRenderPipelineId, CachedRenderPipelineId>,
}

impl<Item: Solid> Default for Solids<Item> {
    fn default() -> Self {
        Self { moved: Vec::new(), without_depth: default() }
    }
}

#[derive(SystemParam)]
pub(super) struct SolidPhases<'w, Item: Solid> {
    phases: ResMut<'w, ViewBinnedRenderPhases<Item>>,
    solids: ResMut<'w, Solids<Item>>,
    draw_functions: Res<'w, DrawFunctions<Transparent2d>>,
    cache: Res<'w, PipelineCache>,
}

impl<Item: Solid> SolidPhases<'_, Item> {
    /// Moves the meshes for which `z_of` has an answer.
    pub fn take(
        &mut self,
        view: RetainedViewEntity,
        transparent: &mut SortedRenderPhase<Transparent2d>,
        z_of: impl Fn(Entity) -> Option<f32>,
    ) {
        let Some(phase) = self.phases.get_mut(&view) else { return };
        let Solids { moved, without_depth } = &mut *self.solids;
        let first = moved.len();
        let mut note =
            |keys: &(_, _), how, meshes: &mut dyn Iterator<Item = (Entity, MainEntity)>| {
                let meshes = Vec::from_iter(meshes.filter(|(_, mesh)| z_of(mesh.id()).is_some()));
                moved.extend((!meshes.is_empty()).then(|| Moved {
                    view,
                    keys: keys.clone(),
                    how,
                    meshes,
                }));
            };
        for (keys, bin) in &phase.batchable_meshes {
            let meshes = &mut bin.entities().keys().map(|&mesh| (Entity::PLACEHOLDER, mesh));
            note(keys, BinnedRenderPhaseType::BatchableMesh, meshes);
        }
        for (keys, bin) in &phase.unbatchable_meshes {
            let meshes = &mut bin.entities.iter().map(|(&mesh, &entity)| (entity, mesh));
            note(keys, BinnedRenderPhaseType::UnbatchableMesh, meshes);
        }

        let draw_function = self.draw_functions.read().id::<DrawSolid<Item>>();
        for (extracted_index, bin) in moved.iter_mut().enumerate().skip(first) {
            let pipeline = stand_in(*Item::pipeline(&mut bin.keys.1), without_depth, &self.cache);
            for &(_, mesh) in &bin.meshes {
                phase.remove(mesh);
                transparent.add_transient(Transparent2d {
                    sort_key: FloatOrd(z_of(mesh.id()).unwrap_or_default()),
                    entity: (Entity::PLACEHOLDER, mesh),
                    pipeline,
                    draw_function,
                    batch_range: 0..1,
                    extracted_index,
                    extra_index: PhaseItemExtraIndex::None,
                    indexed: bin.keys.0.indexed,
                });
            }
        }
    }
}

/// The same pipeline but for writing depth, once that has compiled.
fn stand_in(
    own: CachedRenderPipelineId,
    known: &mut HashMap<CachedRenderPipelineId, CachedRenderPipelineId>,
    cache: &PipelineCache,
) -> CachedRenderPipelineId {
    let queue = || {
        let mut descriptor = cache.get_render_pipeline_descriptor(own).clone();
        descriptor
            .depth_stencil
            .iter_mut()
            .for_each(|depth| depth.depth_write_enabled = Some(false));
        cache.queue_render_pipeline(descriptor)
    };
    let stand_in = cache.get_render_pipeline(own).map(|_| *known.entry(own).or_insert_with(queue));
    stand_in.filter(|&it| cache.get_render_pipeline(it).is_some()).unwrap_or(own)
}

/// Bevy keeps its bins from frame to frame, and finds them as it left them.
pub(super) fn put_back<Item: Solid>(
    mut solids: ResMut<Solids<Item>>,
    mut phases: ResMut<ViewBinnedRenderPhases<Item>>,
) {
    for Moved { view, keys: (set, key), how, meshes } in std::mem::take(&mut solids.moved) {
        let Some(phase) = phases.get_mut(&view) else { continue };
        meshes.into_iter().for_each(|mesh| phase.add(set, key.clone(), mesh, default(), how));
    }
}

/// Hands an item to the draw function that its material has for its own pass.
struct DrawSolid<Item>(PhantomData<Item>);

impl<Item: Solid> Draw<Transparent2d> for DrawSolid<Item> {
    fn prepare(&mut self, world: &World) {
        if !world.resource::<Solids<Item>>().moved.is_empty() {
            world.resource::<DrawFunctions<Item>>().write().prepare(world);
        }
    }

    fn draw<'w>(
        &mut self,
        world: &'w World,
        pass: &mut TrackedRenderPass<'w>,
        camera: Entity,
        item: &Transparent2d,
    ) -> Result<(), DrawError> {
        let (set, mut key) =
            world.resource::<Solids<Item>>().moved[item.extracted_index].keys.clone();
        *Item::pipeline(&mut key) = item.pipeline;
        let item =
            Item::new(set, key, item.entity, item.batch_range.clone(), item.extra_index.clone());
        let mut draw_functions = world.resource::<DrawFunctions<Item>>().write();
        draw_functions
            .get_mut(item.draw_function())
            .expect("the material's")
            .draw(world, pass, camera, &item)
    }
}

pub(super) fn finish<Item: Solid>(render_app: &mut SubApp) {
    render_app
        .world()
        .resource::<DrawFunctions<Transparent2d>>()
        .write()
        .add(DrawSolid::<Item>(PhantomData));
    let batch = batch_and_prepare_binned_render_phase::<Item, Mesh2dPipeline>;
    render_app.init_gpu_resource::<Solids<Item>>().configure_sets(Render, Prepare.before(batch));
}
