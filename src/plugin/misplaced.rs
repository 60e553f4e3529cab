//! Reports components that cannot do anything where they stand.

use bevy::{ecs::resource::IsResource, prelude::*};

#[cfg(feature = "draw")]
use super::adapter::MaterialFinder;
use super::{
    errors::Problems,
    grids::SpatialGrid,
    sources::{
        cameras::{ParticleDrawBudget, SortCamera},
        particles::{Billboards, ParticleLook, ParticleSource},
    },
};
use crate::SortError;

/// Without `draws`, no particle can be drawn.
pub(super) fn finish(app: &mut App, draws: bool) {
    let has_settings =
        any_match_filter::<Or<(With<SortCamera>, With<ParticleDrawBudget>, With<SpatialGrid>)>>;
    let has_looks = any_match_filter::<IsDrawn>;
    app.add_systems(
        Last,
        (settings.run_if(has_settings), looks.with_input(draws).run_if(has_looks)).chain(),
    );
}

impl Problems {
    fn advise(
        &mut self,
        entities: impl IntoIterator<Item = Entity>,
        component: &'static str,
        cure: &str,
    ) {
        entities
            .into_iter()
            .for_each(|entity| self.report(entity, component, SortError::BadSetup(cure.into())));
    }
}

fn settings(
    mut problems: ResMut<Problems>,
    cameras: Query<(Entity, &SortCamera)>,
    stray_settings: Query<Entity, (With<SortCamera>, Without<Camera3d>)>,
    stray_budgets: Query<Entity, (With<ParticleDrawBudget>, Without<Camera3d>)>,
    grids: Query<(Entity, &SpatialGrid), Without<ParticleSource>>,
) {
    for (entity, settings) in cameras {
        if let Err(error) = settings.metric.check() {
            problems.report(entity, "SortCamera", error);
        }
    }
    let cure = "it is on no 3D camera; put it beside `Camera3d`";
    problems.advise(stray_settings, "SortCamera", cure);
    problems.advise(stray_budgets, "ParticleDrawBudget", cure);
    let gathering = grids.iter().filter(|(_, grid)| grid.gathers).map(|(entity, _)| entity);
    let cure =
        "only particles can be gathered; put it beside a `ParticleSource`, or clear `gathers`";
    problems.advise(gathering, "SpatialGrid", cure);
}

type IsDrawn = Or<(With<Billboards>, With<ParticleLook>)>;

fn looks(
    InMut(&mut draws): InMut<bool>,
    mut problems: ResMut<Problems>,
    all: Query<EntityRef, (IsDrawn, Without<IsResource>)>,
    cameras: Query<Has<Camera3d>, With<Camera>>,
    #[cfg(feature = "draw")] mut materials: MaterialFinder,
) {
    let has_only_2d = !cameras.is_empty() && !cameras.iter().any(|is_3d| is_3d);
    for entity in all {
        let has_look = entity.contains::<ParticleLook>();
        let cure = match () {
            _ if !draws => {
                "nothing draws particles; enable this crate's `draw` feature, and add Bevy's `PbrPlugin`"
            }
            _ if !entity.contains::<ParticleSource>() => {
                "there are no particles; add a `ParticleSource` beside it"
            }
            _ if has_look && entity.contains::<Billboards>() => {
                "`Billboards` draws these particles; remove one of the two"
            }
            #[cfg(feature = "draw")]
            _ if has_look && materials.of(entity).is_none() => {
                "it has no material; add a `MeshMaterial3d` beside it"
            }
            // A hidden emitter may be warming up behind a loading screen.
            _ if has_only_2d && entity.get() != Some(&InheritedVisibility::HIDDEN) => {
                "only 3D cameras draw particles; add a `Camera3d`"
            }
            _ => continue,
        };
        problems.advise([entity.id()], if has_look { "ParticleLook" } else { "Billboards" }, cure);
    }
}
