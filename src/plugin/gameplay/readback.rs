//! Sorts for origins on the GPU, and brings the results back without waiting for them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering},
};

use bevy::{
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{Extract, RenderApp},
};
use encase::ShaderType;

use super::sorted::{Sorted, SortedEntities};
use crate::{
    Order,
    gpu::buffers::WORD,
    key::KeyType,
    plugin::{
        engine::{COUNT_OFFSET, Engine, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
        followers::{Follower, Followers},
        keyed_id::KeyedId,
        mailbox::Mailbox,
        ruler::Ruler,
        schedule::{IntoStep, Step},
        sources::{roll::Roll, table::EntityTable},
        status::Unready,
    },
};

const KEYS: KernelName = KernelName::new("kernels/entities/origin_keys.wgsl");

/// With this many results on their way, an origin sits out a frame.
const MAX_IN_FLIGHT: usize = 4;

pub(crate) fn finish(app: &mut App) {
    Mailbox::<Answer>::install(app);
    let room = app.world().resource::<GpuRoom>().clone();
    // Until the renderer has started and knows better.
    room.set(u32::MAX);
    app.sub_app_mut(RenderApp).insert_resource(room);
}

pub(crate) fn receive() -> impl Step {
    receive_answers.when(Mailbox::<Answer>::has_mail)
}

pub(crate) fn extract() -> impl Step {
    let in_use = |requests: Extract<Res<Requests>>, followers: Query<(), With<Request>>| {
        !(requests.is_empty() && followers.is_empty())
    };
    extract_requests.when(in_use)
}

pub(crate) fn prepare() -> impl Step {
    prepare_origins.when(any_with_component::<Request>)
}

/// One more than the most ids that the GPU can sort, so 0 if it cannot sort. It is in both worlds.
#[derive(Resource, Clone, Default)]
pub(crate) struct GpuRoom(Arc<AtomicU32>);

impl GpuRoom {
    pub fn set(&self, room: u32) {
        self.0.store(room, Ordering::Relaxed);
    }

    pub(super) fn fits(&self, ids: u32) -> bool {
        ids < self.0.load(Ordering::Relaxed)
    }
}

/// This frame's origins that sort on the GPU.
#[derive(Resource, Default, Deref, DerefMut)]
pub(super) struct Requests(EntityHashMap<Request>);

#[derive(Component, Clone)]
#[require(GpuOrigin)]
pub(super) struct Request {
    pub frame: u32,
    pub roll: Arc<Roll>,
    pub ruler: Ruler,
    pub position: Vec3,
    pub order: Order,
    pub limit: Option<u32>,
    pub own_id: u32,
}

/// An origin and its order.
pub(super) struct Answer(Entity, Sorted);

fn receive_answers(
    mailbox: Res<Mailbox<Answer>>,
    requests: Res<Requests>,
    mut sorted: ResMut<SortedEntities>,
) {
    for Answer(origin, order) in mailbox.take() {
        // The CPU may have answered for a later frame.
        let is_later = |known: &Sorted| known.frame.wrapping_sub(order.frame).cast_signed() > 0;
        if requests.contains_key(&origin) && !sorted.results.get(&origin).is_some_and(is_later) {
            sorted.results.insert(origin, order);
        }
    }
}

#[derive(Component, Default)]
pub(crate) struct GpuOrigin {
    uniform: Mirror,
    roll: Mirror,
    order: GpuOrder,
    staging: Vec<Arc<Staging>>,
    /// If it is sorted in this frame.
    readback: Option<Readback>,
}

#[derive(Clone)]
struct Readback {
    origin: Entity,
    request: Request,
    count: u32,
    staging: Arc<Staging>,
    mailbox: Mailbox<Answer>,
}

/// Holds a count, then `capacity` keys, then as many ids.
struct Staging {
    buffer: wgpu::Buffer,
    capacity: u32,
    is_busy: AtomicBool,
}

/// `Origin` in `origin_keys.wgsl`.
#[derive(ShaderType)]
pub(super) struct Uniform {
    ruler: Ruler,
    position: Vec3,
    flip: u32,
    own_id: u32,
}

fn extract_requests(mut followers: Followers<Request>, requests: Extract<Res<Requests>>) {
    followers.follow(requests.iter().map(|(&origin, request)| (origin, request.clone())));
}

fn prepare_origins(
    mut engine: If<ResMut<Engine>>,
    mut origins: Query<(&Follower, &Request, &mut GpuOrigin)>,
    table: Res<EntityTable>,
    (mailbox, room): (Res<Mailbox<Answer>>, Res<GpuRoom>),
) {
    for (&Follower(origin), request, mut gpu) in &mut origins {
        gpu.readback = None;
        if table.length == 0 {
            mailbox.send(Answer(origin, request.answer(Vec::new())));
            continue;
        }
        let count = table.length.min(request.limit.unwrap_or(u32::MAX));
        let Some(staging) = gpu.idle_staging(&engine, count).filter(|_| room.fits(table.length))
        else {
            continue;
        };
        match gpu.order.prepare(&mut engine, OrderSpec::new(KEYS, table.length)) {
            Ok(()) => {
                let Request { ruler, position, order, own_id, .. } = *request;
                gpu.uniform.set(
                    &engine,
                    &Uniform { ruler, position, flip: KeyType::Float.flip(order), own_id },
                );
                gpu.roll.set_bytes(&engine, bytemuck::cast_slice(&request.roll.bits));
                gpu.readback = Some(Readback {
                    origin,
                    request: request.clone(),
                    count,
                    staging,
                    mailbox: mailbox.clone(),
                });
            }
            Err(Unready::Failed(_)) => room.set(0),
            Err(_) => {}
        }
    }
}

impl Request {
    pub fn answer(&self, pairs: Vec<KeyedId>) -> Sorted {
        Sorted { frame: self.frame, roll: self.roll.clone(), order: self.order, pairs }
    }
}

impl GpuOrigin {
    pub fn record<'a>(&'a self, recording: &mut Recording<'a>, table: &'a EntityTable) {
        let Some(Readback { origin, request, count, staging, mailbox }) = self.readback.clone()
        else {
            return;
        };
        self.order.record(recording, || {
            vec![
                ("origin", self.uniform.binding()),
                ("bounds", table.bounds.binding()),
                ("roll", self.roll.binding()),
            ]
        });
        staging.is_busy.store(true, Ordering::Relaxed);
        let (order, is_alive) = (&self.order, recording.engine.life_sign());
        recording.after_pass(move |encoder| {
            let (buffer, size) = (&staging.buffer.clone(), u64::from(count) * WORD);
            let ids_offset = (1 + u64::from(staging.capacity)) * WORD;
            encoder.copy_buffer_to_buffer(order.draw_args(), COUNT_OFFSET, buffer, 0, WORD);
            encoder.copy_buffer_to_buffer(order.keys.buffer(), 0, buffer, WORD, size);
            encoder.copy_buffer_to_buffer(order.ids.buffer(), 0, buffer, ids_offset, size);
            encoder.map_buffer_on_submit(buffer, wgpu::MapMode::Read, .., move |mapped| {
                // It fails only with the device, and then all this is made anew.
                if mapped.is_ok() && is_alive() {
                    mailbox.send(Answer(origin, request.answer(staging.take_pairs(count))));
                }
            });
        });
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

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Uniform { ruler, position, flip, own_id } == "Origin"
            in "kernels/entities/origin_keys.wgsl"
    );
}
