//! Sorts for origins on the GPU, and brings the results back without waiting for them.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use bevy::{
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{Extract, GpuResourceAppExt, Render, RenderApp},
};
use encase::ShaderType;

use super::Sorted;
use crate::{
    Order, SortedEntities,
    gpu::buffers::WORD,
    key::KeyType,
    plugin::{
        Prepare,
        activity::Feature,
        buffers::Mirror,
        engine::Engine,
        entities::{Stamp, table::EntityTable},
        keyed_id::KeyedId,
        order::{COUNT_OFFSET, GpuOrder, KeyKernel, Keys},
        viewpoint::Ruler,
    },
};

/// With this many results on their way, an origin sits out a frame.
const MAX_IN_FLIGHT: usize = 4;

pub(crate) fn finish(app: &mut App) {
    let inbox = Inbox::default();
    app.insert_resource(inbox.clone())
        .sub_app_mut(RenderApp)
        .insert_resource(inbox)
        .init_gpu_resource::<GpuOrigins>()
        .add_systems(ExtractSchedule, extract_requests.in_set(Feature::Origins))
        .add_systems(Render, sort_origins.in_set(Prepare::Gameplay).in_set(Feature::Origins));
}

/// This frame's origins that sort on the GPU.
#[derive(Resource, Default, Deref, DerefMut)]
pub(super) struct Requests(EntityHashMap<Request>);

#[derive(Clone)]
pub(super) struct Request {
    pub frame: u32,
    pub stamp: Stamp,
    pub ruler: Ruler,
    pub order: Order,
    pub limit: Option<u32>,
    pub own_id: u32,
    /// A bit for each id.
    pub members: Arc<[u32]>,
}

/// Each origin's latest result that the main world has not taken yet.
#[derive(Resource, Clone, Default)]
pub(super) struct Inbox(Arc<Mutex<EntityHashMap<Sorted>>>);

pub(super) fn has_mail(inbox: Option<Res<Inbox>>) -> bool {
    inbox.is_some_and(|inbox| !inbox.0.lock().unwrap().is_empty())
}

pub(super) fn receive(
    inbox: Res<Inbox>,
    requests: Res<Requests>,
    mut sorted: ResMut<SortedEntities>,
) {
    for (origin, result) in inbox.0.lock().unwrap().drain() {
        if requests.contains_key(&origin) && sorted.ids.same_numbering(result.stamp) {
            sorted.results.insert(origin, result);
        }
    }
}

#[derive(Resource, Default)]
struct GpuOrigins(EntityHashMap<GpuOrigin>);

struct GpuOrigin {
    request: Request,
    uniform: Mirror,
    members: Mirror,
    order: Option<GpuOrder>,
    staging: Vec<Arc<Staging>>,
}

/// Holds a count, then `capacity` keys, then as many ids.
struct Staging {
    buffer: wgpu::Buffer,
    capacity: u32,
    is_busy: AtomicBool,
}

/// `Origin` in `origin_keys.wgsl`.
#[derive(ShaderType)]
struct Uniform {
    ruler: Ruler,
    flip: u32,
    own_id: u32,
}

fn extract_requests(mut origins: If<ResMut<GpuOrigins>>, requests: Extract<Res<Requests>>) {
    let mut previous = std::mem::take(&mut origins.0.0);
    for (&entity, request) in requests.iter() {
        let request = request.clone();
        let origin = match previous.remove(&entity) {
            Some(origin) => GpuOrigin { request, ..origin },
            None => GpuOrigin {
                request,
                uniform: default(),
                members: default(),
                order: None,
                staging: Vec::new(),
            },
        };
        origins.0.0.insert(entity, origin);
    }
}

fn sort_origins(
    engine: If<ResMut<Engine>>,
    mut origins: ResMut<GpuOrigins>,
    table: Res<EntityTable>,
    inbox: Res<Inbox>,
) {
    let engine = engine.into_inner().into_inner();
    if table.check_limit(engine).is_err() {
        return;
    }
    for (&entity, origin) in &mut origins.0 {
        origin.queue(engine, &table, entity, &inbox);
    }
}

impl GpuOrigin {
    fn queue(
        &mut self,
        engine: &mut Engine,
        table: &EntityTable,
        entity: Entity,
        inbox: &Inbox,
    ) -> Option<()> {
        let Request { frame, stamp, ruler, order, limit, own_id, .. } = self.request;
        let wanted = table.length.min(limit.unwrap_or(u32::MAX));
        let staging = self.idle_staging(engine, wanted)?;
        let keys = KeyKernel {
            keys: Keys::Origin,
            buffers: vec![
                (
                    "origin",
                    self.uniform
                        .set(engine, &Uniform { ruler, flip: KeyType::Float.flip(order), own_id }),
                ),
                ("bounds", table.bounds.binding()),
                (
                    "members",
                    self.members.set_bytes(engine, bytemuck::cast_slice(&self.request.members)),
                ),
            ],
            length: table.length,
            presorted: None,
        };
        let sorted = self.order.get_or_insert_with(|| GpuOrder::new(engine));
        sorted.queue(engine, keys)?;

        staging.is_busy.store(true, Ordering::Relaxed);
        let [args, keys, ids] =
            [&sorted.draw_args, sorted.keys.buffer(), sorted.ids.buffer()].map(Clone::clone);
        let (inbox, is_alive) = (inbox.clone(), engine.life_sign());
        engine.after_pass(move |encoder| {
            let (buffer, size) = (&staging.buffer.clone(), u64::from(wanted) * WORD);
            encoder.copy_buffer_to_buffer(&args, COUNT_OFFSET, buffer, 0, WORD);
            encoder.copy_buffer_to_buffer(&keys, 0, buffer, WORD, size);
            encoder.copy_buffer_to_buffer(
                &ids,
                0,
                buffer,
                (1 + u64::from(staging.capacity)) * WORD,
                size,
            );
            encoder.map_buffer_on_submit(buffer, wgpu::MapMode::Read, .., move |mapped| {
                // It fails only with the device, and then all this is made anew.
                if mapped.is_ok() && is_alive() {
                    let pairs = staging.take_pairs(wanted);
                    inbox.0.lock().unwrap().insert(entity, Sorted { frame, stamp, order, pairs });
                }
            });
        });
        Some(())
    }

    fn idle_staging(&mut self, engine: &Engine, wanted: u32) -> Option<Arc<Staging>> {
        let capacity = wanted.next_power_of_two();
        let is_busy = |staging: &Arc<Staging>| staging.is_busy.load(Ordering::Acquire);
        self.staging.retain(|staging| staging.capacity == capacity || is_busy(staging));
        if self.staging.iter().all(is_busy) && self.staging.len() < MAX_IN_FLIGHT {
            let buffer = engine.device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("gpu_sort readback"),
                size: (1 + 2 * u64::from(capacity)) * WORD,
                usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
                mapped_at_creation: false,
            });
            self.staging.push(Arc::new(Staging { buffer, capacity, is_busy: false.into() }));
        }
        self.staging
            .iter()
            .find(|staging| staging.capacity == capacity && !is_busy(staging))
            .cloned()
    }
}

impl Staging {
    fn take_pairs(&self, wanted: u32) -> Vec<KeyedId> {
        let mapped = self.buffer.get_mapped_range(..);
        let (count, words) =
            bytemuck::cast_slice::<u8, u32>(&mapped).split_first().expect("a count");
        let (keys, ids) = words.split_at(self.capacity as usize);
        let pairs = keys
            .iter()
            .zip(ids)
            .map(|(&key, &id)| KeyedId::new(key, id))
            .take(wanted.min(*count) as usize)
            .collect();
        drop(mapped);
        self.buffer.unmap();
        self.is_busy.store(false, Ordering::Release);
        pairs
    }
}
