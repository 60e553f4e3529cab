//! Where in a view lanes can draw. What is transparent but lies elsewhere need not cut them.

use std::{cell::LazyCell, ops::RangeInclusive};

use bevy::prelude::*;

use crate::plugin::{
    orders::layers::Layers,
    ruler::{Ruler, Viewpoint, forward},
    sources::{
        bounds::Bounds,
        cameras::{Place, View},
        control::Spot,
        particles::Stance,
    },
};

/// Each costs a test for every transparent item at its depths. More are taken together.
const MAX_REACHES: usize = 32;

/// A sphere, by its centre's offset from the eye.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ball {
    pub offset: Vec3,
    pub radius: f32,
}

impl Ball {
    pub const EVERYWHERE: Self = Self { offset: Vec3::ZERO, radius: f32::INFINITY };

    fn with(self, other: Self) -> Self {
        Self { radius: self.radius.max(self.offset.distance(other.offset) + other.radius), ..self }
    }

    /// The unit vector towards it, and how far from that those towards its edge are, which is NaN for a ball
    /// around the eye.
    fn seen(self) -> (Vec3, f32) {
        let nearness = self.offset.length_recip();
        let sine = self.radius * nearness;
        (self.offset * nearness, sine * (2.0 / (1.0 + (1.0 - sine * sine).sqrt())).sqrt())
    }

    /// Whether one ray meets both. Rays go from the eye, or else all along `parallel`.
    fn may_overlap(self, other: Self, parallel: Option<Vec3>) -> bool {
        let are_apart = match parallel {
            Some(ray) => {
                (self.offset - other.offset).reject_from_normalized(ray).length()
                    > self.radius + other.radius
            }
            None => {
                let [(a, a_spread), (b, b_spread)] = [self, other].map(Self::seen);
                a.distance(b) > a_spread + b_spread
            }
        };
        !are_apart
    }
}

#[derive(Clone)]
struct Reach {
    ball: Ball,
    keys: RangeInclusive<u32>,
}

#[derive(Clone, Default)]
pub(crate) struct Reaches {
    /// Those that start in front of all that has been asked about, from front to back.
    ahead: Vec<Reach>,
    /// Those that have started, and have not been drawn to their end.
    open: Vec<Reach>,
    parallel: Option<Vec3>,
}

impl Reaches {
    pub fn everywhere() -> Self {
        Self { ahead: vec![Reach { ball: Ball::EVERYWHERE, keys: 0..=u32::MAX }], ..default() }
    }

    fn are_everywhere(&self) -> bool {
        self.ahead.first().is_some_and(|reach| reach.ball.radius.is_infinite())
    }

    pub fn add_emitter(&mut self, emitter: &Stance, view: &View, layers: &Layers) {
        // Its group draws it.
        if !emitter.is_grouped {
            self.add(&emitter.bounds, (&emitter.spot, !emitter.merges), view, layers);
        }
    }

    /// For what lies within `bounds`. It is sorted by points within them too, unless it `is_whole`.
    pub fn add(
        &mut self,
        bounds: &Bounds,
        (spot, is_whole): (&Spot, bool),
        view: &View,
        layers: &Layers,
    ) {
        if self.are_everywhere() {
            return;
        }
        let has_known_rays = match view.projection {
            Some(Projection::Orthographic(_)) => true,
            Some(Projection::Custom(_)) => false,
            _ => view.flat.is_none(),
        };
        if bounds.radius == f32::MAX || !has_known_rays {
            *self = Self::everywhere();
            return;
        }
        let Viewpoint { ruler, eye, .. } = view.viewpoint;
        let ball = Ball { offset: bounds.center_from(eye), radius: bounds.radius };
        self.parallel = view.is_orthographic().then(|| forward(&view.transform));
        let sorted = if is_whole { Ball { offset: view.offset(spot), radius: 0.0 } } else { ball };
        // The margin is for rounding.
        let reach = ruler.steepness() * (sorted.radius + 1e-3 * sorted.offset.length());
        let [far, near] = [-reach, reach].map(|nearer| {
            let key = Ruler::key_of(ruler.measure(sorted.offset) - nearer, spot.bias);
            layers.key(Place { layer: view.layer(spot.layer), key })
        });
        self.push(Reach { ball, keys: far..=near.saturating_add(1 << 10) });
    }

    fn push(&mut self, reach: Reach) {
        let index = self.ahead.partition_point(|it| it.keys.start() > reach.keys.start());
        if self.ahead.len() < MAX_REACHES {
            return self.ahead.insert(index, reach);
        }
        let Reach { ball, keys } = &mut self.ahead[index.min(MAX_REACHES - 1)];
        *keys = *keys.start().min(reach.keys.start())..=*keys.end().max(reach.keys.end());
        *ball = ball.with(reach.ball);
    }

    /// Whether the lanes must be drawn up to something before it is. To be asked from back to front.
    pub fn need_cut(&mut self, key: u32, ball: impl FnOnce() -> Ball) -> bool {
        self.open
            .extend(std::iter::from_fn(|| self.ahead.pop_if(|reach| *reach.keys.start() <= key)));
        let ball = LazyCell::new(ball);
        // The first thing in front of a reach cuts in any case, which spares the others the test.
        let is_in_the_way = |reach: &Reach| {
            key > *reach.keys.end()
                || reach.ball.radius.is_infinite()
                || reach.ball.may_overlap(*ball, self.parallel)
        };
        let needs_cut = self.open.iter().any(is_in_the_way);
        if needs_cut {
            self.open.retain(|reach| key <= *reach.keys.end());
        }
        needs_cut
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ball(x: f32, depth: f32, radius: f32) -> Ball {
        Ball { offset: vec3(x, 0.0, -depth), radius }
    }

    #[test]
    fn balls_overlap_where_a_ray_meets_both() {
        let (near, far) = (ball(2.0, 10.0, 1.0), ball(20.0, 100.0, 1.0));
        assert!(near.may_overlap(far, None) && !near.may_overlap(far, Some(Vec3::NEG_Z)));
        let behind = ball(1.0, 100.0, 1.0);
        assert!(!near.may_overlap(behind, None) && near.may_overlap(behind, Some(Vec3::NEG_Z)));
        for around_the_eye in [ball(0.0, 1.0, 2.0), Ball::EVERYWHERE] {
            assert!(around_the_eye.may_overlap(far, None));
        }
    }

    #[test]
    fn only_what_is_in_the_way_cuts_and_one_thing_in_front() {
        let mut reaches = Reaches::default();
        reaches.push(Reach { ball: ball(0.0, 10.0, 1.0), keys: 10..=20 });
        let things = [(5, 0.0), (12, 9.0), (13, 0.0), (14, 0.0), (21, 9.0), (22, 0.0)];
        let cuts = things.map(|(key, x)| reaches.need_cut(key, || ball(x, 10.0, 1.0)));
        assert_eq!(cuts, [false, false, true, true, true, false]);
    }
}
