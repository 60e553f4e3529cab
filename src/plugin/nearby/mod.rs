//! "Who is near me", answered at once on the CPU.

mod grid;
mod nearest;
mod search;

use std::{marker::PhantomData, sync::Arc};

use bevy::{ecs::system::SystemParam, prelude::*};

pub use self::search::Neighbour;
use self::{grid::PointGrid, search::Search};
use super::{
    lives::{Turns, Watch},
    schedule::GpuSortSystems,
};
use crate::{CellSize, GridAxes};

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
        // It reads and writes nothing that the set's other systems do.
        let rebuild =
            rebuild::<M>.in_set(GpuSortSystems::Gameplay).ambiguous_with(GpuSortSystems::Gameplay);
        app.insert_resource(Index::<M> {
            grid,
            watch: default(),
            turns: None,
            marker: PhantomData,
        })
        .add_systems(PostStartup, watch::<M>)
        .configure_sets(PostUpdate, GpuSortSystems::Gameplay.after(TransformSystems::Propagate))
        .add_systems(PostUpdate, rebuild);
    }
}

#[derive(Resource)]
struct Index<M: Component> {
    grid: PointGrid,
    watch: Watch,
    /// Since the grid was built.
    turns: Option<Arc<Turns>>,
    marker: PhantomData<M>,
}

fn watch<M: Component>(world: &mut World) {
    let needed = [world.register_component::<M>(), world.register_component::<GlobalTransform>()];
    world.resource_mut::<Index<M>>().watch = Watch::new(world, &needed);
}

fn rebuild<M: Component>(
    mut index: ResMut<Index<M>>,
    members: Query<(Entity, &GlobalTransform), With<M>>,
    moved: Query<(), (With<M>, Changed<GlobalTransform>)>,
) {
    if index.turns.as_ref().is_none_or(|turns| !turns.is_empty()) || !moved.is_empty() {
        index.turns = Some(index.watch.turns_from_now());
        index
            .grid
            .rebuild(members.iter().map(|(entity, transform)| (entity, transform.translation())));
    }
}

/// Finds entities with `M` near a point. It needs a [`NearbyPlugin<M>`].
///
/// Positions are the `GlobalTransform`s as of the latest [`GpuSortSystems::Gameplay`]. Entities that
/// have been despawned or disabled or have lost `M` since are left out, and so are positions that are not finite.
#[derive(SystemParam)]
pub struct Nearby<'w, 's, M: Component> {
    index: Res<'w, Index<M>>,
    state: PhantomData<&'s ()>,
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
        self.index.turns.as_ref().is_none_or(|turns| !turns.has_left(entity))
    }
}
