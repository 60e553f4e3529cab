//! Skips the render world's systems for features that are not in use. Each would cost a task a frame.

use bevy::{
    prelude::*,
    render::{Extract, Render},
};

use crate::{BufferSort, ParticleSource, SortId, SortOrigin, SpatialGrid};

/// It takes this many frames to let go of all buffers and bind groups.
const FRAMES_TO_CLEAN_UP: u8 = 3;

/// As a set in `ExtractSchedule` or `Render`, the systems that run only while it is in use.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Feature {
    Entities,
    Particles,
    Origins,
    Grids,
    BufferSorts,
    /// Any of the others.
    Any,
}

impl Feature {
    const ALL: [Self; 6] =
        [Self::Entities, Self::Particles, Self::Origins, Self::Grids, Self::BufferSorts, Self::Any];

    pub fn is_in_use(self) -> impl Fn(Res<FramesLeft>) -> bool + Clone {
        move |frames_left| match self {
            Self::Any => frames_left.0.iter().any(|&frames| frames > 0),
            feature => frames_left.0[feature as usize] > 0,
        }
    }
}

/// For each feature before [`Feature::Any`].
#[derive(Resource, Default)]
pub(super) struct FramesLeft([u8; Feature::Any as usize]);

pub(super) fn finish(render_app: &mut SubApp) {
    render_app.init_resource::<FramesLeft>().add_systems(ExtractSchedule, look_for_work);
    for feature in Feature::ALL {
        render_app
            .configure_sets(
                ExtractSchedule,
                feature.after(look_for_work).run_if(feature.is_in_use()),
            )
            .configure_sets(Render, feature.run_if(feature.is_in_use()));
    }
}

type AnyWith<'w, 's, C> = Query<'w, 's, (), With<C>>;

fn look_for_work(
    mut frames_left: ResMut<FramesLeft>,
    users: Extract<(
        AnyWith<SortId>,
        AnyWith<ParticleSource>,
        AnyWith<SortOrigin>,
        AnyWith<SpatialGrid>,
        AnyWith<BufferSort>,
    )>,
) {
    let (entities, particles, origins, grids, sorts) = &*users;
    let unused = [
        entities.is_empty(),
        particles.is_empty(),
        origins.is_empty(),
        grids.is_empty(),
        sorts.is_empty(),
    ];
    for (frames, is_unused) in frames_left.0.iter_mut().zip(unused) {
        *frames = if is_unused { frames.saturating_sub(1) } else { 1 + FRAMES_TO_CLEAN_UP };
    }
}
