//! Where the things are that 2D cameras draw. Bevy extracts all of them in every frame, and so does this.

use bevy::{
    camera::{primitives::Aabb, visibility::NoFrustumCulling},
    prelude::*,
    render::Extract,
};

use crate::plugin::{
    lanes::reach::Ball,
    sources::{
        bounds::Bounds,
        cameras::{Demand, SortCamera},
        control::Controls,
        ids::SortId,
        marks::IsDrawn2d,
        particles::ParticleSource,
    },
};

#[derive(Clone, Copy)]
pub(super) struct Mark {
    /// Its z is that of the entity.
    pub point: Vec3,
    pub bias: f32,
    pub id: u32,
}

/// Values by an entity's index. Filling it takes no time for the entities that have none.
struct ByEntity<T> {
    values: Vec<Option<T>>,
    filled: Vec<u32>,
}

impl<T> Default for ByEntity<T> {
    fn default() -> Self {
        Self { values: Vec::new(), filled: Vec::new() }
    }
}

impl<T: Copy> ByEntity<T> {
    #[inline]
    fn get(&self, entity: Entity) -> Option<&T> {
        self.values.get(entity.index_u32() as usize)?.as_ref()
    }

    fn refill(&mut self, values: impl Iterator<Item = (Entity, T)>) {
        self.filled.drain(..).for_each(|index| self.values[index as usize] = None);
        let mut length = 0;
        values.for_each(|(entity, value)| {
            let index = entity.index_u32();
            length = length.max(index as usize + 1);
            if length > self.values.len() {
                self.values.resize(length, None);
            }
            self.values[index as usize] = Some(value);
            self.filled.push(index);
        });
        self.values.truncate(4 * length);
        self.values.shrink_to(4 * length);
        self.filled.shrink_to(4 * self.filled.len());
    }
}

#[derive(Resource, Default)]
pub(super) struct Marks2d {
    marks: ByEntity<Mark>,
    /// Only if an emitter has bounds too.
    balls: ByEntity<Ball>,
}

impl Marks2d {
    #[inline]
    pub fn get(&self, entity: Entity) -> Option<&Mark> {
        self.marks.get(entity)
    }

    pub fn ball(&self, entity: Entity) -> Ball {
        self.balls.get(entity).copied().unwrap_or(Ball::EVERYWHERE)
    }
}

pub(super) fn extract(
    mut known: ResMut<Marks2d>,
    demand: Demand,
    cameras: Extract<Query<Option<&SortCamera>, With<Camera2d>>>,
    marked: Extract<Query<(Entity, &SortId, &GlobalTransform, Controls), IsDrawn2d>>,
    bounded: Extract<
        Query<(Entity, &GlobalTransform, &Aabb), (IsDrawn2d, Without<NoFrustumCulling>)>,
    >,
    bounded_emitters: Extract<Query<(), (With<ParticleSource>, With<Aabb>)>>,
) {
    let wants = Vec::from_iter(cameras.iter().filter_map(|settings| demand.in_2d(settings)));
    if wants.iter().any(|it| it.orders_sprites) {
        let marks = marked.iter().map(|(entity, id, transform, controls)| {
            let spot = controls.own().spot(transform);
            (
                entity,
                Mark {
                    point: spot.point.as_vec3().with_z(spot.layer),
                    bias: spot.bias,
                    id: id.get(),
                },
            )
        });
        known.marks.refill(marks);
    } else {
        known.marks = default();
    }
    if wants.iter().any(|it| it.draws_particles) && !bounded_emitters.is_empty() {
        let balls = bounded.iter().map(|(entity, transform, aabb)| {
            let bounds = Bounds::around(transform, Some(aabb), false);
            (entity, Ball { offset: bounds.center_from(Vec3::ZERO), radius: bounds.radius })
        });
        known.balls.refill(balls);
    } else {
        known.balls = default();
    }
}
