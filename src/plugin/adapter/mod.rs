//! All that the plugin knows of how `bevy_pbr` queues, stores and draws meshes. A new Bevy is ported here.

mod assets;
mod phase;
mod records;

pub(super) use assets::{Geometry, MeshAssets, Paint, ViewPipelines};
pub(super) use phase::{
    Kind, Phases, Queue, Queued, SortPoints, proxy, requeue, show_to_new_views,
};
pub(super) use records::{MeshInputs, RECORD_SIZE};
