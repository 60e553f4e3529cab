//! Each frame's work for the origins: sorting on the CPU, or asking the GPU to.

use std::{any::TypeId, sync::Arc};

use bevy::{diagnostic::FrameCount, platform::collections::HashMap, prelude::*};

use super::{
    Sorted,
    readback::{Request, Requests},
};
use crate::{
    SortId, SortOrigin, SortedEntities,
    key::Encoding,
    plugin::{engine::GpuAvailable, keyed_id::KeyedId, lists::emptied, viewpoint::Ruler},
};

pub(super) fn renumber(world: &mut World) {
    world.resource_scope(|world, sorted: Mut<SortedEntities>| {
        let SortedEntities { ids, results } = sorted.into_inner();
        let old = std::mem::take(results);
        let resolved: Vec<Vec<_>> = (old.values())
            .map(|sorted| {
                sorted
                    .pairs
                    .iter()
                    .filter_map(|pair| Some((pair.key(), ids.holder(pair.id(), sorted.stamp)?)))
                    .collect()
            })
            .collect();
        ids.renumber(world);
        for ((origin, sorted), entities) in old.into_iter().zip(resolved) {
            let pair = |(key, entity)| {
                KeyedId::new(key, world.get::<SortId>(entity).expect("a holder").get())
            };
            results.insert(
                origin,
                Sorted {
                    stamp: ids.now(),
                    pairs: entities.into_iter().map(pair).collect(),
                    ..sorted
                },
            );
        }
    });
}

pub(super) fn has_work(
    origins: Query<(), With<SortOrigin>>,
    sorted: Res<SortedEntities>,
    requests: Res<Requests>,
) -> bool {
    !(origins.is_empty() && sorted.results.is_empty() && requests.is_empty())
}

pub(super) fn sort_origins(
    world: &mut World,
    origins: &mut QueryState<(
        Entity,
        &SortOrigin,
        &GlobalTransform,
        Option<&Projection>,
        Option<&SortId>,
    )>,
    mut members: Local<HashMap<TypeId, Arc<[u32]>>>,
) {
    let origins: Vec<_> = (origins.iter(world))
        .map(|(entity, origin, transform, projection, id)| {
            (
                entity,
                origin.clone(),
                Ruler::new(origin.metric, transform, projection),
                id.map_or(u32::MAX, SortId::get),
            )
        })
        .collect();
    let has_gpu = world.get_resource::<GpuAvailable>().is_some_and(GpuAvailable::get);
    let (frame, stamp) =
        (world.resource::<FrameCount>().0, world.resource::<SortedEntities>().ids.now());
    let mut previous = std::mem::take(&mut world.resource_mut::<SortedEntities>().results);
    let mut previous_members = std::mem::take(&mut *members);
    let mut positions = HashMap::new();
    world.resource_mut::<Requests>().clear();

    for (entity, origin, ruler, own_id) in origins {
        let SortOrigin { order, limit, filter, .. } = origin;
        let mut result = previous.remove(&entity);
        if origin.on_gpu && has_gpu {
            let members = members.entry(filter.marker).or_insert_with(|| {
                let known = previous_members.remove(&filter.marker);
                (filter.changed_members)(world, known.is_none())
                    .map(Arc::from)
                    .or(known)
                    .expect("insisted on")
            });
            let request =
                Request { frame, stamp, ruler, order, limit, own_id, members: members.clone() };
            world.resource_mut::<Requests>().insert(entity, request);
        } else {
            let positions =
                positions.entry(filter.marker).or_insert_with(|| (filter.positions)(world));
            let mut pairs = result.take().map(|sorted| sorted.pairs).unwrap_or_default();
            let keyed = |&(id, position): &(u32, Vec3)| {
                let distance =
                    if position.is_finite() { ruler.measure(position) } else { f32::NAN };
                KeyedId::new(distance.encode(order), id)
            };
            emptied(&mut pairs, positions.len())
                .extend(positions.iter().filter(|&&(id, _)| id != own_id).map(keyed));
            keep_first_sorted(&mut pairs, limit);
            result = Some(Sorted { frame, stamp, order, pairs });
        }
        world
            .resource_mut::<SortedEntities>()
            .results
            .extend(result.map(|sorted| (entity, sorted)));
    }
}

fn keep_first_sorted(pairs: &mut Vec<KeyedId>, limit: Option<u32>) {
    if let Some(limit) = limit.map(|limit| limit as usize).filter(|&limit| limit < pairs.len()) {
        pairs.select_nth_unstable(limit);
        pairs.truncate(limit);
    }
    KeyedId::sort(pairs);
}
