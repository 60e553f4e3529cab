//! Reports components that cannot do anything where they stand.

use bevy::prelude::*;

use super::{
    errors::Problems,
    grids::SpatialGrid,
    sources::{
        cameras::SortCamera,
        particles::{Billboards, ParticleSource},
    },
};
use crate::SortError;

/// Without `draws`, no billboard can be drawn.
pub(super) fn finish(app: &mut App, draws: bool) {
    let report = move |problems: ResMut<Problems>,
                       cameras: Query<(Entity, &SortCamera, Has<Camera3d>)>,
                       grids: Query<(Entity, &SpatialGrid), Without<ParticleSource>>,
                       billboards: Query<Entity, With<Billboards>>,
                       sourceless: Query<Entity, (With<Billboards>, Without<ParticleSource>)>,
                       viewers: Query<Has<Camera3d>, With<Camera>>| {
        let problems = problems.into_inner();
        for (entity, settings, _) in cameras {
            if let Err(error) = settings.metric.check() {
                problems.report(entity, "SortCamera", error);
            }
        }
        let mut report = |component, entities: &mut dyn Iterator<Item = Entity>, cure: &str| {
            entities.for_each(|entity| {
                problems.report(entity, component, SortError::BadSetup(cure.into()))
            });
        };
        let not_3d = &mut cameras.iter().filter(|&(.., is_3d)| !is_3d).map(|(entity, ..)| entity);
        report("SortCamera", not_3d, "it is on no 3D camera; put it beside `Camera3d`");
        let gathering =
            &mut grids.iter().filter(|(_, grid)| grid.gathers).map(|(entity, _)| entity);
        report(
            "SpatialGrid",
            gathering,
            "only particles can be gathered; put it beside a `ParticleSource`, or clear `gathers`",
        );
        if !draws {
            let cure = "nothing draws them; enable this crate's `draw` feature, and add Bevy's `PbrPlugin`";
            report("Billboards", &mut billboards.iter(), cure);
        } else if !viewers.is_empty() && !viewers.iter().any(|is_3d| is_3d) {
            report(
                "Billboards",
                &mut billboards.iter(),
                "only 3D cameras draw them; add a `Camera3d`",
            );
        } else {
            report(
                "Billboards",
                &mut sourceless.iter(),
                "there are no particles; add a `ParticleSource` beside it",
            );
        }
    };
    let in_use = any_match_filter::<Or<(With<SortCamera>, With<SpatialGrid>, With<Billboards>)>>;
    app.add_systems(Last, report.run_if(in_use));
}
