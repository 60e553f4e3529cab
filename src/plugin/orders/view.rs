//! The orders of one view.

use bevy::{prelude::*, render::Render};

use super::{
    entities::ViewEntities,
    particles::{ViewParticles, warm_up},
};
use crate::plugin::{
    engine::{Engine, Mirror},
    errors::Problems,
    schedule::Prepare,
    sources::{
        cameras::View,
        particles::{Emitter, Particles},
        table::EntityTable,
    },
};

#[derive(Component, Default)]
pub(crate) struct ViewOrders {
    pub viewpoint: Mirror,
    pub entities: ViewEntities,
    pub particles: ViewParticles,
}

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app.world_mut().register_required_components::<View, ViewOrders>();
    let is_cold = |particles: Res<Particles>| particles.roster.lengths_to_warm.is_some();
    let systems = (prepare.run_if(any_with_component::<View>), warm_up.run_if(is_cold));
    render_app.add_systems(Render, systems.chain().in_set(Prepare::Views));
}

fn prepare(
    mut engine: If<ResMut<Engine>>,
    mut views: Query<(&View, &mut ViewOrders)>,
    table: Res<EntityTable>,
    particles: Res<Particles>,
    emitters: Query<&Emitter>,
    mut problems: ResMut<Problems>,
) {
    for (view, mut orders) in &mut views {
        orders.viewpoint.set(&engine, &view.viewpoint);
        match view.flat {
            Some(_) => orders.entities = default(),
            None => orders.entities.prepare(&mut engine, view, &table),
        }
        let status = orders.particles.prepare(&mut engine, view, &particles, &emitters);
        particles.report(&mut problems, &status);
    }
}
