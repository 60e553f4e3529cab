//! Splats from a file, or made up.

use std::{error::Error, f32::consts::PI, fs::File, io::BufReader, path::Path};

use bevy::prelude::*;
use bytemuck::{Pod, Zeroable};
use serde::Deserialize;

/// As in `splat.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Splat {
    position: Vec4,
    color: LinearRgba,
    /// Each is one standard deviation long.
    axes: [Vec4; 3],
}

impl Splat {
    fn new(position: Vec3, rotation: Quat, scale: Vec3, color: Color) -> Self {
        let axes = Vec3::AXES.map(|axis| (rotation * (axis * scale)).extend(0.0));
        Self { position: position.extend(1.0), color: color.into(), axes }
    }
}

#[derive(Deserialize)]
struct Ply {
    vertex: Vec<Row>,
}

/// Colours that depend on the view, in `f_rest_*`, are left out.
#[derive(Deserialize)]
struct Row {
    x: f32,
    y: f32,
    z: f32,
    f_dc_0: f32,
    f_dc_1: f32,
    f_dc_2: f32,
    opacity: f32,
    scale_0: f32,
    scale_1: f32,
    scale_2: f32,
    rot_0: f32,
    rot_1: f32,
    rot_2: f32,
    rot_3: f32,
}

impl From<Row> for Splat {
    fn from(row: Row) -> Self {
        let constant_harmonic = 0.5 / PI.sqrt();
        let color = 0.5 + constant_harmonic * vec3(row.f_dc_0, row.f_dc_1, row.f_dc_2);
        let color = color.max(Vec3::ZERO).extend(1.0 / (1.0 + (-row.opacity).exp()));
        Self::new(
            vec3(row.x, row.y, row.z),
            Quat::from_xyzw(row.rot_1, row.rot_2, row.rot_3, row.rot_0).normalize(),
            vec3(row.scale_0, row.scale_1, row.scale_2).exp(),
            Srgba::from_vec4(color).into(),
        )
    }
}

pub fn read(path: &Path) -> Result<Vec<Splat>, String> {
    let read = || -> Result<_, Box<dyn Error>> {
        let ply: Ply = serde_ply::from_reader(BufReader::new(File::open(path)?))?;
        if ply.vertex.is_empty() {
            return Err("it has no vertices".into());
        }
        Ok(ply.vertex.into_iter().map(Splat::from).collect())
    };
    read().map_err(|error| format!("{} is no PLY file of Gaussian splats: {error}", path.display()))
}

pub fn spiral() -> Vec<Splat> {
    let splat = |step| {
        let along = step as f32 / 600.0;
        let turn = Quat::from_rotation_y(along * 40.0);
        let position = turn * Vec3::X * (along * PI).sin() + Vec3::Y * (along * PI).cos();
        Splat::new(
            position,
            turn,
            vec3(0.01, 0.03, 0.06),
            Color::hsla(along * 360.0, 0.8, 0.6, 0.8),
        )
    };
    (0..600).map(splat).collect()
}

/// Brings all but the outliers into a sphere of radius 1. Scans have their y axis pointing down.
pub fn fit(splats: &[Splat]) -> Transform {
    let quantile = |share: f32, measure: &dyn Fn(Vec3) -> f32| {
        let mut values = Vec::from_iter(splats.iter().map(|splat| measure(splat.position.xyz())));
        *values.select_nth_unstable_by((splats.len() as f32 * share) as usize, f32::total_cmp).1
    };
    let center = Vec3::from(Vec3::AXES.map(|axis| quantile(0.5, &|point| point.dot(axis))));
    let radius = quantile(0.9, &|point| point.distance(center)).max(1e-6);
    Transform::from_rotation(Quat::from_rotation_x(PI)).with_scale(Vec3::splat(radius.recip()))
        * Transform::from_translation(-center)
}
