//! Marked 2D meshes that are opaque or masked, as one of a plain colour is.
//!
//! Bevy draws them first and in no order, so they get an item in the transparent pass too, which draws
//! them again in their turn.

use bevy::{
    core_pipeline::core_2d::{
        AlphaMask2d, AlphaMask2dBinKey, BatchSetKey2d, Opaque2d, Opaque2dBinKey, Transparent2d,
    },
    ecs::system::SystemParam,
    math::FloatOrd,
    prelude::*,
    render::{
        render_phase::{
            BinnedPhaseItem, BinnedRenderPhase, Draw, DrawError, DrawFunctionId, DrawFunctions,
            PhaseItemExtraIndex, SortedRenderPhase, TrackedRenderPass, ViewBinnedRenderPhases,
        },
        sync_world::MainEntity,
        view::RetainedViewEntity,
    },
};

use super::marks::Marks2d;

#[derive(Clone)]
enum Bin {
    Opaque(Opaque2dBinKey),
    Masked(AlphaMask2dBinKey),
}

/// The bins of all views. An item has the index of its own.
#[derive(Resource, Default)]
pub(super) struct Solids(Vec<(BatchSetKey2d, Bin)>);

#[derive(SystemParam)]
pub(super) struct SolidPhases<'w> {
    opaque: Res<'w, ViewBinnedRenderPhases<Opaque2d>>,
    masked: Res<'w, ViewBinnedRenderPhases<AlphaMask2d>>,
    solids: ResMut<'w, Solids>,
}

/// Each bin's keys and meshes.
fn bins<Item: BinnedPhaseItem>(
    phase: Option<&BinnedRenderPhase<Item>>,
) -> impl Iterator<Item = (&(Item::BatchSetKey, Item::BinKey), Vec<MainEntity>)> {
    phase.into_iter().flat_map(|phase| {
        let batched = phase
            .batchable_meshes
            .iter()
            .map(|(keys, bin)| (keys, bin.entities().keys().copied().collect()));
        batched.chain(
            phase
                .unbatchable_meshes
                .iter()
                .map(|(keys, bin)| (keys, bin.entities.keys().copied().collect())),
        )
    })
}

impl SolidPhases<'_> {
    pub fn begin_frame(&mut self) {
        self.solids.0 = Vec::new();
    }

    pub fn add_items(
        &mut self,
        view: &RetainedViewEntity,
        phase: &mut SortedRenderPhase<Transparent2d>,
        marks: &Marks2d,
        draw_function: DrawFunctionId,
    ) {
        let opaque = bins(self.opaque.get(view))
            .map(|((set, key), meshes)| (*set, key.pipeline, Bin::Opaque(key.clone()), meshes));
        let masked = bins(self.masked.get(view))
            .map(|((set, key), meshes)| (*set, key.pipeline, Bin::Masked(key.clone()), meshes));
        for (set, pipeline, bin, meshes) in opaque.chain(masked) {
            for (mesh, mark) in meshes.into_iter().filter_map(|it| Some((it, marks.get(it.id())?)))
            {
                phase.add_transient(Transparent2d {
                    sort_key: FloatOrd(mark.point.z),
                    entity: (Entity::PLACEHOLDER, mesh),
                    pipeline,
                    draw_function,
                    batch_range: 0..1,
                    extracted_index: self.solids.0.len(),
                    extra_index: PhaseItemExtraIndex::None,
                    indexed: set.indexed,
                });
            }
            self.solids.0.push((set, bin));
        }
    }
}

/// Hands an item to the draw function that its material has for its own pass.
pub(super) struct DrawSolid;

impl Draw<Transparent2d> for DrawSolid {
    fn draw<'w>(
        &mut self,
        world: &'w World,
        pass: &mut TrackedRenderPass<'w>,
        camera: Entity,
        item: &Transparent2d,
    ) -> Result<(), DrawError> {
        match world.resource::<Solids>().0[item.extracted_index].clone() {
            (set, Bin::Opaque(key)) => draw_as::<Opaque2d>(world, pass, camera, item, (set, key)),
            (set, Bin::Masked(key)) => {
                draw_as::<AlphaMask2d>(world, pass, camera, item, (set, key))
            }
        }
    }
}

fn draw_as<'w, Item: BinnedPhaseItem>(
    world: &'w World,
    pass: &mut TrackedRenderPass<'w>,
    camera: Entity,
    item: &Transparent2d,
    (set, key): (Item::BatchSetKey, Item::BinKey),
) -> Result<(), DrawError> {
    let item = Item::new(set, key, item.entity, item.batch_range.clone(), item.extra_index.clone());
    let mut draw_functions = world.resource::<DrawFunctions<Item>>().write();
    draw_functions
        .get_mut(item.draw_function())
        .expect("the material's")
        .draw(world, pass, camera, &item)
}
