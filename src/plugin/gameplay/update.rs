//! Each frame's work for the origins: sorting on the CPU, or asking the GPU to.

use bevy::{
    diagnostic::FrameCount, ecs::component::ComponentId, platform::collections::HashMap, prelude::*,
};

use super::{
    origin::SortOrigin,
    readback::{GpuRoom, Request, Requests},
    sorted::SortedEntities,
};
use crate::{
    SortError,
    key::Encoding,
    plugin::{
        errors::Problems,
        keyed_id::KeyedId,
        lists::emptied,
        ruler::{Ruler, forward},
        sources::{
            ids::{Ids, SortId},
            marks::DepthSorted,
            roll::Rolls,
        },
    },
};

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
        &mut SortOrigin,
        &GlobalTransform,
        Option<&Projection>,
        Option<&SortId>,
    )>,
    mut rolls: Local<Rolls>,
) {
    let registry = world.get_resource::<AppTypeRegistry>().cloned().unwrap_or_default();
    let origins: Vec<_> = (origins.iter_mut(world))
        .map(|(entity, mut origin, transform, projection, id)| {
            if origin.is_changed()
                && let Some(marker) = &mut origin.bypass_change_detection().only
            {
                marker.take_name_from(&registry.read());
            }
            let ruler = Ruler::new(origin.metric, forward(transform), projection);
            (
                entity,
                origin.clone(),
                ruler,
                transform.translation(),
                id.map_or(u32::MAX, SortId::get),
            )
        })
        .collect();
    let has_gpu = world.resource::<GpuRoom>().fits(world.resource::<Ids>().length());
    let frame = world.resource::<FrameCount>().0;
    let mut previous = std::mem::take(&mut world.resource_mut::<SortedEntities>().results);
    let mut positions = HashMap::new();
    world.resource_mut::<Requests>().clear();

    for (entity, origin, ruler, position, own_id) in origins {
        let wanted = wanted_components(world, &origin).inspect_err(|error| {
            world.resource_mut::<Problems>().report(entity, "SortOrigin", error.clone())
        });
        let mut keeper = wanted.as_ref().ok().map(|wanted| rolls.keeper(world, wanted));
        let roll = keeper.as_mut().map_or_else(default, |keeper| keeper.roll(world));
        let request = Request {
            frame,
            roll,
            ruler,
            position,
            order: origin.order,
            limit: origin.limit,
            own_id,
        };
        let earlier = previous.remove(&entity);
        let result = match wanted.ok().zip(keeper) {
            None => Some(request.answer(Vec::new())),
            Some(_) if origin.on_gpu && has_gpu => {
                world.resource_mut::<Requests>().insert(entity, request);
                earlier
            }
            Some((wanted, keeper)) => {
                let positions = positions.entry(wanted).or_insert_with(|| keeper.positions(world));
                let mut pairs = earlier.map(|sorted| sorted.pairs).unwrap_or_default();
                sort_on_cpu(&request, positions, &mut pairs);
                Some(request.answer(pairs))
            }
        };
        world
            .resource_mut::<SortedEntities>()
            .results
            .extend(result.map(|sorted| (entity, sorted)));
    }
    rolls.sweep();
}

/// What an entity needs to be in an origin's order.
fn wanted_components(
    world: &mut World,
    origin: &SortOrigin,
) -> Result<[ComponentId; 2], SortError> {
    origin.metric.check()?;
    let mark = world.register_component::<DepthSorted>();
    Ok([mark, origin.only.as_ref().map_or(Ok(mark), |marker| marker.find(world))?])
}

fn sort_on_cpu(request: &Request, positions: &[(u32, Vec3)], pairs: &mut Vec<KeyedId>) {
    let Request { ruler, position: from, order, own_id, limit, .. } = *request;
    let keyed = |&(id, position): &(u32, Vec3)| {
        let distance = if position.is_finite() { ruler.measure(position - from) } else { f32::NAN };
        KeyedId::new(distance.encode(order), id)
    };
    emptied(pairs, positions.len())
        .extend(positions.iter().filter(|&&(id, _)| id != own_id).map(keyed));
    keep_first_sorted(pairs, limit);
}

fn keep_first_sorted(pairs: &mut Vec<KeyedId>, limit: Option<u32>) {
    if let Some(limit) = limit.map(|limit| limit as usize).filter(|&limit| limit < pairs.len()) {
        pairs.select_nth_unstable(limit);
        pairs.truncate(limit);
    }
    KeyedId::sort(pairs);
}
