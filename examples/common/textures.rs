//! White textures whose shape is in their alpha.

use std::f32::consts::TAU;

use bevy::{
    prelude::*,
    render::render_resource::{Extent3d, TextureDimension, TextureFormat},
};

pub const FRAMES_A_SIDE: u32 = 4;

/// A flipbook of a puff that churns, and ends as it starts.
pub fn billows() -> Image {
    image(128 * FRAMES_A_SIDE, |place| {
        let place = place * FRAMES_A_SIDE as f32;
        let frame = place.y.floor() * FRAMES_A_SIDE as f32 + place.x.floor();
        let drift = 0.4 * Vec2::from_angle(TAU * frame / FRAMES_A_SIDE.pow(2) as f32);
        let point = 2.0 * place.fract() - 1.0;
        let octave = |octave| {
            let scale = 2f32.powi(octave);
            (noise(point * 2.0 * scale + drift.rotate(Vec2::from_angle(scale))) - 0.5) / scale
        };
        let room = (1.0 - point.length()).max(0.0);
        (room + 0.7 * (0..4).map(octave).sum::<f32>()) * (3.0 * room).min(1.0)
    })
}

pub fn glow() -> Image {
    image(32, |place| 1.0 - (2.0 * place - 1.0).length())
}

fn image(side: u32, alpha: impl Fn(Vec2) -> f32) -> Image {
    let pixel = |index| {
        let place = (uvec2(index % side, index / side).as_vec2() + 0.5) / side as f32;
        [255, 255, 255, (255.0 * alpha(place)) as u8]
    };
    let size = Extent3d { width: side, height: side, depth_or_array_layers: 1 };
    let data = (0..side * side).flat_map(pixel).collect();
    Image::new(size, TextureDimension::D2, data, TextureFormat::Rgba8UnormSrgb, default())
}

/// Smooth, from 0 to 1, with features about 1 apart.
fn noise(point: Vec2) -> f32 {
    let value = |x, y| {
        let corner = point.floor().as_i64vec2() + bevy::math::i64vec2(x, y);
        fastrand::Rng::with_seed((corner.x * 1_000_003 + corner.y * 7_919) as u64).f32()
    };
    let within = point - point.floor();
    let weight = within * within * (3.0 - 2.0 * within);
    let row = |y| value(0, y).lerp(value(1, y), weight.x);
    row(0).lerp(row(1), weight.y)
}
