//! One view's lanes of pieces.

use bevy::{
    asset::UntypedAssetId,
    prelude::*,
    render::render_resource::{Buffer, IndexFormat},
};

use super::{mixed::Mixed, tenants::Tenants};
use crate::plugin::{
    adapter::{Form, RECORD_SIZE, lane_layout},
    engine::{Buffers, Engine, Mirror, Recording},
    lanes::{
        bindings::BoundLanes,
        brushes::Brush,
        cuts::Cuts,
        lane::{Lane, Lanes, Shape, Source},
        means::Means,
        particles::{PieceAssets, Styles},
        rounds::Rounds,
    },
    orders::ViewOrders,
    paint::Geometry,
    sources::{cameras::View, particles::Particles, pool::Pool},
    status::Status,
};

#[derive(Component, Default)]
pub(crate) struct PieceLanes {
    pub lanes: Lanes,
    /// By lane, with any one of its materials.
    brushes: Vec<(Brush, Option<UntypedAssetId>)>,
    owner_lanes: Mirror,
    /// If a lane is mixed, or undrawn particles have to be left out. Otherwise the view's particles are all the pieces.
    mixed: Option<Mixed>,
    /// Unless one lane is the whole order.
    rounds: Option<Rounds>,
    /// A mixed lane binds one buffer of records, so those of the emitters are copied to the start of the view's.
    /// This is the source, the destination and the bytes.
    record_copy: Option<([wgpu::Buffer; 2], u64)>,
    bind_groups: BoundLanes,
}

impl PieceLanes {
    /// `first_record` is that of the first mesh that has joined.
    pub fn prepare(
        &mut self,
        engine: &mut Engine,
        view: &View,
        tenants: &Tenants,
        (parts, first_record): (u32, u32),
        means: &Means,
    ) {
        if !tenants.has_lanes()
            || self.try_prepare(engine, view, tenants, (parts, first_record), means).is_err()
        {
            *self = default();
        }
    }

    fn try_prepare(
        &mut self,
        engine: &mut Engine,
        view: &View,
        tenants: &Tenants,
        (parts, first_record): (u32, u32),
        means: &Means,
    ) -> Status {
        let assignment = tenants.assign(first_record, means);
        let lane = |(brush, _): &(Brush, _)| {
            let (geometry, shape) = match brush.form {
                Form::Quad => (Geometry::without_indices(6, 0), Shape::Vertices),
                Form::Custom(vertices) => (Geometry::without_indices(vertices, 0), Shape::Vertices),
                Form::Mesh(mesh) => {
                    (means.assets.meshes.geometry(mesh).unwrap_or_default(), Shape::Copies)
                }
                Form::Mixed => (Geometry::indexed(0, 0, 0), Shape::Mixed),
            };
            Lane { geometry, shape, paint: None }
        };
        self.lanes.all = assignment.brushes.iter().map(lane).collect();
        self.brushes = assignment.brushes;
        self.owner_lanes.set_slice(engine, &assignment.owner_lanes);

        let (mut length, mut entities, mut rounds) = (means.particles.roster.lengths.all, 0, 1);
        self.mixed.take_if(|_| assignment.mixed.is_none());
        if let Some((census, owners, triangles)) = assignment.mixed {
            let mixed = self.mixed.get_or_insert_default();
            mixed.pieces.prepare(engine, &census)?;
            mixed.prepare(engine, &owners, triangles);
            (length, entities) = (mixed.pieces.length(), census.entities);
        }
        self.rounds.take_if(|_| assignment.is_whole);
        if !assignment.is_whole {
            let lanes = self.brushes.len() as u32;
            rounds = self.rounds.get_or_insert_default().prepare(
                engine,
                length,
                view.draw_budget,
                lanes,
                parts,
            )?;
        }
        self.lanes.prepare(engine, parts, rounds, 0, entities);
        Ok(())
    }

    pub fn is_mixed(&self) -> bool {
        self.mixed.is_some()
    }

    pub fn sliced_parts(&self) -> u32 {
        self.rounds.as_ref().map_or(0, Rounds::sliced_parts)
    }

    /// Once Bevy has made this frame's bind groups of materials. The view's `records`, if it has any,
    /// start with that many `reserved` ones.
    pub fn bind(
        &mut self,
        engine: &Engine,
        orders: &ViewOrders,
        (records, reserved): (Option<&wgpu::Buffer>, u32),
        plain_materials: Option<&wgpu::Buffer>,
        means: &Means,
        assets: &PieceAssets,
    ) {
        if self.brushes.is_empty() {
            return;
        }
        let (particles, Styles { records: own, styles, .. }) = (&means.particles, &*assets.styles);
        let has_particles = particles.is_gathered && !particles.roster.kinds.is_empty();
        let [own, styles, owners, spheres, looks] = match has_particles {
            true => [
                own.binding(),
                styles.binding(),
                particles.owners.binding(),
                particles.spheres.binding(),
                particles.looks.binding(),
            ]
            .map(|it| it.buffer),
            false => [&engine.zeros; 5],
        };
        let copied = records.filter(|_| has_particles && reserved > 0);
        self.record_copy = copied.map(|records| {
            ([own.clone(), records.clone()], u64::from(reserved) * RECORD_SIZE as u64)
        });

        let mut unused = std::mem::take(&mut self.bind_groups);
        for (lane, &(brush, material)) in self.lanes.all.iter_mut().zip(&self.brushes) {
            let buffers = match (&self.mixed, &self.rounds) {
                (Some(mixed), _) if brush.form == Form::Mixed => {
                    let (table, pool) =
                        (mixed.owner_table.binding().buffer, means.pool.binding().buffer);
                    vec![
                        records.unwrap_or(own),
                        styles,
                        mixed.slots.buffer(),
                        table,
                        spheres,
                        looks,
                        pool,
                        plain_materials.expect("a table for a mixed lane"),
                    ]
                }
                (mixed, rounds) => {
                    let ids = mixed
                        .as_ref()
                        .map(|it| &it.element_numbers)
                        .or(rounds.as_ref().map(Rounds::picked_ids));
                    vec![
                        own,
                        styles,
                        ids.unwrap_or(&orders.particles.order.ids).buffer(),
                        owners,
                        spheres,
                        looks,
                    ]
                }
            };
            let bound = (
                buffers.into_iter().cloned().collect(),
                brush.takes_billboards.then(|| assets.atlas()),
            );
            let layout = lane_layout(assets.cache.get_render_pipeline_descriptor(brush.pipeline));
            let elements =
                self.bind_groups.get(bound, &mut unused, layout, (&assets.device, &assets.cache));
            let mesh = if let Form::Mesh(mesh) = brush.form { Some(mesh) } else { None };
            lane.paint = means.assets.paint(brush.pipeline, elements, material, mesh);
            if let Some((paint, mixed)) =
                lane.paint.as_mut().zip(self.mixed.as_ref().filter(|_| brush.form == Form::Mixed))
            {
                paint.indices =
                    Some((Buffer::from(mixed.indices.buffer().clone()), IndexFormat::Uint32));
            }
        }
    }

    /// `picking` is that of the view's meshes.
    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        (cuts, orders, picking): (&'a Cuts, &'a ViewOrders, &Buffers<'a>),
        (particles, pool): (&'a Particles, &'a Pool),
    ) {
        if self.brushes.is_empty() {
            return;
        }
        if let Some(([emitters, records], bytes)) = &self.record_copy {
            recording.before_pass(|encoder| {
                encoder.copy_buffer_to_buffer(emitters, 0, records, 0, *bytes)
            });
        }
        let engine = recording.engine;
        let emitters = if particles.is_gathered {
            particles.owners.binding()
        } else {
            engine.zeros.as_entire_buffer_binding()
        };
        let mut buffers = cuts.buffers(&orders.particles.order, engine);
        let owner_lanes = ("owner_lanes", self.owner_lanes.binding());
        if let Some(mixed) = &self.mixed {
            let shared = [("pool", pool.binding()), owner_lanes];
            buffers.extend([("view", orders.viewpoint.binding()), ("emitters", emitters)]);
            let pieces = mixed.pieces.record(recording, [&buffers[..], picking, &shared].concat());
            buffers = [&pieces[..], &[cuts.binding()], &shared].concat();
        } else {
            buffers.extend([("owners", emitters), owner_lanes]);
        }
        if let Some(rounds) = &self.rounds {
            rounds.record(recording, &mut buffers);
        }
        if let Some(mixed) = &self.mixed {
            buffers.push((
                "pieces",
                self.rounds.as_ref().map_or(&mixed.pieces.order.ids, Rounds::picked_ids).binding(),
            ));
            mixed.record(recording, &mut buffers);
        }
        self.lanes.record(
            recording,
            if self.rounds.is_some() { Source::Rounds } else { Source::Whole },
            || buffers,
        );
    }
}
