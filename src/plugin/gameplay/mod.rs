//! Orders of entities for gameplay, in the main world.

mod marker;
mod on_cpu;
mod origin;
pub(super) mod readback;
mod sorted;
mod update;

use bevy::{diagnostic::FrameCount, prelude::*};
pub use origin::SortOrigin;
pub(super) use readback::{GpuOrigin, GpuRoom, finish};
pub use sorted::{EntityOrder, SortedEntities, SortedEntity};

use super::schedule::{GpuSortSystems, SettleIds};

pub(super) fn build(app: &mut App) {
    app.init_resource::<SortedEntities>()
        .init_resource::<FrameCount>()
        .init_resource::<GpuRoom>()
        .init_resource::<readback::Requests>()
        .add_systems(
            PostUpdate,
            update::sort_origins
                .run_if(update::has_work)
                .after(SettleIds)
                .in_set(GpuSortSystems::Gameplay),
        );
}
