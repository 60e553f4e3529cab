//! Decides in each frame how a view draws the meshes that have `SortTriangles`.

mod budget;
mod within;

use bevy::{
    core_pipeline::core_3d::Transparent3d, prelude::*, render::render_phase::SortedRenderPhase,
};
pub(crate) use within::{DrawWithin, SortedWithin};

use super::{
    brushes::{Mix, Mixing},
    means::Means,
    pieces::{Loose, max_triangles, mixed_brush, order::SeenMesh},
};
use crate::plugin::{
    adapter::Queued,
    diagnostics::GpuSortDiagnostics,
    engine::Engine,
    orders::ViewOrders,
    sources::{cameras::View, members::Members, pool::POSE},
    status::{Status, Unready},
};

/// Lanes take turns, which costs draws. Meshes that would need a further one are placed as a whole.
const MAX_LANES: usize = 8;

/// How each of `Members::held` would be drawn in a mixed lane. It lasts until one of those or an asset changes.
#[derive(Default)]
pub(crate) struct HeldMixings(Vec<Option<Mixing>>);

/// What becomes of one mesh.
enum Fate {
    /// Its triangles are in a mixed lane.
    Loose(Loose),
    /// Bevy draws it, with indices that are sorted.
    Within,
    /// It is drawn as any marked mesh.
    Authored,
    PastBudget,
}

/// Returns the meshes whose triangles are loose. Without `can_mix`, none are.
pub(crate) fn decide(
    mut engine: Option<&mut Engine>,
    (view, orders): (&View, &ViewOrders),
    (members, phase, within): (
        &mut Members,
        &mut SortedRenderPhase<Transparent3d>,
        &mut SortedWithin,
    ),
    (mixings, can_mix): (&mut HeldMixings, bool),
    means: &mut Means,
) -> Vec<Loose> {
    within.begin_frame();
    if members.held.is_empty() || members.held_have_changed || means.assets.have_changed() {
        mixings.0 = Vec::new();
    }
    if members.held.is_empty() {
        return Vec::new();
    }
    means.cpu_meshes.are_wanted = orders.entities.has_failed;
    engine.take_if(|_| orders.entities.has_failed);
    let ranges = means.table.ranges(&view.layers);
    if mixings.0.is_empty() {
        mixings.0 = members
            .held
            .values()
            .map(|(queued, _)| means.brushes.mesh_mixing(view.camera, queued.kind))
            .collect();
    }
    let held = std::mem::take(&mut members.held);
    let mut shown = Vec::with_capacity(held.len());
    shown.extend(
        held.iter()
            .zip(&mixings.0)
            .filter(|((id, _), _)| means.table.shows(**id, &view.viewpoint, &ranges)),
    );
    let sizes = shown.iter().map(|&((&id, &(_, triangles)), _)| {
        (budget::size_on_screen(&means.table.bounds.get(id), view), triangles)
    });
    let most = engine.as_deref().map_or(u32::MAX / 3, max_triangles);
    let are_in_budget = budget::choose(&Vec::from_iter(sizes), view.triangle_budget.0.min(most));

    let (mut loose, mut lanes) = (Vec::with_capacity(shown.len()), Vec::new());
    let (mut triangles, mut past_budget, mut special) = (0, 0, 0);
    for (((&id, &(ref queued, count)), mixing), is_in_budget) in
        shown.into_iter().zip(are_in_budget)
    {
        let fate = match &mut engine {
            _ if !is_in_budget => Fate::PastBudget,
            _ if count == 0 => Fate::Authored,
            Some(_) if orders.entities.order.ready().is_none() => Fate::Authored,
            Some(engine) => on_gpu(
                engine,
                view,
                (id, queued),
                mixing.filter(|_| {
                    can_mix && !queued.kind.is_grouped && !means.table.has_own_point(id)
                }),
                &mut lanes,
                within,
                means,
            )
            .unwrap_or(Fate::Authored),
            None if within.add_on_cpu(view, queued, means) => Fate::Within,
            None => Fate::Authored,
        };
        past_budget += u32::from(matches!(fate, Fate::PastBudget));
        if let Fate::Authored | Fate::PastBudget = fate {
            if !members.contains(id) && !members.insert(id, queued) {
                queued.give_back(phase, &means.points);
                special += u32::from(!queued.is_plain);
            }
            continue;
        }
        members.remove(id);
        triangles += count;
        match fate {
            Fate::Loose(mesh) => loose.push(mesh),
            _ => queued.give_back(phase, &means.points),
        }
    }
    members.held = held;
    means.counts.add(GpuSortDiagnostics::TRIANGLES, triangles);
    means.counts.add(GpuSortDiagnostics::PAST_TRIANGLE_BUDGET, past_budget);
    means.counts.add(GpuSortDiagnostics::MESHES_DEFORMED_OR_LIGHTMAPPED, special);
    loose
}

/// `lanes` has each mix so far, and whether it is ready.
fn on_gpu(
    engine: &mut Engine,
    view: &View,
    (id, queued): (u32, &Queued),
    mixing: Option<Mixing>,
    lanes: &mut Vec<(Mix, Status)>,
    within: &mut SortedWithin,
    means: &mut Means,
) -> Status<Fate> {
    let in_lane = mixing.and_then(|mixing| {
        if lanes.len() < MAX_LANES && lanes.iter().all(|(mix, _)| *mix != mixing.mix) {
            lanes.push((mixing.mix, mixed_brush(engine, means, mixing).map(drop)));
        }
        let (_, status) = lanes.iter().find(|(mix, _)| *mix == mixing.mix)?;
        (!matches!(status, Err(Unready::Failed(_)))).then(|| status.clone().map(|()| mixing))
    });
    let mixing = in_lane.transpose()?;
    if mixing.is_none() {
        within.require(engine)?;
    }
    if !queued.is_plain {
        engine.require(POSE)?;
    }
    let Some(pooled) = means.pool.place_posed(engine, &means.assets, &means.inputs, queued) else {
        return Ok(Fate::PastBudget);
    };
    let mut transform = if pooled.is_skinned {
        default()
    } else {
        means.points.world_from_local(queued.entity, queued.input)
    };
    transform.translation -= Vec3A::from(view.viewpoint.eye);
    let mesh =
        SeenMesh { pooled, transform, bias: mixing.map_or(0.0, |_| means.table.biases.get(id)) };
    Ok(match mixing {
        Some(mixing) => Fate::Loose(Loose { id, input: queued.input, mesh, mixing }),
        None => {
            within.add_on_gpu(queued, mesh);
            Fate::Within
        }
    })
}
