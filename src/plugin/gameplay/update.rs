//! Each frame's work for the origins: sorting on the CPU, or asking the GPU to.

use bevy::{diagnostic::FrameCount, ecs::component::ComponentId, prelude::*};

use super::{
    on_cpu::order_on_cpu,
    origin::SortOrigin,
    readback::{GpuRoom, Request, Requests},
    sorted::SortedEntities,
};
use crate::{
    SortError,
    plugin::{
        errors::Problems,
        ruler::{Ruler, forward},
        sources::{
            ids::{Ids, SortId},
            marks::DepthSorted,
            roll::Rolls,
        },
    },
};

/// The frames after which an order from the GPU is taken not to come.
const OVERDUE: u32 = 8;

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
    let entities = world.resource::<Ids>().length();
    let has_gpu = world.resource::<GpuRoom>().fits(entities);
    let limited = origins.iter().filter(|(_, origin, ..)| origin.limit.is_some()).count() as u32;
    let frame = world.resource::<FrameCount>().0;
    let mut previous = std::mem::take(&mut world.resource_mut::<SortedEntities>().results);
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
        let mut result = previous.remove(&entity);
        let asks_gpu = origin.on_gpu
            && has_gpu
            && keeper.is_some()
            && !origin.limit.is_some_and(|limit| is_cheaper_on_cpu(limit, entities, limited));
        // One that has come from the CPU may have to wait for kernels.
        let is_overdue = origin.limit.is_some()
            && result.as_ref().is_some_and(|sorted| frame.wrapping_sub(sorted.frame) > OVERDUE);
        if !asks_gpu || is_overdue {
            let mut pairs = result.map(|sorted| sorted.pairs).unwrap_or_default();
            match keeper {
                Some(keeper) => order_on_cpu(&request, keeper.points(world), &mut pairs),
                None => pairs.clear(),
            }
            result = Some(request.answer(pairs));
        }
        if asks_gpu {
            world.resource_mut::<Requests>().insert(entity, request);
        }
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

/// Whether an origin's search, and its share of copying the entities, take the CPU less time than
/// asking the GPU. The unit is the time to copy one.
fn is_cheaper_on_cpu(limit: u32, entities: u32, limited_origins: u32) -> bool {
    const EACH_FOUND: u32 = 16;
    const ASKING_THE_GPU: u32 = 16_384;
    limit.min(entities).saturating_mul(EACH_FOUND).saturating_add(entities / limited_origins)
        < ASKING_THE_GPU
}
