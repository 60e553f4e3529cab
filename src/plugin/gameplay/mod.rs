//! Orders of entities for gameplay, in the main world.

mod marker;
mod on_cpu;
mod origin;
mod readback;
mod sorted;
mod update;

use bevy::{diagnostic::FrameCount, prelude::*};
pub use origin::SortOrigin;
pub(super) use readback::{GpuOrigin, GpuRoom, finish};
pub use sorted::{EntityOrder, SortedEntities, SortedEntity};

use super::{
    mailbox::Mailbox,
    schedule::{GpuSortSystems, SettleIds},
};

pub(super) fn build(app: &mut App) {
    app.init_resource::<SortedEntities>()
        .init_resource::<FrameCount>()
        .init_resource::<GpuRoom>()
        .init_resource::<readback::Requests>()
        .add_systems(First, readback::receive.run_if(Mailbox::<readback::Answer>::has_mail))
        .add_systems(
            PostUpdate,
            update::sort_origins
                .run_if(update::has_work)
                .after(SettleIds)
                .in_set(GpuSortSystems::Gameplay),
        );
}
