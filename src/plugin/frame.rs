//! The frame's GPU work from top to bottom, and the start and end of a device and a frame.

use bevy::{
    ecs::query::QueryData,
    prelude::*,
    render::{
        GpuResourceAppExt, RenderApp, RenderPlugin, RenderStartup,
        diagnostic::RecordDiagnostics,
        render_resource::Buffer,
        renderer::{RenderContext, RenderGraph},
    },
};

#[cfg(feature = "draw_2d")]
use super::draw::in_2d::FlatLanes;
use super::{
    buffer_sort::GpuBufferSort,
    diagnostics::{Counts, GpuSortDiagnostics},
    engine::{COUNT_OFFSET, Engine, Recording, Reusable},
    errors::{Errors, Problems},
    followers::{Follower, forget_device},
    gameplay::{GpuOrigin, GpuRoom},
    mailbox::Mailbox,
    orders::ViewOrders,
    schedule::GpuSortSystems,
    sources::{
        cameras::View,
        particles::Particles,
        table::{EntityTable, max_entities},
    },
};
#[cfg(feature = "draw")]
use super::{
    draw::in_3d::ViewDraw,
    lanes::{meshes::MeshLanes, pieces::PieceLanes, triangles::SortedWithin},
    sources::{members::Members, pool::Pool},
};
use crate::gpu::buffers::WORD;

pub(super) fn finish(app: &mut App) {
    let render_plugins = app.get_added_plugins::<RenderPlugin>();
    let blocks = render_plugins.iter().any(|plugin| plugin.synchronous_pipeline_compilation);
    Mailbox::<Counts>::install(app);
    Mailbox::<Errors>::install(app);
    // Bevy's systems around it are exclusive, and waking a thread between them takes longer than it does.
    let record = |world: &mut World| world.run_system_cached(record).expect("all that it reads");
    app.sub_app_mut(RenderApp)
        .init_resource::<Counts>()
        .init_resource::<Problems>()
        .init_gpu_resource::<Reusable>()
        .add_systems(
            RenderStartup,
            (forget_device, move |world: &mut World| start(world, blocks)).chain(),
        )
        .add_systems(RenderGraph, record.run_if(may_have_work).in_set(GpuSortSystems::Sort));
}

pub(super) fn warn_of_no_gpu(cause: impl std::fmt::Display) {
    warn!(
        "No GPU sorting: {cause}. Particles, `SortedIndices`, `SpatialGrid` and `BufferSort` are unavailable; \
         `SortedEntities` and marked meshes are ordered on the CPU."
    );
}

fn start(world: &mut World, blocks: bool) {
    world.remove_resource::<Engine>();
    let engine = Engine::new(world, blocks).inspect_err(|error| warn_of_no_gpu(error));
    world.resource::<GpuRoom>().set(engine.as_ref().map_or(0, |engine| max_entities(engine) + 1));
    if let Ok(engine) = engine {
        world.insert_resource(engine);
    }
}

/// A 2D view has none without an emitter.
fn may_have_work(
    engine: Option<Res<Engine>>,
    followers: Query<Option<&View>, With<Follower>>,
) -> bool {
    engine.is_some() && followers.iter().any(|view| view.is_none_or(|view| view.flat.is_none()))
}

#[derive(QueryData)]
struct ViewState {
    view: &'static View,
    orders: &'static ViewOrders,
    #[cfg(feature = "draw")]
    drawing: Option<(
        &'static Members,
        &'static MeshLanes,
        &'static PieceLanes,
        &'static SortedWithin,
        &'static ViewDraw,
    )>,
}

fn record(
    engine: Res<Engine>,
    mut reusable: ResMut<Reusable>,
    (table, particles): (Res<EntityTable>, Res<Particles>),
    (buffer_sorts, views, origins): (Query<&GpuBufferSort>, Query<ViewState>, Query<&GpuOrigin>),
    #[cfg(feature = "draw")] pool: Option<Res<Pool>>,
    #[cfg(feature = "draw_2d")] flat_lanes: Query<(&FlatLanes, &ViewOrders)>,
    mut context: RenderContext,
) {
    let mut recording = Recording::new(&engine, &mut reusable);
    buffer_sorts.iter().for_each(|sort| sort.record(&mut recording));
    particles.record(&mut recording);
    // They read the same buffers, which wgpu then tracks once.
    views
        .iter()
        .for_each(|it| it.orders.particles.record_key_functions(&mut recording, &particles));
    for ViewStateItem { orders, .. } in views {
        orders.entities.record(&mut recording, &orders.viewpoint, &table);
        orders.particles.record(&mut recording, &orders.viewpoint, &particles);
    }
    #[cfg(feature = "draw")]
    if let Some(pool) = &pool {
        pool.record(&mut recording);
        views.iter().for_each(|view| record_drawing(&mut recording, view, (&particles, pool)));
    }
    #[cfg(feature = "draw_2d")]
    flat_lanes.iter().for_each(|(lanes, orders)| lanes.record(&mut recording, orders, &particles));
    origins.iter().for_each(|origin| origin.record(&mut recording, &table));
    if recording.is_empty() {
        return;
    }

    let Some(recorder) = context.diagnostic_recorder() else {
        return recording.encode(&mut context);
    };
    let span = recorder.time_span(context.command_encoder(), "gpu_sort");
    recording.encode(&mut context);
    let encoder = context.command_encoder();
    span.end(encoder);
    // Without timestamps, Bevy reads the value before it has arrived, and panics.
    if engine.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
        for ViewStateItem { view, orders, .. } in views {
            for (name, order) in
                [("entities", &orders.entities.order), ("particles", &orders.particles.order)]
            {
                let Some(args) = order.ready().map(|it| Buffer::from(it.draw_args().clone()))
                else {
                    continue;
                };
                let path = format!("gpu_sort/camera_{}/visible_{name}", view.camera_order);
                recorder.record_u32(encoder, &args.slice(COUNT_OFFSET..COUNT_OFFSET + WORD), path);
            }
        }
    }
}

/// Each line adds nothing if the view has no use for it.
#[cfg(feature = "draw")]
fn record_drawing<'a>(
    recording: &mut Recording<'a>,
    ViewStateItem { orders, drawing, .. }: ViewStateItem<'a, '_>,
    (particles, pool): (&'a Particles, &'a Pool),
) {
    let Some((members, meshes, pieces, within, draw)) = drawing else { return };
    let picking = meshes.picking(members, &orders.entities.order);
    if let Some(cuts) = &draw.cuts {
        meshes.record_picking(recording, &picking);
        cuts.record(recording, orders);
        meshes.record_draws(recording, cuts, &orders.entities.order);
        pieces.record(recording, (cuts, orders, &picking), (particles, pool));
    }
    meshes.record_records(recording, picking);
    within.record(recording, orders, pool);
}

pub(super) fn end_frame(
    engine: Option<ResMut<Engine>>,
    mut reusable: ResMut<Reusable>,
    (mut counts, counts_out): (ResMut<Counts>, Res<Mailbox<Counts>>),
    (mut problems, errors_out): (ResMut<Problems>, Res<Mailbox<Errors>>),
    (table, particles): (Res<EntityTable>, Res<Particles>),
) {
    reusable.end_frame();
    counts.is_compiling |= engine.is_some_and(|mut engine| engine.end_frame());
    counts.add(GpuSortDiagnostics::ENTITIES, table.ids.len() as u32);
    counts.add(GpuSortDiagnostics::PARTICLES, particles.roster.lengths.all);
    counts_out.send(std::mem::take(&mut counts));
    if let Some(errors) = problems.end_frame() {
        errors_out.send(errors);
    }
}
