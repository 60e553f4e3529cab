//! The render world's state for a camera, an emitter, a grid, a buffer sort or an origin.
//!
//! Each has a *follower* there: an entity with one component that is extracted anew each frame, and
//! others, required by that one, which keep its buffers. The follower dies with its source, or when that
//! is disabled, and a lost device takes all its components. Bevy's own `SyncToRenderWorld` would not
//! do: it overlooks disabled entities and early ones, and ends up in users' scenes.

use bevy::{
    ecs::{component::Mutable, entity::EntityHashMap, system::SystemParam},
    prelude::*,
    render::Extract,
};

/// The entity of the main world that this one stands for.
#[derive(Component, Clone, Copy)]
pub(super) struct Follower(pub Entity);

#[derive(SystemParam)]
pub(super) struct Followers<'w, 's, T: Component<Mutability = Mutable>> {
    commands: Commands<'w, 's>,
    extracted: Query<'w, 's, &'static mut T>,
    /// By source, its follower and whether it has been seen in this frame.
    by_source: Local<'s, EntityHashMap<(Entity, bool)>>,
}

impl<T: Component<Mutability = Mutable>> Followers<'_, '_, T> {
    /// Leaves a follower for each of these sources, and no others.
    pub fn follow(&mut self, sources: impl IntoIterator<Item = (Entity, T)>) {
        for (source, value) in sources {
            let spawn = || (self.commands.spawn(Follower(source)).id(), true);
            let (follower, is_seen) = self.by_source.entry(source).or_insert_with(spawn);
            *is_seen = true;
            match self.extracted.get_mut(*follower) {
                Ok(mut extracted) => *extracted = value,
                Err(_) => _ = self.commands.entity(*follower).insert(value),
            }
        }
        self.by_source.retain(|_, (follower, is_seen)| {
            if !*is_seen {
                self.commands.entity(*follower).despawn();
            }
            std::mem::take(is_seen)
        });
        let length = self.by_source.len();
        self.by_source.shrink_to(4 * length);
    }
}

/// Whether there are sources with `S` to follow, or followers with `T` to let go of.
pub(super) fn in_use<S: Component, T: Component>(
    sources: Extract<Query<(), With<S>>>,
    followers: Query<(), With<T>>,
) -> bool {
    !(sources.is_empty() && followers.is_empty())
}

/// Runs whenever there is a new device.
pub(super) fn forget_device(mut commands: Commands, followers: Query<Entity, With<Follower>>) {
    for follower in &followers {
        commands.entity(follower).retain::<Follower>();
    }
}
