//! Reports components that cannot do anything where they stand.

#[cfg(feature = "draw")]
use bevy::ecs::archetype::Archetype;
use bevy::{ecs::entity::EntityHashSet, prelude::*};

#[cfg(feature = "draw")]
use super::adapter::MaterialFinder;
use super::{
    errors::Problems,
    grids::SpatialGrid,
    sources::{
        cameras::{DrawBudget, SortCamera, TriangleBudget},
        marks::SortTriangles,
        particles::{Billboards, ParticleLook, ParticleSource},
    },
};

const NOTHING_DRAWS: &str =
    "nothing draws it; enable this crate's `draw` feature, and add Bevy's `PbrPlugin`";

/// Without `draws`, no particle or triangle can be drawn.
pub(super) fn finish(app: &mut App, draws: bool) {
    let has_settings = any_match_filter::<
        Or<(With<SortCamera>, With<DrawBudget>, With<TriangleBudget>, With<SpatialGrid>)>,
    >;
    let has_looks = any_match_filter::<IsDrawn>;
    app.add_systems(
        Last,
        (settings.run_if(has_settings), looks.with_input(draws).run_if(has_looks)).chain(),
    );
    if !draws {
        let undrawn = |mut problems: ResMut<Problems>,
                       marked: Query<Entity, With<SortTriangles>>| {
            problems.advise(marked, "SortTriangles", NOTHING_DRAWS);
        };
        app.add_systems(Last, undrawn.before(settings));
    }
}

fn settings(
    mut problems: ResMut<Problems>,
    cameras: Query<(Entity, &SortCamera)>,
    stray_settings: Query<Entity, (With<SortCamera>, Without<Camera3d>)>,
    stray_budgets: Query<Entity, (With<DrawBudget>, Without<Camera3d>)>,
    stray_triangle_budgets: Query<Entity, (With<TriangleBudget>, Without<Camera3d>)>,
    grids: Query<(Entity, &SpatialGrid), Without<ParticleSource>>,
) {
    for (entity, settings) in cameras {
        if let Err(error) = settings.metric.check() {
            problems.report(entity, "SortCamera", error);
        }
    }
    let cure = "it is on no 3D camera; put it beside `Camera3d`";
    problems.advise(stray_settings, "SortCamera", cure);
    problems.advise(stray_budgets, "DrawBudget", cure);
    problems.advise(stray_triangle_budgets, "TriangleBudget", cure);
    let gathering = grids.iter().filter(|(_, grid)| grid.gathers).map(|(entity, _)| entity);
    let cure =
        "only particles can be gathered; put it beside a `ParticleSource`, or clear `gathers`";
    problems.advise(gathering, "SpatialGrid", cure);
}

type IsDrawn = Or<(With<Billboards>, With<ParticleLook>)>;

/// Each query is empty unless something is amiss, so that many emitters cost little.
fn looks(
    InMut(&mut draws): InMut<bool>,
    mut problems: ResMut<Problems>,
    all: Query<(Entity, Has<ParticleLook>, Option<&InheritedVisibility>), IsDrawn>,
    sourceless: Query<Entity, (IsDrawn, Without<ParticleSource>)>,
    twice_drawn: Query<Entity, (With<Billboards>, With<ParticleLook>, With<ParticleSource>)>,
    cameras: Query<Has<Camera3d>, With<Camera>>,
    #[cfg(feature = "draw")] mut materials: MaterialFinder,
    #[cfg(feature = "draw")] with_look: Query<
        (Entity, &Archetype),
        (With<ParticleLook>, Without<Billboards>, With<ParticleSource>),
    >,
) {
    let mut advised = EntityHashSet::new();
    let mut advise = |entities: &mut dyn Iterator<Item = Entity>, cure: &str| {
        for (entity, has_look, _) in
            all.iter_many(entities.filter(|&entity| advised.insert(entity)))
        {
            problems.advise([entity], if has_look { "ParticleLook" } else { "Billboards" }, cure);
        }
    };
    if !draws {
        return advise(&mut all.iter().map(|(entity, ..)| entity), NOTHING_DRAWS);
    }
    advise(&mut sourceless.iter(), "there are no particles; add a `ParticleSource` beside it");
    advise(&mut twice_drawn.iter(), "`Billboards` draws these particles; remove one of the two");
    #[cfg(feature = "draw")]
    advise(
        &mut with_look
            .iter()
            .filter(|(_, archetype)| !materials.is_in(archetype))
            .map(|(entity, _)| entity),
        "it has no material; add a `MeshMaterial3d` beside it",
    );
    if !cameras.is_empty() && !cameras.iter().any(|is_3d| is_3d) {
        // A hidden emitter may be warming up behind a loading screen.
        let shown =
            all.iter().filter(|&(.., visibility)| visibility != Some(&InheritedVisibility::HIDDEN));
        advise(
            &mut shown.map(|(entity, ..)| entity),
            "only 3D cameras draw particles; add a `Camera3d`",
        );
    }
}
