//! Errors in what users have set up. Each is logged once, and can be looked up while it lasts.

use std::{
    collections::BTreeMap,
    mem::{Discriminant, discriminant},
};

use bevy::{
    app::Main,
    ecs::{lifecycle::HookContext, world::DeferredWorld},
    prelude::*,
};

use super::{
    mailbox::Mailbox,
    schedule::{IntoStep, Step},
    status::{Status, Unready},
};
use crate::SortError;

/// Why components of this crate do not do their work, in the main world.
///
/// An error appears a frame or two after its cause, stays as long as that does, and is logged once.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::prelude::*};
/// fn give_up(errors: Res<SortErrors>, mut commands: Commands) {
///     for (entity, _error) in errors.iter() {
///         commands.entity(entity).try_despawn();
///     }
/// }
/// ```
#[derive(Resource, Default)]
pub struct SortErrors {
    own: Errors,
    from_render_world: Errors,
}

impl SortErrors {
    /// What is wrong with one of the entity's components, if anything is.
    pub fn get(&self, entity: Entity) -> Option<&SortError> {
        self.from_render_world.get(entity).or(self.own.get(entity))
    }

    /// All errors, one for each component that is at fault.
    pub fn iter(&self) -> impl Iterator<Item = (Entity, &SortError)> {
        let both = self.from_render_world.0.iter().chain(&self.own.0);
        both.map(|(&(entity, _), error)| (entity, error))
    }
}

/// By the main world's entity and the name of the component that is at fault.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Errors(BTreeMap<(Entity, &'static str), SortError>);

impl Errors {
    pub fn get(&self, entity: Entity) -> Option<&SortError> {
        let (&(found, _), error) = self.0.range((entity, "")..).next()?;
        (found == entity).then_some(error)
    }
}

/// The errors of the frame in progress. Each world has its own.
#[derive(Resource, Default)]
pub(crate) struct Problems {
    pub current: Errors,
    previous: Errors,
}

/// The figures in a message may drift from frame to frame while the cause stays.
fn cause(error: &SortError) -> (Discriminant<SortError>, Option<&String>) {
    match error {
        SortError::Shader(text) | SortError::BadSetup(text) => (discriminant(error), Some(text)),
        _ => (discriminant(error), None),
    }
}

impl Problems {
    /// To be called in every frame in which the problem lasts.
    pub fn report(&mut self, entity: Entity, component: &'static str, error: SortError) {
        if self.previous.0.get(&(entity, component)).map(cause) != Some(cause(&error)) {
            error!("The `{component}` of {entity} cannot do its work: {error}");
        }
        self.current.0.insert((entity, component), error);
    }

    /// Reports that these are set up wrongly.
    pub fn advise(
        &mut self,
        entities: impl IntoIterator<Item = Entity>,
        component: &'static str,
        cure: &str,
    ) {
        entities
            .into_iter()
            .for_each(|entity| self.report(entity, component, SortError::BadSetup(cure.into())));
    }

    /// Reports a failure, and passes the status on.
    pub fn note<T>(
        &mut self,
        entity: Entity,
        component: &'static str,
        status: Status<T>,
    ) -> Status<T> {
        if let Err(Unready::Failed(error)) = &status {
            self.report(entity, component, error.clone());
        }
        status
    }

    /// Whether there are none, and were none in the frame before.
    pub fn is_quiet(&self) -> bool {
        self.current.0.is_empty() && self.previous.0.is_empty()
    }

    /// Returns the frame's errors, if they differ from those of the one before.
    pub fn end_frame(&mut self) -> Option<Errors> {
        let before = std::mem::replace(&mut self.previous, std::mem::take(&mut self.current));
        (before != self.previous).then(|| self.previous.clone())
    }
}

pub(super) fn publish() -> impl Step {
    let has_news = |problems: Res<Problems>| !problems.is_quiet();
    update.when(has_news.or_else(Mailbox::<Errors>::has_mail))
}

fn update(
    mut errors: ResMut<SortErrors>,
    mut problems: ResMut<Problems>,
    mailbox: Option<Res<Mailbox<Errors>>>,
) {
    if let Some(own) = problems.end_frame() {
        errors.own = own;
    }
    if let Some(latest) = mailbox.and_then(|mailbox| mailbox.take().pop()) {
        errors.from_render_world = latest;
    }
}

/// A hook for the components that do nothing without the plugin.
pub(super) fn need_plugin(world: DeferredWorld, context: HookContext) {
    // Before an app runs, the plugin may yet come, and the world of an asset never needs it. A
    // schedule is out of its world while it runs.
    let is_running = |schedules: &Schedules| schedules.contains(Last) && !schedules.contains(Main);
    if !world.contains_resource::<SortErrors>() && world.get_resource().is_some_and(is_running) {
        error_once!(
            "{} has a component of bevy_gpu_sort, which does nothing by itself; add `GpuSortPlugin`",
            context.entity
        );
    }
}
