//! Sorting a user's `ShaderBuffer`s, with no render-world code of theirs.

use std::sync::{Arc, Mutex};

use bevy::{
    ecs::{change_detection::Tick, entity::EntityHashMap},
    prelude::*,
    render::{
        Extract, GpuResourceAppExt, Render, RenderApp,
        render_asset::RenderAssets,
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
};

use super::{Prepare, activity::Feature, engine::Engine, problems::Problems};
use crate::{
    SortError, SortSpec,
    gpu::{PreparedSort, SortBuffers},
    spec::Elements,
};

/// Sorts buffers in place, in [`GpuSortSystems::Sort`](crate::GpuSortSystems::Sort), as soon as they
/// have loaded and the kernels have compiled. [`BuffersSorted`] says when that has happened.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::{BufferSort, SortSpec}};
/// # let (scores, players) = (Handle::default(), Handle::default());
/// let ranking = BufferSort::new(SortSpec::pairs::<f32>(1_000).descending(), scores).values(players).once();
/// ```
#[derive(Component, Clone, Debug, PartialEq, Reflect)]
#[reflect(Component, Clone)]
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
pub struct BuffersSorted {
    /// The entity with the [`BufferSort`].
    pub entity: Entity,
}

pub(super) fn finish(app: &mut App) {
    let finished = Finished::default();
    app.insert_resource(finished.clone())
        .add_systems(
            First,
            announce.run_if(|finished: Res<Finished>| !finished.0.lock().unwrap().is_empty()),
        )
        .sub_app_mut(RenderApp)
        .insert_resource(finished)
        .init_gpu_resource::<Sorts>()
        .add_systems(ExtractSchedule, extract_sorts.in_set(Feature::BufferSorts))
        .add_systems(Render, queue_sorts.in_set(Prepare::Buffers).in_set(Feature::BufferSorts));
}

#[derive(Resource, Clone, Default)]
struct Finished(Arc<Mutex<Vec<Entity>>>);

fn announce(finished: Res<Finished>, mut commands: Commands) {
    finished
        .0
        .lock()
        .unwrap()
        .drain(..)
        .for_each(|entity| commands.trigger(BuffersSorted { entity }));
}

#[derive(Resource, Default)]
struct Sorts(EntityHashMap<Sort>);

struct Sort {
    /// With its shader's text in its spec.
    request: BufferSort,
    changed: Tick,
    has_run: bool,
    /// What came of preparing it with these buffers.
    prepared: Option<(Vec<wgpu::Buffer>, Result<Arc<PreparedSort>, SortError>)>,
}

fn extract_sorts(
    mut sorts: If<ResMut<Sorts>>,
    requests: Extract<Query<(Entity, Ref<BufferSort>)>>,
    shaders: Extract<Res<Assets<Shader>>>,
) {
    let mut previous = std::mem::take(&mut sorts.0.0);
    for (entity, component) in &requests {
        let (mut request, changed) = (BufferSort::clone(&component), component.last_changed());
        if let Some(shader) = &request.shader {
            let Some(wgsl) = shaders.get(shader).map(|shader| shader.source.as_str().into()) else {
                continue;
            };
            let is_comparator = matches!(request.spec.elements, Elements::Comparator(_));
            let function = if is_comparator { Elements::Comparator } else { Elements::KeyFunction };
            request.spec = request.spec.of(function(wgsl));
        }
        let sort = match previous.remove(&entity).filter(|sort| sort.request == request) {
            Some(sort) => {
                Sort { has_run: sort.has_run && sort.changed == changed, changed, ..sort }
            }
            None => Sort { request, changed, has_run: false, prepared: None },
        };
        sorts.0.0.insert(entity, sort);
    }
}

fn queue_sorts(
    mut engine: If<ResMut<Engine>>,
    mut sorts: ResMut<Sorts>,
    mut problems: ResMut<Problems>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
    finished: Res<Finished>,
) {
    for (&entity, sort) in
        sorts.0.iter_mut().filter(|(_, sort)| !(sort.request.once && sort.has_run))
    {
        match sort.prepare(&mut engine, &buffers) {
            Some(Ok(prepared)) => {
                engine.sort(&prepared, sort.request.spec.capacity);
                if !std::mem::replace(&mut sort.has_run, true) {
                    finished.0.lock().unwrap().push(entity);
                }
                // Frees the scratch.
                sort.prepared.take_if(|_| sort.request.once);
            }
            Some(Err(error)) => problems.report(entity, "BufferSort", error),
            None => {}
        }
    }
}

impl Sort {
    /// `None` while a buffer is loading or a kernel is compiling.
    fn prepare(
        &mut self,
        engine: &mut Engine,
        assets: &RenderAssets<GpuShaderBuffer>,
    ) -> Option<Result<Arc<PreparedSort>, SortError>> {
        let request = &self.request;
        let mut used = Vec::new();
        let mut load = |handle| {
            assets
                .get(handle)
                .map(|loaded| &*loaded.buffer)
                .inspect(|&buffer| used.push(buffer.clone()))
        };
        let mut buffers = SortBuffers::new(load(&request.keys)?);
        if let Some(values) = &request.values {
            buffers = buffers.values(load(values)?);
        }
        if let Some(offsets) = &request.offsets {
            buffers = buffers.offsets(load(offsets)?);
        }
        if let Some((count, word)) = &request.count {
            buffers = buffers.count(load(count)?, *word);
        }
        if self.prepared.as_ref().is_none_or(|(with, _)| *with != used) {
            let tuning = engine.sorter.tuning().clone();
            self.prepared = Some((used, engine.prepare_sort(&request.spec, buffers, &tuning)?));
        }
        self.prepared.as_ref().map(|(_, outcome)| outcome.clone())
    }
}
