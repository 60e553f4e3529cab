//! "Who is near me", answered at once on the CPU.

mod grid;
mod search;

use std::marker::PhantomData;

use bevy::{
    ecs::{entity_disabling::Disabled, system::SystemParam},
    prelude::*,
};

use self::{grid::PointGrid, search::Search};
use crate::{CellSize, GpuSortSystems, GridAxes};

/// Keeps a grid of the entities that have `M`, for [`Nearby<M>`]. It needs no GPU and no other plugin
/// of this crate.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::prelude::*};
/// #[derive(Component)]
/// struct Enemy;
///
/// fn blast(enemies: Nearby<Enemy>, mut commands: Commands) {
///     for hit in enemies.within(Vec3::ZERO, 8.0) {
///         commands.entity(hit.entity).despawn();
///     }
/// }
///
/// App::new().add_plugins(NearbyPlugin::<Enemy>::new(CellSize::new(8.0)?)).add_systems(Update, blast);
/// # Ok::<(), bevy_gpu_sort::SortError>(())
/// ```
pub struct NearbyPlugin<M> {
    cell_size: CellSize,
    axes: GridAxes,
    marker: PhantomData<M>,
}

impl<M> NearbyPlugin<M> {
    /// A 3D grid.
    pub fn new(cell_size: CellSize) -> Self {
        Self { cell_size, axes: GridAxes::Xyz, marker: PhantomData }
    }

    /// Measures distances along these axes only.
    pub fn axes(self, axes: GridAxes) -> Self {
        Self { axes, ..self }
    }
}

impl<M: Component> Plugin for NearbyPlugin<M> {
    fn build(&self, app: &mut App) {
        let grid = PointGrid::new(self.cell_size, self.axes);
        app.insert_resource(Index::<M> { grid, has_lost_some: false, marker: PhantomData })
            .add_observer(|_: On<Remove, M>, mut index: ResMut<Index<M>>| {
                index.has_lost_some = true
            })
            .add_observer(|_: On<Add, Disabled>, mut index: ResMut<Index<M>>| {
                index.has_lost_some = true
            })
            .configure_sets(PostUpdate, GpuSortSystems::Gameplay.after(TransformSystems::Propagate))
            .add_systems(PostUpdate, rebuild::<M>.in_set(GpuSortSystems::Gameplay));
    }
}

#[derive(Resource)]
struct Index<M: Component> {
    grid: PointGrid,
    /// Since the grid was built. Otherwise what it finds needs no looking up.
    has_lost_some: bool,
    marker: PhantomData<M>,
}

fn rebuild<M: Component>(
    mut index: ResMut<Index<M>>,
    members: Query<(Entity, &GlobalTransform), With<M>>,
    changed: Query<(), (With<M>, Or<(Added<M>, Changed<GlobalTransform>)>)>,
    mut enabled: RemovedComponents<Disabled>,
    mut previous_count: Local<usize>,
) {
    let count = members.count();
    if (std::mem::replace(&mut *previous_count, count) != count) | (enabled.read().count() > 0)
        || !changed.is_empty()
    {
        index
            .grid
            .rebuild(members.iter().map(|(entity, transform)| (entity, transform.translation())));
    }
    index.has_lost_some = false;
}

/// Finds entities with `M` near a point. It needs a [`NearbyPlugin<M>`].
///
/// Positions are the `GlobalTransform`s as of the latest [`GpuSortSystems::Gameplay`]. Entities that
/// have been despawned or have lost `M` since are left out, and so are positions that are not finite.
#[derive(SystemParam)]
pub struct Nearby<'w, 's, M: Component> {
    index: Res<'w, Index<M>>,
    members: Query<'w, 's, (), With<M>>,
}

/// An entity that [`Nearby`] found.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
pub struct Neighbour {
    /// The entity, which exists.
    pub entity: Entity,
    /// Its translation.
    pub position: Vec3,
    /// Along the grid's axes.
    pub distance_squared: f32,
}

impl<M: Component> Nearby<'_, '_, M> {
    /// All that are at most `radius` from `point`, each once, in no particular order.
    pub fn within(&self, point: Vec3, radius: f32) -> impl Iterator<Item = Neighbour> + '_ {
        Search::new(&self.index.grid, point, radius).filter(|found| self.exists(found.entity))
    }

    /// The nearest, however far away. It may be one that is at `point` itself.
    pub fn nearest(&self, point: Vec3) -> Option<Neighbour> {
        self.k_nearest(point, 1).pop()
    }

    /// The `k` nearest, or all if there are fewer, nearest first. Ties go to the lesser `Entity`.
    pub fn k_nearest(&self, point: Vec3, k: usize) -> Vec<Neighbour> {
        self.index.grid.k_nearest(point, k, |entity| self.exists(entity))
    }

    fn exists(&self, entity: Entity) -> bool {
        !self.index.has_lost_some || self.members.contains(entity)
    }
}
