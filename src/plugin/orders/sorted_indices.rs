//! The cameras' orders, as users' render code gets them.

use std::{ops::Range, sync::Arc};

use bevy::{
    ecs::entity::EntityHashMap,
    prelude::*,
    render::{
        render_resource::{
            BindGroup, BindGroupEntries, BindGroupLayoutDescriptor, BindGroupLayoutEntries, Buffer,
            PipelineCache, ShaderStages, binding_types::storage_buffer_read_only_sized,
        },
        renderer::RenderDevice,
    },
};

use super::view::ViewOrders;
use crate::{
    Order, SortError,
    key::Encoding,
    plugin::{
        engine::{Engine, GpuOrder},
        errors::{Errors, Problems},
        followers::Follower,
        schedule::{IntoStep, Step},
        sources::{
            cameras::View,
            particles::{Emitter, Particles},
            table::EntityTable,
        },
    },
};

pub(crate) fn publish() -> impl Step {
    let in_use = |sorted: Res<SortedIndices>,
                  problems: Res<Problems>,
                  followers: Query<(), With<Follower>>| {
        !(followers.is_empty()
            && sorted.views.is_empty()
            && sorted.particle_ids.is_empty()
            && problems.is_quiet())
    };
    update.when(in_use)
}

/// Each view's sorted ids on the GPU, in the render world.
///
/// It is up to date from `RenderSystems::PrepareBindGroups` on, and the buffers hold this frame's
/// order from [`GpuSortSystems::Consume`](crate::GpuSortSystems::Consume) on. Views are the render
/// world's entities of 3D cameras.
#[derive(Resource, Default)]
pub struct SortedIndices {
    views: EntityHashMap<[Result<SortedIds, NoOrder>; 2]>,
    particle_ids: Arc<EntityHashMap<Range<u32>>>,
    errors: Errors,
}

/// Why a view has no [`SortedIds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoOrder {
    /// There are no such elements in the world, or the view is no active 3D camera.
    #[error("there is nothing to sort")]
    Empty,
    /// Kernels are still compiling, or the device cannot do the sort.
    #[error("the order is not ready")]
    NotReady,
}

/// What one view sees, from back to front. The buffers may be others next frame.
///
/// A [`SortGroup`](crate::SortGroup) does not show here: its meshes have their own places, and the particles
/// that the plugin draws for it come first.
#[derive(Clone, Debug)]
pub struct SortedIds {
    /// A `u32` id for each element.
    pub ids: Buffer,
    /// A `u32` key for each element. They ascend.
    pub keys: Buffer,
    /// The five words `6, count, 0, 0, 0`: arguments for `draw_indirect` or `draw_indexed_indirect`
    /// of one quad for each element.
    pub draw_args: Buffer,
}

impl SortedIds {
    /// The depth, less any bias, that one of [`keys`](Self::keys) stands for. It is NaN for what is pinned.
    pub fn depth(key: u32) -> f32 {
        f32::decode(key, Order::Descending)
    }

    /// The layout for the WGSL module `bevy_gpu_sort::api::sorted`.
    pub fn bind_group_layout() -> BindGroupLayoutDescriptor {
        let buffer = storage_buffer_read_only_sized(false, None);
        let stages = ShaderStages::VERTEX_FRAGMENT | ShaderStages::COMPUTE;
        BindGroupLayoutDescriptor::new(
            "sorted ids",
            &BindGroupLayoutEntries::sequential(stages, (buffer, buffer, buffer)),
        )
    }

    /// A bind group of that layout.
    pub fn bind_group(&self, device: &RenderDevice, pipelines: &PipelineCache) -> BindGroup {
        let buffers = (
            self.ids.as_entire_binding(),
            self.keys.as_entire_binding(),
            self.draw_args.as_entire_binding(),
        );
        let layout = pipelines.get_bind_group_layout(&Self::bind_group_layout());
        device.create_bind_group("sorted ids", &layout, &BindGroupEntries::sequential(buffers))
    }
}

impl SortedIndices {
    /// The view's entities, by their [`SortId`](crate::SortId).
    pub fn entities(&self, view: Entity) -> Result<&SortedIds, NoOrder> {
        self.views.get(&view).ok_or(NoOrder::Empty)?[0].as_ref().map_err(|&why| why)
    }

    /// The view's particles, from all emitters. [`particle_ids`](Self::particle_ids) says whose they are.
    pub fn particles(&self, view: Entity) -> Result<&SortedIds, NoOrder> {
        self.views.get(&view).ok_or(NoOrder::Empty)?[1].as_ref().map_err(|&why| why)
    }

    /// This frame's ids of an emitter's particles, from the first of its range on. `source` is the
    /// main world's entity.
    pub fn particle_ids(&self, source: Entity) -> Option<Range<u32>> {
        self.particle_ids.get(&source).cloned()
    }

    /// Why an emitter, grid or buffer sort is left out, if it is. The error is also logged, once,
    /// and the main world has it in [`SortErrors`](crate::SortErrors).
    pub fn error(&self, source: Entity) -> Option<&SortError> {
        self.errors.get(source)
    }
}

fn ids_of(order: Option<&GpuOrder>, is_empty: bool) -> Result<SortedIds, NoOrder> {
    let order = order.ok_or(if is_empty { NoOrder::Empty } else { NoOrder::NotReady })?;
    let [ids, keys, draw_args] = [order.ids.buffer(), order.keys.buffer(), order.draw_args()]
        .map(|buffer| buffer.clone().into());
    Ok(SortedIds { ids, keys, draw_args })
}

fn update(
    mut sorted: ResMut<SortedIndices>,
    views: Query<(&View, &ViewOrders)>,
    emitters: Query<&Emitter>,
    engine: Option<Res<Engine>>,
    (table, particles, problems): (Res<EntityTable>, Res<Particles>, Res<Problems>),
) {
    let has_particles = match engine {
        Some(_) => particles.is_incomplete || !particles.roster.emitters.is_empty(),
        None => emitters.iter().any(|emitter| !emitter.is_hidden),
    };
    let orders = |orders: &ViewOrders| {
        let is_whole = !(particles.is_incomplete || orders.particles.is_incomplete);
        [
            ids_of(orders.entities.order.ready(), table.length == 0),
            ids_of(orders.particles.order.ready().filter(|_| is_whole), !has_particles),
        ]
    };
    let in_3d = views.iter().filter(|(view, _)| view.flat.is_none());
    sorted.views = in_3d.map(|(view, it)| (view.camera, orders(it))).collect();
    sorted.particle_ids = particles.roster.ids.clone();
    sorted.errors.clone_from(&problems.current);
}
