//! Skips the render world's systems while there is nothing to sort. Each would cost a task a frame.

use bevy::{prelude::*, render::Extract};

use crate::{BufferSort, ParticleSource, SortId, SortOrigin, SpatialGrid};

/// It takes this many frames to let go of all buffers and bind groups.
const FRAMES_TO_CLEAN_UP: u8 = 3;

/// The plugin's systems in `ExtractSchedule`.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Extraction;

#[derive(Resource, Default)]
pub(super) struct Activity {
    frames_left: u8,
}

pub(super) fn finish(render_app: &mut SubApp) {
    render_app
        .init_resource::<Activity>()
        .configure_sets(ExtractSchedule, Extraction.run_if(is_active))
        .add_systems(ExtractSchedule, look_for_work.before(Extraction));
}

pub(super) fn is_active(activity: Res<Activity>) -> bool {
    activity.frames_left > 0
}

type Work =
    Or<(With<SortId>, With<ParticleSource>, With<SortOrigin>, With<SpatialGrid>, With<BufferSort>)>;

fn look_for_work(mut activity: ResMut<Activity>, work: Extract<Query<(), Work>>) {
    activity.frames_left = match work.is_empty() {
        true => activity.frames_left.saturating_sub(1),
        false => 1 + FRAMES_TO_CLEAN_UP,
    };
}
