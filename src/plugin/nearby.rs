//! "Who is near me", answered at once on the CPU.

use std::{marker::PhantomData, sync::Arc};

use bevy::{ecs::system::SystemParam, prelude::*};

use super::{
    lives::{Turns, Watch},
    schedule::GpuSortSystems,
    search::{Point, Points, SquaredDistance},
};
use crate::{CellSize, GridAxes};

/// Keeps track of the entities that have `M`, for [`Nearby<M>`]. It needs no GPU and no other plugin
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
/// App::new().add_plugins(NearbyPlugin::<Enemy>::default()).add_systems(Update, blast);
/// ```
pub struct NearbyPlugin<M> {
    axes: GridAxes,
    marker: PhantomData<M>,
}

impl<M> Default for NearbyPlugin<M> {
    /// In 3D.
    fn default() -> Self {
        Self { axes: GridAxes::Xyz, marker: PhantomData }
    }
}

impl<M> NearbyPlugin<M> {
    /// The same as [`default`](Self::default). Searches fit themselves to the entities, whatever the cell size.
    pub fn new(_cell_size: CellSize) -> Self {
        Self::default()
    }

    /// Measures distances along these axes only.
    pub fn axes(self, axes: GridAxes) -> Self {
        Self { axes, ..self }
    }
}

impl<M: Component> Plugin for NearbyPlugin<M> {
    fn build(&self, app: &mut App) {
        // It reads and writes nothing that the set's other systems do.
        let rebuild =
            rebuild::<M>.in_set(GpuSortSystems::Gameplay).ambiguous_with(GpuSortSystems::Gameplay);
        app.insert_resource(Index::<M> {
            points: Points::new(self.axes.weights().into()),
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
    /// Named by their entities' bits.
    points: Points,
    watch: Watch,
    /// Since the points were copied.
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
        index.points.replace(members.iter().map(|(entity, transform)| Point {
            name: entity.to_bits(),
            position: transform.translation(),
        }));
    }
}

/// An entity that [`Nearby`] found.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[type_path = "bevy_gpu_sort::plugin::nearby"]
pub struct Neighbour {
    /// The entity, which exists.
    pub entity: Entity,
    /// Its translation.
    pub position: Vec3,
    /// Along the plugin's axes.
    pub distance_squared: f32,
}

#[inline]
fn neighbour((Point { name, position }, distance_squared): (Point, f32)) -> Neighbour {
    Neighbour { entity: Entity::from_bits(name), position, distance_squared }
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
    #[inline]
    pub fn within(&self, point: Vec3, radius: f32) -> impl Iterator<Item = Neighbour> + '_ {
        let limit = if point.is_finite() && radius >= 0.0 { radius * radius } else { -1.0 };
        self.index.points.within(self.distance_to(point), limit, self.exists()).map(neighbour)
    }

    /// The nearest, however far away. It may be one that is at `point` itself.
    pub fn nearest(&self, point: Vec3) -> Option<Neighbour> {
        self.first(point, 1).next()
    }

    /// The `k` nearest, or all if there are fewer, nearest first. Ties go to the lesser `Entity`.
    pub fn k_nearest(&self, point: Vec3, k: usize) -> Vec<Neighbour> {
        self.first(point, k).collect()
    }

    fn first(&self, point: Vec3, k: usize) -> impl Iterator<Item = Neighbour> {
        let k = if point.is_finite() { k } else { 0 };
        self.index.points.first(self.distance_to(point), k, self.exists()).map(neighbour)
    }

    fn distance_to(&self, center: Vec3) -> SquaredDistance {
        SquaredDistance { center, axes: self.index.points.axes }
    }

    fn exists(&self) -> Option<impl Fn(u64) -> bool> {
        let turns = self.index.turns.as_deref().filter(|turns| !turns.is_empty())?;
        Some(|name| !turns.has_left(Entity::from_bits(name)))
    }
}
