//! Puts a view's meshes to `strategy`, and has the GPU pick what it decides on.

use bevy::{platform::collections::HashMap, prelude::*};

use super::strategy::{FEW_CUTS, Scene, Strategy};
use crate::plugin::{
    engine::{Engine, max_elements},
    lanes::{
        groups::{Group, GroupSize, Groups},
        means::Means,
        meshes::MeshLanes,
        pieces::{Fit, Joined, Owner, Tenants, mixed_brush},
    },
    orders::ViewOrders,
    sources::{cameras::View, members::Members},
    status::{Status, Unready},
};

/// `None` if the GPU cannot order meshes that it should, or not yet.
pub(super) fn pick(
    engine: &mut Engine,
    (view, orders): (&View, &ViewOrders),
    (members, meshes, tenants): (&mut Members, &mut MeshLanes, &mut Tenants),
    bevy_items: u32,
    means: &mut Means,
) -> Option<Strategy> {
    warm_up(engine, members, meshes, tenants, means);
    let size = |group: &Group| GroupSize {
        mix: group.mixing.map(|it| tenants.hosts.take_in(it).mix),
        ..group.size
    };
    let mut scene = Scene {
        groups: &Vec::from_iter(meshes.groups.all.iter().map(size)),
        bevy_items,
        has_pieces: tenants.has_lanes(),
        fit: tenants.common_fit(),
        room: tenants.room,
        can_instance: true,
        depth_slices: view.settings.depth_slices.map(|slices| slices.get().into()),
        entities: means.table.length,
        max_words: max_elements(engine, size_of::<u32>()),
    };
    let ideal = scene.strategy();
    scene.can_instance = engine.device.features().contains(wgpu::Features::INDIRECT_FIRST_INSTANCE);
    let mut wanted = if scene.can_instance { ideal.clone() } else { scene.strategy() };
    if orders.entities.order.ready().is_none() {
        wanted = default();
    }
    while prepare(engine, &scene, &wanted, (members, meshes, tenants), means).is_err() {
        scene.fit.0 = Fit::None;
        wanted = if wanted.joins { scene.strategy() } else { default() };
    }
    (ideal.groups.is_empty() || !wanted.groups.is_empty()).then_some(wanted)
}

fn prepare(
    engine: &mut Engine,
    scene: &Scene,
    strategy: &Strategy,
    (members, meshes, tenants): (&mut Members, &mut MeshLanes, &mut Tenants),
    means: &mut Means,
) -> Status {
    // Joining may fail in frame after frame, so it comes before anything is allocated.
    let joined = strategy
        .joins
        .then(|| join(engine, scene, strategy, (members, &meshes.groups, tenants), means))
        .transpose()?;
    meshes.prepare(engine, members, (&strategy.groups, &scene.shapes(strategy)), scene.entities)?;
    joined.into_iter().for_each(|joined| tenants.join(joined));
    Ok(())
}

fn join(
    engine: &mut Engine,
    scene: &Scene,
    strategy: &Strategy,
    (members, groups, tenants): (&Members, &Groups, &Tenants),
    means: &mut Means,
) -> Status<Joined> {
    let mixing = tenants
        .hosts
        .take_in(groups.all[strategy.groups[0]].mixing.expect("a group that can join"));
    let brush = tenants.lane_to_join(engine, means, mixing)?;
    let mut owners = vec![Owner::default(); groups.kinds.len()];
    for (number, (kind, _)) in (1..).zip(&members.kinds) {
        if groups.kinds[number].is_some_and(|it| strategy.has(it.group)) {
            let mesh =
                means.pool.place(engine, &means.assets, kind.mesh).ok_or(Unready::Loading)?;
            owners[number] = Owner::whole(mesh, groups.traits[number]);
        }
    }
    let triangles = strategy.groups.iter().map(|&group| scene.groups[group].triangles).sum();
    Ok(Joined { mixing, brush, owners, triangles })
}

/// A hidden emitter may come to share a mixed lane with other emitters or with meshes.
fn warm_up(
    engine: &mut Engine,
    members: &Members,
    meshes: &MeshLanes,
    tenants: &Tenants,
    means: &mut Means,
) {
    let (roster, has_many_meshes) = (&means.particles.roster, u64::from(members.count) > FEW_CUTS);
    if roster.has_hidden && (roster.kinds.len() > 1 || has_many_meshes || !members.held.is_empty())
    {
        let of_meshes =
            meshes.groups.all.iter().filter_map(|group| group.mixing.filter(|_| has_many_meshes));
        let by_recipe = HashMap::<_, _>::from_iter(
            tenants.mixings().chain(of_meshes).map(|it| (it.mix.recipe, it)),
        );
        by_recipe.into_values().for_each(|mixing| _ = mixed_brush(engine, means, mixing));
    }
}
