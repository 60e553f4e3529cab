//! Where each particle is at any moment. `examples/smoke` shows how to simulate on the GPU instead.

use std::f32::consts::{PI, TAU};

use bevy::{prelude::*, render::storage::ShaderBuffer};
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Particle {
    pub position: Vec3,
    pub size: f32,
    pub color: LinearRgba,
    pub velocity: Vec3,
    pub angle: f32,
    pub rotation: [f32; 4],
    pub frame: f32,
}

#[derive(Component, Clone, Copy)]
pub enum Effect {
    Smoke,
    Flames,
    Sparks,
    Embers,
}

impl Effect {
    pub fn at(self, seconds: f32) -> ShaderBuffer {
        let (count, lifetime) = match self {
            Self::Smoke => (70, 7.0),
            Self::Flames => (150, 1.1),
            Self::Sparks => (110, 1.6),
            Self::Embers => (30, 4.0),
        };
        let mut rng = fastrand::Rng::with_seed(count);
        let particles = Vec::from_iter((0..count).map(|_| {
            let age = (rng.f32() + seconds / lifetime).fract();
            let way = Vec2::from_angle(rng.f32() * TAU) * rng.f32().sqrt();
            self.particle(age, vec3(way.x, 0.0, way.y), rng.f32())
        }));
        ShaderBuffer::new(bytemuck::cast_slice(&particles), default())
    }

    /// `age` and `luck` are from 0 to 1, and `way` is in a level disc of radius 1.
    fn particle(self, age: f32, way: Vec3, luck: f32) -> Particle {
        let (wind, presence) = (Vec3::X * age * age, (age * PI).sin());
        let turning =
            Particle { angle: luck * 40.0 + age, frame: 16.0 * (luck + age), ..default() };
        match self {
            Self::Smoke => Particle {
                position: Vec3::Y * (0.9 + 2.6 * age) + way * (0.1 + 0.7 * age) + 2.4 * wind,
                size: 0.5 + 1.3 * age,
                color: LinearRgba::gray(0.15 + 0.7 * luck * luck).with_alpha(0.6 * presence),
                ..turning
            },
            Self::Flames => Particle {
                position: Vec3::Y * (0.12 + (0.6 + 0.6 * luck) * age)
                    + way * 0.36 * (1.0 - age)
                    + 0.12 * wind,
                size: 0.55 - 0.35 * age,
                color: LinearRgba::new(2.0, 0.6 - 0.45 * age, 0.06 * (1.0 - age), 0.4 * presence),
                ..turning
            },
            Self::Sparks => {
                let (launch, pull) =
                    (way * 1.1 + Vec3::Y * (2.2 + 2.0 * luck), vec3(0.7, -1.5, 0.0));
                Particle {
                    position: Vec3::Y * 0.3 + (launch + pull * age) * age,
                    velocity: (launch + 2.0 * pull * age) / 1.6,
                    size: 0.022,
                    color: LinearRgba::new(9.0, 3.0 - 2.0 * age, 0.3, 1.0 - age),
                    ..default()
                }
            }
            Self::Embers => Particle {
                position: Vec3::Y * (0.4 + 2.4 * age) + way * (0.2 + age) + 1.5 * wind,
                size: 0.015 + 0.025 * luck,
                color: LinearRgba::new(0.3, 0.1, 0.05, presence.sqrt()),
                rotation: Quat::from_scaled_axis(way.with_y(luck) * 20.0 * age).into(),
                ..default()
            },
        }
    }
}
