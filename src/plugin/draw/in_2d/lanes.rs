//! A 2D view's lanes: one for all quads, and one for each mesh that particles have.

use bevy::{
    core_pipeline::core_2d::Transparent2d,
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_phase::{Draw, DrawError, TrackedRenderPass},
        render_resource::BindGroup,
        view::ViewUniformOffset,
    },
    sprite_render::Mesh2dViewBindGroup,
};

use super::pipelines::{Brush, no_bindings};
use crate::plugin::{
    draw::sequence::{Sequence, Step},
    engine::{Engine, Mirror, Recording},
    lanes::{
        bindings::BoundLanes,
        cuts::Cuts,
        lane::{Lane, Lanes, Shape, Source},
        particles::PieceAssets,
        rounds::Rounds,
    },
    mesh_buffers::MeshBuffers,
    orders::ViewOrders,
    paint::{Geometry, MESH_GROUP, Painter},
    sources::{
        cameras::{DrawBudget, View},
        particles::Particles,
    },
    status::Status,
};

/// Which of the emitters that a view sees is in which lane.
#[derive(Default)]
pub(super) struct Tenants {
    /// By lane.
    pub brushes: Vec<Brush>,
    /// For each emitter of the roster, its lane counted from 1.
    lanes: Vec<u32>,
    /// By layer, the lane of its emitters, or `None` if they have several.
    layers: HashMap<u32, Option<usize>>,
}

impl Tenants {
    /// The next emitter of the roster, which has no brush unless it is drawn.
    pub fn add(&mut self, brush: Option<Brush>, layer: u32) {
        self.brushes.extend(brush.filter(|it| !self.brushes.contains(it)));
        let lane = self.brushes.iter().position(|&it| Some(it) == brush);
        self.lanes.push(lane.map_or(0, |lane| lane as u32 + 1));
        if lane.is_some() {
            self.layers.entry(layer).or_insert(lane).take_if(|known| Some(*known) != lane);
        }
    }

    /// Lanes that share no layer take few turns.
    fn needed_of(&self, budget: DrawBudget) -> DrawBudget {
        let are_apart = self.layers.values().all(Option::is_some);
        let changes = u16::try_from(self.layers.len() - 1).ok().filter(|_| are_apart);
        DrawBudget(changes.unwrap_or(u16::MAX).min(budget.0))
    }
}

#[derive(Component, Default)]
pub(crate) struct FlatLanes {
    pub(super) sequence: Sequence,
    cuts: Cuts,
    pub(super) lanes: Lanes,
    /// With each emitter's lane, if there are several.
    rounds: Option<(Rounds, Mirror)>,
    bound: BoundLanes,
    nothing: Option<BindGroup>,
}

impl FlatLanes {
    /// Once the sequence is made.
    pub(super) fn prepare(
        &mut self,
        engine: &mut Engine,
        (view, orders, tenants): (&View, &ViewOrders, &Tenants),
        particles: &Particles,
        (assets, meshes): (&PieceAssets, &MeshBuffers),
    ) -> Status {
        let parts = self.cuts.prepare(engine, &self.sequence.cutters, 1);
        let (lanes, length) = (tenants.brushes.len() as u32, particles.roster.lengths.all);
        let rounds = if lanes > 1 {
            let (rounds, owner_lanes) = self.rounds.get_or_insert_default();
            // Emitters are numbered from 1.
            owner_lanes.set_slice(engine, &[&[0], &tenants.lanes[..]].concat());
            rounds.prepare(engine, length, tenants.needed_of(view.draw_budget), lanes, parts)?
        } else {
            self.rounds = None;
            1
        };

        let PieceAssets { styles, device, cache, .. } = assets;
        let ids =
            self.rounds.as_ref().map_or(&orders.particles.order.ids, |(it, _)| it.picked_ids());
        let buffers = [
            particles.transforms.binding(),
            styles.styles.binding(),
            ids.binding(),
            particles.owners.binding(),
            particles.spheres.binding(),
            particles.looks.binding(),
        ];
        let (bound, mut before) = (
            (buffers.map(|it| it.buffer.clone()).into(), Some(assets.atlas())),
            std::mem::take(&mut self.bound),
        );
        let layout =
            &cache.get_render_pipeline_descriptor(tenants.brushes[0].pipeline).layout[MESH_GROUP];
        let elements = self.bound.get(bound, &mut before, layout, (device, cache));
        self.nothing.get_or_insert_with(|| {
            device.create_bind_group(None, &cache.get_bind_group_layout(&no_bindings()), &[])
        });

        let lane = |&Brush { pipeline, mesh }: &Brush| {
            let (geometry, shape) = match mesh {
                Some(mesh) => (meshes.geometry(mesh).unwrap_or_default(), Shape::Copies),
                None => (Geometry::without_indices(6, 0), Shape::Vertices),
            };
            let paint =
                cache.get_render_pipeline(pipeline).and_then(|it| meshes.paint(it, elements, mesh));
            Lane { geometry, shape, paint }
        };
        self.lanes.all = tenants.brushes.iter().map(lane).collect();
        self.lanes.prepare(engine, parts, rounds, 0, 0);
        Ok(())
    }

    pub(super) fn sliced_parts(&self) -> u32 {
        self.rounds.as_ref().map_or(0, |(rounds, _)| rounds.sliced_parts())
    }

    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        orders: &'a ViewOrders,
        particles: &'a Particles,
    ) {
        if self.lanes.all.is_empty() {
            return;
        }
        let mut buffers = self.cuts.buffers(&orders.particles.order, recording.engine);
        self.cuts.record(recording, orders);
        if let Some((rounds, owner_lanes)) = &self.rounds {
            buffers.extend([
                ("owners", particles.owners.binding()),
                ("owner_lanes", owner_lanes.binding()),
            ]);
            rounds.record(recording, &mut buffers);
        }
        let source = if self.rounds.is_some() { Source::Rounds } else { Source::Whole };
        self.lanes.record(recording, source, || buffers);
    }
}

/// The draw function of the proxy items.
pub(super) struct DrawParticles;

impl Draw<Transparent2d> for DrawParticles {
    fn draw<'w>(
        &mut self,
        world: &'w World,
        pass: &mut TrackedRenderPass<'w>,
        camera: Entity,
        proxy: &Transparent2d,
    ) -> Result<(), DrawError> {
        let flat = world.get::<FlatLanes>(proxy.entity.0).ok_or(DrawError::ViewEntityNotFound)?;
        let view =
            world.get::<Mesh2dViewBindGroup>(camera).zip(world.get::<ViewUniformOffset>(camera));
        let (view, uniform) = view.ok_or(DrawError::InvalidViewQuery)?;
        pass.set_bind_group(0, &view.value, &[uniform.offset]);
        pass.set_bind_group(1, flat.nothing.as_ref().expect("prepared lanes"), &[]);
        let mut painter = Painter::default();
        for step in flat.sequence.steps_of(proxy.batch_range.start) {
            if let Step::Parts(parts) = step {
                parts.clone().for_each(|part| flat.lanes.draw_part(pass, &mut painter, part));
            }
        }
        Ok(())
    }
}
