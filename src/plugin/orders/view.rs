//! The orders of one view.

use bevy::prelude::*;

use super::{
    entities::ViewEntities,
    particles::{ViewParticles, warm_up},
};
use crate::plugin::{
    engine::{Engine, Mirror},
    errors::Problems,
    schedule::{IntoStep, Step},
    sources::{cameras::View, particles::Particles, table::EntityTable},
};

#[derive(Component, Default)]
pub(crate) struct ViewOrders {
    pub viewpoint: Mirror,
    pub entities: ViewEntities,
    pub particles: ViewParticles,
}

pub(crate) fn finish(render_app: &mut SubApp) {
    render_app.world_mut().register_required_components::<View, ViewOrders>();
}

pub(crate) fn prepare() -> impl Step {
    let is_cold = |particles: Res<Particles>| particles.roster.lengths_to_warm.is_some();
    prepare_views.when(any_with_component::<View>).then(warm_up.when(is_cold))
}

fn prepare_views(
    mut engine: If<ResMut<Engine>>,
    mut views: Query<(&View, &mut ViewOrders)>,
    table: Res<EntityTable>,
    particles: Res<Particles>,
    mut problems: ResMut<Problems>,
) {
    for (view, mut orders) in &mut views {
        orders.viewpoint.set(&engine, &view.viewpoint);
        match view.flat {
            Some(_) => orders.entities = default(),
            None => orders.entities.prepare(&mut engine, view, &table),
        }
        let status = orders.particles.prepare(&mut engine, view, &particles);
        particles.report(&mut problems, &status);
    }
}
