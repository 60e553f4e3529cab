//! Reports components that cannot do anything where they stand.

use bevy::{
    ecs::{archetype::Archetype, entity::EntityHashSet},
    prelude::*,
};

use super::{
    errors::Problems,
    grids::SpatialGrid,
    schedule::{IntoStep, Step},
    sources::{
        cameras::{DrawBudget, SortCamera, TriangleBudget},
        control::{HasControl, SortBias, SortGroup, SortPoint},
        marks::{IsDrawn2d, SortTriangles},
        particles::{Billboards, ParticleLook, ParticleSource, Space, Surfaces},
    },
};

const ON_NO_CAMERA: &str = "it is on no camera; put it beside `Camera3d` or `Camera2d`";
const NOTHING_DRAWS_3D: &str =
    "nothing draws it; enable this crate's `draw` feature, and add Bevy's `PbrPlugin`";
const NOTHING_DRAWS_2D: &str = "nothing draws it in 2D; enable this crate's `draw_2d` feature, and add Bevy's `SpriteRenderPlugin`";

/// For which cameras the app has what drawing needs.
#[derive(Resource, Default)]
pub(super) struct Drawn {
    pub in_3d: bool,
    pub in_2d: bool,
}

pub(super) fn report() -> impl Step {
    let has_settings = any_match_filter::<
        Or<(With<SortCamera>, With<DrawBudget>, With<TriangleBudget>, With<SpatialGrid>)>,
    >;
    let has_marks = any_match_filter::<Or<(HasControl, With<SortTriangles>)>>;
    settings
        .when(has_settings)
        .then(marks.when(has_marks))
        .then(looks.when(any_match_filter::<HasLook>))
}

fn settings(
    drawn: Res<Drawn>,
    mut problems: ResMut<Problems>,
    cameras: Query<(Entity, &SortCamera, Has<Camera3d>, Has<Camera2d>)>,
    stray_budgets: Query<Entity, (With<DrawBudget>, Without<Camera3d>, Without<Camera2d>)>,
    stray_triangle_budgets: Query<Entity, (With<TriangleBudget>, Without<Camera3d>)>,
    grids: Query<(Entity, &SpatialGrid), Without<ParticleSource>>,
) {
    for (entity, settings, is_3d, is_2d) in cameras {
        match settings.metric.check() {
            _ if !is_3d && !is_2d => problems.advise([entity], "SortCamera", ON_NO_CAMERA),
            _ if !is_3d && !drawn.in_2d => {
                problems.advise([entity], "SortCamera", NOTHING_DRAWS_2D)
            }
            Err(error) => problems.report(entity, "SortCamera", error),
            Ok(_) => {}
        }
    }
    problems.advise(stray_budgets, "DrawBudget", ON_NO_CAMERA);
    let cure = "it is on no 3D camera; put it beside `Camera3d`";
    problems.advise(stray_triangle_budgets, "TriangleBudget", cure);
    let gathering = grids.iter().filter(|(_, grid)| grid.gathers).map(|(entity, _)| entity);
    let cure =
        "only particles can be gathered; put it beside a `ParticleSource`, or clear `gathers`";
    problems.advise(gathering, "SpatialGrid", cure);
}

type MayPlaceNothing = (
    Or<(With<SortPoint>, With<SortBias>)>,
    Without<SortGroup>,
    Without<Mesh3d>,
    Without<ParticleSource>,
);

fn marks(
    drawn: Res<Drawn>,
    mut problems: ResMut<Problems>,
    (points, biases): (Query<(Entity, &SortPoint)>, Query<(Entity, &SortBias)>),
    (triangles, groups): (Query<Entity, With<SortTriangles>>, Query<Entity, With<SortGroup>>),
    (doubtful, in_2d): (
        Query<(Entity, Has<SortPoint>), MayPlaceNothing>,
        Query<(), (MayPlaceNothing, IsDrawn2d)>,
    ),
) {
    let points = points.iter().filter(|(_, point)| !point.0.is_finite());
    problems.advise(
        points.map(|(entity, _)| entity),
        "SortPoint",
        "it is not finite; give it a point",
    );
    let biases = biases.iter().filter(|(_, bias)| bias.0.is_nan());
    problems.advise(biases.map(|(entity, _)| entity), "SortBias", "it is NaN; give it a number");
    if doubtful.iter().len() > in_2d.iter().len() {
        let cure = "its entity draws nothing that is sorted; add `SortGroup` to place all below it, or for a sprite enable `draw_2d`";
        for (entity, has_point) in doubtful.iter().filter(|&(entity, _)| !in_2d.contains(entity)) {
            problems.advise([entity], if has_point { "SortPoint" } else { "SortBias" }, cure);
        }
    }
    if !drawn.in_3d {
        problems.advise(triangles, "SortTriangles", NOTHING_DRAWS_3D);
        problems.advise(groups.iter().filter(|_| !drawn.in_2d), "SortGroup", NOTHING_DRAWS_3D);
    }
}

type HasLook = Or<(With<Billboards>, With<ParticleLook>)>;

/// Unless something is amiss, it visits only the emitters that have a material.
fn looks(
    drawn: Res<Drawn>,
    mut problems: ResMut<Problems>,
    all: Query<(Entity, Has<ParticleLook>, Option<&InheritedVisibility>), HasLook>,
    sourceless: Query<Entity, (HasLook, Without<ParticleSource>)>,
    twice_drawn: Query<Entity, (With<Billboards>, With<ParticleLook>, With<ParticleSource>)>,
    billboards: Query<Entity, With<Billboards>>,
    with_look: Query<
        (Entity, &Archetype),
        (With<ParticleLook>, Without<Billboards>, With<ParticleSource>),
    >,
    cameras: Query<(Has<Camera3d>, Has<SortCamera>), With<Camera>>,
    mut surfaces: Surfaces,
) {
    let mut advised = EntityHashSet::new();
    // A hidden emitter may be warming up behind a loading screen, whose camera is of any sort.
    let mut advise = |entities: &mut dyn Iterator<Item = Entity>, if_hidden: bool, cure: &str| {
        for (entity, has_look, visibility) in
            all.iter_many(entities.filter(|&entity| advised.insert(entity)))
        {
            if if_hidden || visibility != Some(&InheritedVisibility::HIDDEN) {
                problems.advise(
                    [entity],
                    if has_look { "ParticleLook" } else { "Billboards" },
                    cure,
                );
            }
        }
    };
    if !drawn.in_3d && !drawn.in_2d {
        return advise(&mut all.iter().map(|(entity, ..)| entity), true, NOTHING_DRAWS_3D);
    }
    advise(
        &mut sourceless.iter(),
        true,
        "there are no particles; add a `ParticleSource` beside it",
    );
    advise(
        &mut twice_drawn.iter(),
        true,
        "`Billboards` draws these particles; remove one of the two",
    );

    let has_3d = cameras.iter().any(|(is_3d, _)| is_3d);
    let has_2d = cameras.iter().any(|(is_3d, has_settings)| !is_3d && (has_settings || !has_3d));
    let lack = |space| {
        match space {
        Space::Solid if !drawn.in_3d => Some(NOTHING_DRAWS_3D),
        Space::Flat if !drawn.in_2d => Some(NOTHING_DRAWS_2D),
        _ if cameras.is_empty() => None,
        Space::Solid => (!has_3d).then_some("only 3D cameras draw a `MeshMaterial3d`; add a `Camera3d`, or use a `MeshMaterial2d<ColorMaterial>`"),
        Space::Flat => (!has_2d).then_some("only 2D cameras draw a `ColorMaterial`; add a `Camera2d`, and beside a 3D camera give it a `SortCamera`"),
    }
    };
    if let [Some(in_3d), Some(in_2d)] = [Space::Solid, Space::Flat].map(lack) {
        advise(&mut billboards.iter(), false, if has_3d { in_3d } else { in_2d });
    }
    for (entity, archetype) in with_look {
        match surfaces.space_of(archetype).map(lack) {
            None => advise(
                &mut [entity].into_iter(),
                true,
                "it has no material; add a `MeshMaterial3d` or a `MeshMaterial2d<ColorMaterial>` beside it",
            ),
            Some(Some(cure)) => advise(&mut [entity].into_iter(), false, cure),
            Some(None) => {}
        }
    }
}
