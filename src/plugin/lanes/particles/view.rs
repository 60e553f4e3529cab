//! One view's particle lanes.

use bevy::{
    asset::UntypedAssetId,
    prelude::*,
    render::{
        render_resource::{BindGroup, BindGroupEntries, CachedRenderPipelineId, PipelineCache},
        renderer::RenderDevice,
    },
};

use super::{atlas::Atlas, pipelines::Pipelines, rounds::Rounds, styles::Styles};
use crate::plugin::{
    adapter::{Form, Geometry, MaterialPipelines, MeshAssets},
    diagnostics::Counts,
    engine::{Engine, GpuOrder, Recording},
    errors::Problems,
    lanes::{
        cuts::Cuts,
        lane::{Lane, Lanes, Shape, Source},
        reach::Reaches,
    },
    orders::ViewOrders,
    sources::{
        cameras::View,
        particles::{DrawKind, Emitter, Particles, look},
    },
    status::{Status, Unready},
};

/// What emitters must agree in to share a lane, and any one of their materials.
#[derive(Clone, Copy)]
struct Brush {
    pipeline: CachedRenderPipelineId,
    form: Form,
    material_group: Option<(std::any::TypeId, u32)>,
    material: Option<UntypedAssetId>,
}

impl PartialEq for Brush {
    fn eq(&self, other: &Self) -> bool {
        (self.pipeline, self.form, self.material_group)
            == (other.pipeline, other.form, other.material_group)
    }
}

#[derive(Component, Default)]
pub(crate) struct ParticleLanes {
    pub lanes: Lanes,
    /// Where in the view they can draw.
    pub reaches: Reaches,
    /// By lane.
    brushes: Vec<Brush>,
    /// Unless one lane is the whole order.
    rounds: Option<Rounds>,
    bind_group: Option<([wgpu::Buffer; 6], BindGroup)>,
}

pub(super) fn prepare(
    mut engine: If<ResMut<Engine>>,
    (mut pipelines, mut counts, mut problems): (
        ResMut<Pipelines>,
        ResMut<Counts>,
        ResMut<Problems>,
    ),
    mut views: Query<(&View, &ViewOrders, &mut ParticleLanes)>,
    (particles, emitters): (Res<Particles>, Query<&Emitter>),
    (bevy, assets, cache): (MaterialPipelines, MeshAssets, Res<PipelineCache>),
) {
    let roster = &particles.roster;
    for (view, orders, lanes) in &mut views {
        let mut billboards = None;
        // What is hidden or out of sight compiles too, to be drawn at once when it shows.
        let brush_of = |(kind, sources): &(DrawKind, Vec<Entity>)| {
            let mut find = || {
                let (form, material) = (form_of(kind), kind.material());
                let key = bevy.key(view.camera, material, form, kind.fades);
                let pipeline =
                    pipelines.get(key.ok_or(Unready::Loading)?, material, &bevy, &cache)?;
                let material_group = material.and_then(|material| assets.material_group(material));
                Ok(Brush { pipeline, form, material_group, material })
            };
            let brush: Status<_> = match kind.material() {
                None => billboards.get_or_insert_with(find).clone(),
                Some(_) => find(),
            };
            if kind.is_soft && !bevy.has_depth_prepass(view.camera) {
                problems.advise(
                    sources.iter().copied(),
                    "ParticleLook",
                    "soft edges need depth; give the camera `DepthPrepass`",
                );
            }
            if let Err(Unready::Failed(error)) = &brush {
                sources
                    .iter()
                    .for_each(|&source| problems.report(source, "MeshMaterial3d", error.clone()));
            }
            counts.is_compiling |= brush == Err(Unready::Compiling);
            brush.ok()
        };
        let brushes = Vec::from_iter(roster.kinds.iter().map(brush_of));
        let draws_any = !brushes.is_empty();

        let lanes = lanes.into_inner();
        (lanes.lanes.all, lanes.brushes, lanes.reaches) = default();
        let (mut emitter_lanes, mut kind_lanes, mut is_whole) =
            (vec![0], vec![None; brushes.len()], true);
        for (admitted, is_seen) in
            roster.emitters.iter().zip(orders.particles.placements.are_seen())
        {
            let lane = admitted.kind.filter(|_| is_seen).and_then(|kind| {
                *kind_lanes[kind].get_or_insert_with(|| lanes.lane_for(brushes[kind]?, &assets))
            });
            if lane.is_some() && !lanes.reaches.are_everywhere() {
                lanes.reaches.add(emitters.get(admitted.follower).expect("a follower"), view);
            }
            is_whole &= !is_seen || lane == Some(1);
            emitter_lanes.push(lane.unwrap_or(0));
        }

        let kernels =
            draws_any.then(|| (Source::Whole.require(&mut engine), Rounds::warm(&mut engine)));
        let is_ready = match is_whole {
            _ if lanes.brushes.is_empty() || orders.particles.order.ready().is_none() => false,
            true => kernels.is_some_and(|(whole, _)| whole.is_ok()),
            false => {
                let rounds = lanes.rounds.get_or_insert_default();
                rounds
                    .prepare(&mut engine, &emitter_lanes, lanes.brushes.len(), roster.lengths.all)
                    .is_ok()
            }
        };
        lanes.rounds.take_if(|_| is_whole);
        if !is_ready {
            *lanes = default();
        }
    }
}

fn form_of(kind: &DrawKind) -> Form {
    match &kind.shape {
        look::Shape::Quads => Form::Quad,
        look::Shape::Meshes(mesh) => Form::Mesh(mesh.id()),
        &look::Shape::Custom(vertices) => Form::Custom(vertices),
    }
}

impl ParticleLanes {
    /// Counts from 1.
    fn lane_for(&mut self, brush: Brush, assets: &MeshAssets) -> Option<u32> {
        if let Some(index) = self.brushes.iter().position(|known| *known == brush) {
            return Some(index as u32 + 1);
        }
        let (geometry, shape) = match brush.form {
            Form::Quad => (Geometry::without_indices(6, 0), Shape::Vertices),
            Form::Custom(vertices) => (Geometry::without_indices(vertices, 0), Shape::Vertices),
            Form::Mesh(mesh) => (assets.geometry(mesh)?, Shape::Copies),
        };
        self.lanes.all.push(Lane { geometry, shape, paint: None });
        self.brushes.push(brush);
        Some(self.brushes.len() as u32)
    }

    /// Once it is known how many parts there are.
    pub fn divide(&mut self, engine: &Engine, view: &View, parts: u32) {
        let lanes = self.lanes.all.len() as u32;
        let rounds = self
            .rounds
            .as_mut()
            .map_or(1, |rounds| rounds.divide(engine, view.budget, lanes, parts));
        self.lanes.prepare(engine, parts, rounds, 0);
    }

    pub fn sliced_parts(&self) -> u32 {
        self.rounds.as_ref().map_or(0, Rounds::sliced_parts)
    }

    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        cuts: &'a Cuts,
        order: &'a GpuOrder,
        particles: &'a Particles,
    ) {
        let engine = recording.engine;
        match &self.rounds {
            None => self.lanes.record(recording, Source::Whole, || cuts.buffers(order, engine)),
            Some(rounds) => {
                let buffers = rounds.record(recording, cuts, order, particles);
                self.lanes.record(recording, Source::Rounds, || buffers);
            }
        }
    }
}

/// Once Bevy has made this frame's bind groups of materials.
pub(super) fn bind(
    mut views: Query<(&ViewOrders, &mut ParticleLanes)>,
    (particles, styles, atlas, pipelines): (
        Res<Particles>,
        Res<Styles>,
        Res<Atlas>,
        Res<Pipelines>,
    ),
    (assets, cache, device): (MeshAssets, Res<PipelineCache>, Res<RenderDevice>),
) {
    for (orders, lanes) in views.iter_mut().filter(|(_, lanes)| !lanes.brushes.is_empty()) {
        let ParticleLanes { lanes, brushes, rounds, bind_group, .. } = lanes.into_inner();
        let ids = rounds.as_ref().map_or(&orders.particles.order.ids, Rounds::picked_ids);
        let [ids, owners, spheres, looks] =
            [ids, &particles.owners, &particles.spheres, &particles.looks].map(|it| it.buffer());
        let buffers = [
            styles.records.binding().buffer,
            styles.styles.binding().buffer,
            ids,
            owners,
            spheres,
            looks,
        ];
        bind_group.take_if(|(bound, _)| bound.each_ref() != buffers);
        let (_, bind_group) = bind_group.get_or_insert_with(|| {
            let [records, styles, ids, owners, spheres, looks] =
                buffers.map(wgpu::Buffer::as_entire_binding);
            let entries =
                ((0, records), (10, styles), (11, ids), (12, owners), (13, spheres), (14, looks));
            let layout = cache.get_bind_group_layout(&pipelines.stages.particles);
            (
                buffers.map(Clone::clone),
                device.create_bind_group(
                    "particles",
                    &layout,
                    &BindGroupEntries::with_indices(entries),
                ),
            )
        });
        for (lane, &Brush { pipeline, form, material, .. }) in lanes.all.iter_mut().zip(&*brushes) {
            let mesh = if let Form::Mesh(mesh) = form { Some(mesh) } else { None };
            lane.paint =
                assets.paint(pipeline, bind_group, material, mesh).and_then(|mut paint| {
                    if material.is_none() {
                        paint.material = Some(atlas.bind_group(&cache)?.clone());
                    }
                    Some(paint)
                });
        }
    }
}
