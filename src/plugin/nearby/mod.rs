//! "Who is near me", answered at once on the CPU.

mod grid;
mod search;

use std::marker::PhantomData;

use bevy::{
    ecs::{entity_disabling::DefaultQueryFilters, system::SystemParam, world::DeferredWorld},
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
        app.insert_resource(Index::<M> { grid, is_stale: true, marker: PhantomData })
            .add_systems(PreStartup, watch_members::<M>)
            .configure_sets(PostUpdate, GpuSortSystems::Gameplay.after(TransformSystems::Propagate))
            .add_systems(PostUpdate, rebuild::<M>.in_set(GpuSortSystems::Gameplay));
    }
}

#[derive(Resource)]
struct Index<M: Component> {
    grid: PointGrid,
    /// Whether a member has left or come back since the grid was built. Otherwise what the grid finds
    /// needs no looking up.
    is_stale: bool,
    marker: PhantomData<M>,
}

/// At start-up, when the app's own disabling components are known.
fn watch_members<M: Component>(world: &mut World) {
    fn mark_stale<M: Component>(entity: Entity, world: &mut DeferredWorld) {
        if world.get::<M>(entity).is_some() {
            world.resource_mut::<Index<M>>().is_stale = true;
        }
    }
    let needed = [world.register_component::<M>(), world.register_component::<GlobalTransform>()];
    let disabling = Vec::from_iter(world.resource::<DefaultQueryFilters>().disabling_ids());
    let on_add = |add: On<Add>, mut world: DeferredWorld| mark_stale::<M>(add.entity, &mut world);
    let on_remove =
        |remove: On<Remove>, mut world: DeferredWorld| mark_stale::<M>(remove.entity, &mut world);
    world.spawn(Observer::new(on_add).with_components(disabling.clone()));
    world.spawn(Observer::new(on_remove).with_components(disabling).with_components(needed));
}

fn rebuild<M: Component>(
    mut index: ResMut<Index<M>>,
    members: Query<(Entity, &GlobalTransform), With<M>>,
    changed: Query<(), (With<M>, Or<(Added<M>, Changed<GlobalTransform>)>)>,
) {
    if std::mem::take(&mut index.is_stale) || !changed.is_empty() {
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
        !self.index.is_stale || self.members.contains(entity)
    }
}
