//! When the plugin's systems run.

use bevy::{
    ecs::system::{CombinatorSystem, Combine, RunSystemError},
    prelude::*,
};

/// Where the plugin's work happens, and where yours can go.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub enum GpuSortSystems {
    /// In `RenderGraph`: builds the [`SpatialGrids`](crate::SpatialGrids).
    BuildGrids,
    /// In `RenderGraph`: for your passes that write particles.
    Simulate,
    /// In `RenderGraph`: runs each [`BufferSort`](crate::BufferSort), then makes keys, culls and sorts for
    /// all views.
    Sort,
    /// In `RenderGraph`: for your passes that read [`SortedIndices`](crate::SortedIndices). Cameras
    /// render after it.
    Consume,
    /// In `PostUpdate`, after transforms are propagated: updates
    /// [`SortedEntities`](crate::SortedEntities) and [`Nearby`](crate::Nearby).
    Gameplay,
}

/// The start of [`GpuSortSystems::Gameplay`], after which every entity has the id that it should.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SettleIds;

/// In `Render`, where the plugin compiles, allocates and decides.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Prepare;

/// In `ExtractSchedule`, where the plugin copies its sources.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ExtractSources;

/// A system, or several that are joined into one.
pub(crate) trait Step: System<In = (), Out = ()> {}

impl<S: System<In = (), Out = ()>> Step for S {}

/// Like `chain` and `run_if`, but the schedule sees a single system. Waking a thread for each of the
/// plugin's would take longer than most of them do.
pub(crate) trait IntoStep<Marker>: IntoSystem<(), (), Marker> {
    fn then<M>(self, next: impl IntoSystem<(), (), M>) -> impl Step {
        let (first, next) = (IntoSystem::into_system(self), IntoSystem::into_system(next));
        CombinatorSystem::<Then, _, _>::new(first, next, DebugName::type_name::<Then>())
    }

    fn when<M>(self, condition: impl IntoSystem<(), bool, M>) -> impl Step {
        let (condition, step) = (IntoSystem::into_system(condition), IntoSystem::into_system(self));
        CombinatorSystem::<When, _, _>::new(condition, step, DebugName::type_name::<When>())
    }
}

impl<S: IntoSystem<(), (), Marker>, Marker> IntoStep<Marker> for S {}

struct Then;

impl<First: Step, Next: Step> Combine<First, Next> for Then {
    type In = ();
    type Out = ();

    fn combine<T>(
        (): (),
        world: &mut T,
        first: impl FnOnce((), &mut T) -> Result<(), RunSystemError>,
        next: impl FnOnce((), &mut T) -> Result<(), RunSystemError>,
    ) -> Result<(), RunSystemError> {
        // It was only skipped, or Bevy's error handler has had its failure.
        _ = first((), world);
        next((), world)
    }
}

struct When;

impl<Condition: System<In = (), Out = bool>, S: Step> Combine<Condition, S> for When {
    type In = ();
    type Out = ();

    fn combine<T>(
        (): (),
        world: &mut T,
        condition: impl FnOnce((), &mut T) -> Result<bool, RunSystemError>,
        step: impl FnOnce((), &mut T) -> Result<(), RunSystemError>,
    ) -> Result<(), RunSystemError> {
        if condition((), world)? { step((), world) } else { Ok(()) }
    }
}
