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

const UNMARKED: Mark = Mark { point: Vec3::ZERO, bias: 0.0, id: u32::MAX };

/// Both lists are by an entity's index.
#[derive(Resource, Default)]
pub(super) struct Marks2d {
    marks: Vec<Mark>,
    /// Only if an emitter has bounds too.
    balls: Vec<Ball>,
}

impl Marks2d {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty() && self.balls.is_empty()
    }

    #[inline]
    pub fn get(&self, entity: Entity) -> Option<&Mark> {
        self.marks.get(entity.index_u32() as usize).filter(|mark| mark.id != UNMARKED.id)
    }

    pub fn ball(&self, entity: Entity) -> Ball {
        self.balls.get(entity.index_u32() as usize).copied().unwrap_or(Ball::EVERYWHERE)
    }
}

/// Starts a list over, with `absent` for the entities that have no value.
fn refill<T: Copy>(list: &mut Vec<T>, absent: T, values: impl Iterator<Item = (Entity, T)>) {
    list.clear();
    values.for_each(|(entity, value)| {
        let index = entity.index_u32() as usize;
        if index >= list.len() {
            list.resize((index + 1).next_multiple_of(1_024), absent);
        }
        list[index] = value;
    });
    list.shrink_to(4 * list.len());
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
        refill(&mut known.marks, UNMARKED, marks);
    } else {
        known.marks = Vec::new();
    }
    if wants.iter().any(|it| it.draws_particles) && !bounded_emitters.is_empty() {
        let balls = bounded.iter().map(|(entity, transform, aabb)| {
            let bounds = Bounds::around(transform, Some(aabb), false);
            (entity, Ball { offset: bounds.center_from(Vec3::ZERO), radius: bounds.radius })
        });
        refill(&mut known.balls, Ball::EVERYWHERE, balls);
    } else {
        known.balls = Vec::new();
    }
}
