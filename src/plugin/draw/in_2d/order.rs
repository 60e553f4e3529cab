//! Sorts a 2D view's items.

use bevy::{
    core_pipeline::core_2d::Transparent2d,
    prelude::*,
    render::{
        render_phase::{DrawFunctions, SortedRenderPhase, ViewSortedRenderPhases},
        view::ExtractedView,
    },
    sprite_render::{DrawSprite, ExtractedSprite, ExtractedSpriteKind, ExtractedSprites},
};
use rayon::prelude::*;

use super::marks::Marks2d;
use crate::{
    SortSpec, cpu,
    plugin::{
        draw::ranks::{FIRST_TIE, Ranks},
        sources::{
            cameras::{Place, View},
            sort_groups::SortGroups,
        },
    },
};

/// How many sprites are worth waking a thread for.
const CHUNK: usize = 2_048;

/// Up to this many sprites stay in the cache, in whatever order Bevy reads them.
const FEW: usize = 2_048;

/// How many sprites are fetched from memory together.
const BATCH: usize = 32;

/// A place, and what breaks ties there. Items that agree in both keep Bevy's order.
pub(super) type Rank = (Place, u32);

/// A view's ranks, on their way from [`presort`].
#[derive(Component, Default)]
pub(super) struct SpriteOrder(pub Option<Ranks>);

#[derive(Clone, Copy)]
pub(super) struct Locator<'a> {
    pub view: &'a View,
    pub marks: &'a Marks2d,
    pub ranks: &'a Ranks,
}

impl Locator<'_> {
    /// `z` is what Bevy sorts the item by. Bevy shuffles the meshes that tie, so their entities decide.
    #[inline(always)]
    fn rank(&self, entity: Entity, z: f32, is_mesh: bool) -> Rank {
        let (view, mark) = (self.view, self.marks.get(entity));
        if let Some(tie) = mark.and_then(|mark| self.ranks.tie_of(mark.id)) {
            return self.in_group(tie);
        }
        let key = |point, bias| view.viewpoint.ruler.depth_key(point, bias);
        let tie = if is_mesh { entity.index_u32() } else { FIRST_TIE - 1 };
        match mark {
            _ if !view.has_layers() => (
                Place { layer: 0, key: key(vec3(0.0, 0.0, z), mark.map_or(0.0, |it| it.bias)) },
                tie,
            ),
            // Bevy notes a mesh's z only when it queues the mesh.
            Some(mark) => (
                Place { layer: view.layer(mark.point.z), key: key(mark.point, mark.bias) },
                mark.id,
            ),
            None => (Place { layer: view.layer(z), key: 0 }, tie),
        }
    }

    /// `None` if z alone places it.
    pub fn z_if_placed(&self, entity: Entity) -> Option<f32> {
        let mark = self.marks.get(entity)?;
        (self.view.has_layers() || mark.bias != 0.0 || self.ranks.tie_of(mark.id).is_some())
            .then_some(mark.point.z)
    }

    pub fn in_group(&self, tie: u32) -> Rank {
        let (_, group) = self.ranks.leaf(tie).expect("one of the ranks");
        (self.view.place(group), tie)
    }
}

/// The indices of these ranks in their order, unless they are in it already.
fn order_of(ranks: &[Rank]) -> Option<Vec<u32>> {
    if ranks.is_sorted() {
        return None;
    }
    let bits = |(place, _): &Rank| u64::from(place.layer) << 32 | u64::from(place.key);
    let (mut keys, mut order) = (Vec::from_iter(ranks.iter().map(bits)), vec![0u32; ranks.len()]);
    cpu::sort_by_key(&SortSpec::indices::<u64>(u32::MAX), &mut keys, &mut order)
        .expect("an index for each key");
    let mut start = 0;
    for ties in keys.chunk_by(|a, b| a == b) {
        order[start..][..ties.len()].sort_by_key(|&index| ranks[index as usize].1);
        start += ties.len();
    }
    Some(order)
}

/// Returns the items' ranks.
pub(super) fn sort(phase: &mut SortedRenderPhase<Transparent2d>, locator: Locator) -> Vec<Rank> {
    let items = &phase.items;
    let rank = |index: usize| {
        let Transparent2d { entity: (own, main), sort_key, .. } = items[index];
        locator.rank(main.id(), sort_key.0, own == Entity::PLACEHOLDER)
    };
    let ranks: Vec<_> = (0..items.len()).into_par_iter().with_min_len(CHUNK).map(rank).collect();
    let Some(order) = order_of(&ranks) else { return ranks };
    let mut items = Vec::from_iter(phase.items.drain(..).map(Some));
    phase.items.extend(order.iter().filter_map(|&index| items[index as usize].take()));
    order.iter().map(|&index| ranks[index as usize]).collect()
}

/// It holds for one more frame, in which [`presort`] gives memory back. Sprites that tie in another camera
/// follow the presorted order, so there it must not come and go with their number.
pub(super) fn should_presort(
    (views, cameras): (Query<&View>, Query<(), With<Camera2d>>),
    extracted: Res<ExtractedSprites>,
    mut did: Local<bool>,
) -> bool {
    let should = (extracted.sprites.len() > FEW || cameras.iter().len() > 1)
        && views.iter().any(View::has_layers);
    std::mem::replace(&mut *did, should) || should
}

/// Has Bevy queue its sprites in the order of the first view with an axis. That
/// is for speed: Bevy then reads them in turn, and [`sort`] mostly finds nothing to do.
pub(super) fn presort(
    mut views: Query<(&View, &mut SpriteOrder)>,
    (groups, marks): (Res<SortGroups>, Res<Marks2d>),
    mut extracted: ResMut<ExtractedSprites>,
    mut spare: Local<Vec<ExtractedSprite>>,
) {
    let layered = views.iter_mut().filter(|(view, _)| view.has_layers());
    let Some((view, mut own)) = layered.min_by_key(|(view, _)| view.camera_order) else {
        *spare = Vec::new();
        return;
    };
    let ranks = own.0.insert(Ranks::new(&groups, view, |_| None));
    let (locator, sprites) = (Locator { view, marks: &marks, ranks }, &extracted.sprites);
    let rank = |sprite: &ExtractedSprite| {
        locator.rank(sprite.main_entity, sprite.transform.translation().z, false)
    };
    let ranks: Vec<_> = sprites.par_iter().with_min_len(CHUNK).map(rank).collect();
    if let Some(order) = order_of(&ranks) {
        let batches = order.par_chunks(BATCH).with_min_len(CHUNK / BATCH);
        spare.resize_with(sprites.len(), || copy(&sprites[0]));
        batches
            .zip(spare.par_chunks_mut(BATCH))
            .for_each(|(order, sorted)| gather(sprites, order, sorted));
        std::mem::swap(&mut extracted.sprites, &mut spare);
    }
    spare.truncate(ranks.len());
    spare.shrink_to(4 * ranks.len());
}

fn gather(sprites: &[ExtractedSprite], order: &[u32], sorted: &mut [ExtractedSprite]) {
    let sprites = || order.iter().map(|&index| &sprites[index as usize]);
    // A copy waits for one sprite at a time. These short reads of all its cache lines overlap.
    for sprite in sprites() {
        let is_single = matches!(sprite.kind, ExtractedSpriteKind::Single { .. });
        std::hint::black_box((
            sprite.transform.affine().x_axis.x,
            sprite.color.red,
            is_single,
            sprite.flip_y,
        ));
    }
    sorted.iter_mut().zip(sprites()).for_each(|(place, sprite)| *place = copy(sprite));
}

/// Takes the sprites out of the phases once they are drawn. Bevy would take out each by itself, which is
/// slow in any order but its own.
pub(super) fn clear(
    views: Query<&View>,
    cameras: Query<&ExtractedView>,
    mut phases: ResMut<ViewSortedRenderPhases<Transparent2d>>,
    draw_functions: Res<DrawFunctions<Transparent2d>>,
) {
    let draw_sprite = draw_functions.read().id::<DrawSprite>();
    for camera in cameras.iter_many(views.iter().map(|view| view.camera)) {
        let Some(phase) = phases.get_mut(&camera.retained_view_entity) else { continue };
        phase.items.retain(|_, item| item.draw_function != draw_sprite);
        phase.transient_items.retain(|key| phase.items.contains_key(key));
    }
}

fn copy(sprite: &ExtractedSprite) -> ExtractedSprite {
    use ExtractedSpriteKind::*;
    let kind = match &sprite.kind {
        &Single { anchor, rect, scaling_mode, custom_size } => {
            Single { anchor, rect, scaling_mode, custom_size }
        }
        Slices { indices } => Slices { indices: indices.clone() },
    };
    ExtractedSprite { kind, ..*sprite }
}
