//! The render world's state for a camera, an emitter, a grid, a buffer sort or an origin.
//!
//! Each has a *follower* there: an entity with one component that is extracted from it, and
//! others, required by that one, which keep its buffers. The follower dies with its source, or when that
//! is disabled, and a lost device takes all its components. Bevy's own `SyncToRenderWorld` would not
//! do: it overlooks disabled entities and early ones, and ends up in users' scenes.

use bevy::{
    ecs::{
        archetype::{Archetype, ArchetypeId},
        component::Mutable,
        entity::EntityHashMap,
        system::SystemParam,
    },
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
    by_source: Local<'s, EntityHashMap<Link>>,
    /// As they last came.
    sources: Local<'s, Vec<(Entity, ArchetypeId)>>,
}

pub(super) struct Link {
    follower: Entity,
    /// That of the source when it was extracted. `None` if it has changed since.
    archetype: Option<ArchetypeId>,
    is_seen: bool,
}

impl<T: Component<Mutability = Mutable>> Followers<'_, '_, T> {
    /// Leaves a follower for each of these sources, and no others.
    pub fn follow(&mut self, sources: impl IntoIterator<Item = (Entity, T)>) {
        sources.into_iter().for_each(|(source, value)| self.visit(source, None, || value));
        self.drop_unseen();
    }

    /// The same, but it extracts only the `changed`, and those that have gained or lost a component.
    pub fn follow_changes<'a>(
        &mut self,
        sources: impl IntoIterator<Item = (Entity, &'a Archetype)>,
        changed: impl IntoIterator<Item = Entity>,
        mut extract: impl FnMut(Entity) -> T,
    ) {
        let sources =
            Vec::from_iter(sources.into_iter().map(|(source, archetype)| (source, archetype.id())));
        let lost_device = self.extracted.iter().len() < self.by_source.len();
        if !lost_device && sources == *self.sources {
            for source in changed {
                let follower =
                    self.by_source.get(&source).map(|link| self.extracted.get_mut(link.follower));
                follower
                    .into_iter()
                    .flatten()
                    .for_each(|mut extracted| *extracted = extract(source));
            }
            return;
        }
        self.by_source.values_mut().filter(|_| lost_device).for_each(|link| link.archetype = None);
        for source in changed {
            self.by_source.entry(source).and_modify(|link| link.archetype = None);
        }
        for &(source, archetype) in &sources {
            self.visit(source, Some(archetype), || extract(source));
        }
        self.drop_unseen();
        *self.sources = sources;
    }

    fn visit(&mut self, source: Entity, archetype: Option<ArchetypeId>, value: impl FnOnce() -> T) {
        let link = self.by_source.entry(source).or_insert_with(|| {
            let follower = self.commands.spawn(Follower(source)).id();
            Link { follower, archetype: None, is_seen: true }
        });
        link.is_seen = true;
        if std::mem::replace(&mut link.archetype, archetype)
            .is_none_or(|old| Some(old) != archetype)
        {
            match self.extracted.get_mut(link.follower) {
                Ok(mut extracted) => *extracted = value(),
                Err(_) => _ = self.commands.entity(link.follower).insert(value()),
            }
        }
    }

    fn drop_unseen(&mut self) {
        self.by_source.retain(|_, link| {
            if !link.is_seen {
                self.commands.entity(link.follower).despawn();
            }
            std::mem::take(&mut link.is_seen)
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
