//! Sorting a user's `ShaderBuffer`s, with no render-world code of theirs.

mod history;

use std::sync::Arc;

use bevy::{
    ecs::change_detection::Tick,
    prelude::*,
    render::{
        Extract,
        render_asset::{ExtractedAssets, RenderAssets},
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
};
use wgpu::Buffer;

use self::history::{History, SortedParts};
use super::{
    engine::{Engine, Recording},
    errors::{Problems, need_plugin},
    followers::{Follower, Followers, in_use},
    mailbox::Mailbox,
    schedule::{IntoStep, Step},
    sources::assets::{loaded, loaded_with_word, shader_text},
    status::{Prepared, Status, Unready},
};
use crate::{
    SortSpec,
    gpu::{PreparedSort, SortBuffers},
    spec::{Elements, Values},
};

/// Sorts buffers in place, in [`GpuSortSystems::Sort`](crate::GpuSortSystems::Sort), as soon as they
/// have loaded and the kernels have compiled. [`BuffersSorted`] says when that has happened.
///
/// Indices say where each key was when you last wrote the keys, which you may do at any time. Keys
/// that are exactly as the last sort left them count as not written, unless their asset has changed.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::{BufferSort, SortSpec}};
/// # let (scores, players) = (Handle::default(), Handle::default());
/// let ranking = BufferSort::new(SortSpec::pairs::<f32>(1_000).descending(), scores).values(players).once();
/// ```
#[derive(Component, Clone, Debug, PartialEq, Reflect)]
#[reflect(Component, Clone)]
#[type_path = "bevy_gpu_sort::plugin::buffer_sort"]
#[component(on_add = need_plugin)]
pub struct BufferSort {
    /// What to sort, and how.
    pub spec: SortSpec,
    /// The keys, or the records or elements that hold them.
    pub keys: Handle<ShaderBuffer>,
    /// The values, or the place for the indices.
    pub values: Option<Handle<ShaderBuffer>>,
    /// The offsets of the segments.
    pub offsets: Option<Handle<ShaderBuffer>>,
    /// A buffer, and which of its words is the count.
    pub count: Option<(Handle<ShaderBuffer>, u32)>,
    /// Plain WGSL that replaces the spec's comparator, or else gives it a
    /// [`key_function`](SortSpec::key_function). Changes to the asset take effect.
    pub shader: Option<Handle<Shader>>,
    /// Sorts only after this component or its shader has changed, instead of every frame.
    pub once: bool,
}

impl BufferSort {
    /// Sorts `keys` every frame.
    pub fn new(spec: SortSpec, keys: Handle<ShaderBuffer>) -> Self {
        Self { spec, keys, values: None, offsets: None, count: None, shader: None, once: false }
    }

    /// Sets [`values`](Self#structfield.values).
    pub fn values(self, values: Handle<ShaderBuffer>) -> Self {
        Self { values: Some(values), ..self }
    }

    /// Sets [`once`](Self#structfield.once).
    pub fn once(self) -> Self {
        Self { once: true, ..self }
    }
}

/// Triggered in the main world after a [`BufferSort`] first runs, and again after each change to it.
/// GPU work and readbacks from then on see the sorted buffers.
#[derive(EntityEvent, Clone, Copy, Debug, Reflect)]
#[type_path = "bevy_gpu_sort::plugin::buffer_sort"]
pub struct BuffersSorted {
    /// The entity with the [`BufferSort`].
    pub entity: Entity,
}

pub(super) fn finish(app: &mut App) {
    Mailbox::<BuffersSorted>::install(app);
}

pub(super) fn receive() -> impl Step {
    announce.when(Mailbox::<BuffersSorted>::has_mail)
}

pub(super) fn extract() -> impl Step {
    extract_requests.when(in_use::<BufferSort, Request>)
}

pub(super) fn prepare() -> impl Step {
    prepare_sorts.when(any_with_component::<Request>)
}

fn announce(mailbox: Res<Mailbox<BuffersSorted>>, mut commands: Commands) {
    mailbox.take().into_iter().for_each(|sorted| commands.trigger(sorted));
}

#[derive(Component)]
#[require(GpuBufferSort)]
struct Request {
    /// With its shader's text in its spec.
    sort: Status<BufferSort>,
    changed: Tick,
}

#[derive(Component, Default)]
pub(super) struct GpuBufferSort {
    /// The version of the request that has run.
    has_run: Option<(Tick, SortSpec)>,
    prepared: Prepared<Inputs, Ready>,
    /// It outlasts a time in which the sort does not run.
    history: Option<History>,
}

/// Everything that a prepared sort depends on.
#[derive(PartialEq)]
struct Inputs {
    spec: SortSpec,
    keys: Buffer,
    values: Option<Buffer>,
    offsets: Option<Buffer>,
    count: Option<(Buffer, u32)>,
    needs_history: bool,
}

struct Ready {
    sort: Arc<PreparedSort>,
    capacity: u32,
    /// If it needs a history.
    parts: Option<SortedParts>,
}

fn extract_requests(
    mut followers: Followers<Request>,
    sorts: Extract<Query<(Entity, Ref<BufferSort>)>>,
    shaders: Extract<Res<Assets<Shader>>>,
    followed: Query<&Follower, With<GpuBufferSort>>,
    world: Extract<&World>,
) {
    let with_shader = |mut sort: BufferSort| {
        if let Some(shader) = &sort.shader {
            let wgsl = shader_text(&shaders, shader.id())?.into();
            let is_comparator = matches!(sort.spec.elements, Elements::Comparator(_));
            let function = if is_comparator { Elements::Comparator } else { Elements::KeyFunction };
            sort.spec = sort.spec.of(function(wgsl));
        }
        Ok(sort)
    };
    let request = |sort: Ref<BufferSort>| Request {
        sort: with_shader(BufferSort::clone(&sort)),
        changed: sort.last_changed(),
    };
    // A disabled sort keeps its follower, which knows whether it has run.
    let disabled = followed
        .iter()
        .map(|&Follower(entity)| entity)
        .filter(|&entity| !sorts.contains(entity) && world.get::<BufferSort>(entity).is_some());
    let waiting = || Request { sort: Err(Unready::Loading), changed: default() };
    let enabled = sorts.iter().map(|(entity, sort)| (entity, request(sort)));
    followers.follow(enabled.chain(disabled.map(|entity| (entity, waiting()))));
}

fn prepare_sorts(
    mut engine: If<ResMut<Engine>>,
    mut sorts: Query<(&Follower, &Request, &mut GpuBufferSort)>,
    mut problems: ResMut<Problems>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
    uploads: Res<ExtractedAssets<GpuShaderBuffer>>,
    mailbox: Res<Mailbox<BuffersSorted>>,
) {
    for (&Follower(entity), request, gpu) in &mut sorts {
        let gpu = gpu.into_inner();
        if let Some(history) = &mut gpu.history {
            history.is_written |= uploads.added.contains(&history.asset);
        }
        let version = request.sort.as_ref().ok().map(|sort| (request.changed, sort.spec.clone()));
        let is_new = gpu.has_run != version;
        let sort =
            problems.note(entity, "BufferSort", request.sort.as_ref().map_err(Unready::clone));
        let Some(sort) = sort.ok().filter(|sort| is_new || !sort.once) else {
            // Frees the scratch.
            gpu.prepared = default();
            continue;
        };
        let prepared =
            gpu.prepared.update(Inputs::new(sort, &buffers), |inputs| inputs.prepare(&mut engine));
        let Ok(ready) = problems.note(entity, "BufferSort", prepared) else { continue };
        gpu.history.take_if(|it| !ready.parts.as_ref().is_some_and(|parts| it.is_of(parts)));
        if let Some(parts) = &ready.parts {
            let new = || History::new(&engine, sort.keys.id(), parts);
            gpu.history.get_or_insert_with(new).prepare(&engine, parts);
        }
        if is_new {
            gpu.has_run = version;
            mailbox.send(BuffersSorted { entity });
        }
    }
}

impl Inputs {
    fn new(sort: &BufferSort, assets: &RenderAssets<GpuShaderBuffer>) -> Status<Self> {
        let optional = |handle: &Option<_>| {
            handle.as_ref().map(|handle| loaded(assets, handle).cloned()).transpose()
        };
        Ok(Self {
            spec: sort.spec.clone(),
            keys: loaded(assets, &sort.keys)?.clone(),
            values: optional(&sort.values)?,
            offsets: optional(&sort.offsets)?,
            count: loaded_with_word(assets, &sort.count)?
                .map(|(buffer, word)| (buffer.clone(), word)),
            needs_history: !sort.once && sort.spec.values == Values::Indices,
        })
    }

    fn prepare(&self, engine: &mut Engine) -> Status<Ready> {
        let mut buffers = SortBuffers::new(&self.keys);
        buffers = self.values.iter().fold(buffers, SortBuffers::values);
        buffers = self.offsets.iter().fold(buffers, SortBuffers::offsets);
        buffers =
            self.count.iter().fold(buffers, |buffers, (count, word)| buffers.count(count, *word));
        let (sorter, plan, bindings) =
            engine.checked(|sorter| sorter.plan_sort(&self.spec, buffers, sorter.tuning()))?;
        let parts = if self.needs_history { SortedParts::new(engine, &bindings)? } else { None };
        Ok(Ready {
            sort: sorter.instantiate(&plan, &bindings)?.into(),
            capacity: self.spec.capacity,
            parts,
        })
    }
}

impl GpuBufferSort {
    pub fn record<'a>(&'a self, recording: &mut Recording<'a>) {
        let Some(Ready { sort, capacity, parts }) = self.prepared.ready() else { return };
        let sort = |recording: &mut Recording<'a>| recording.sort(sort, *capacity);
        match self.history.as_ref().zip(parts.as_ref()) {
            Some((history, parts)) => history.record_around(recording, parts, sort),
            None => sort(recording),
        }
    }
}
