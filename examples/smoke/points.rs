//! A scanned scene as translucent dots.

use std::path::Path;

use bevy::{platform::collections::HashSet, prelude::*, render::storage::ShaderBuffer};
use bevy_gpu_sort::prelude::*;

use crate::{Particle, emitter, sprite};

/// The points, turned the right way up and scaled so that most fill the view.
pub fn load(path: &Path) -> Result<Vec<Vec3>, String> {
    let bytes =
        std::fs::read(path).map_err(|error| format!("Cannot read {}: {error}", path.display()))?;
    let (triples, rest) = bytes.as_chunks::<12>();
    let point = |triple: &[u8; 12]| {
        Vec3::from_array(std::array::from_fn(|axis| f32::from_le_bytes(triple.as_chunks().0[axis])))
    };
    let points: Vec<_> =
        triples.iter().map(|triple| point(triple) * vec3(1.0, -1.0, -1.0)).collect();
    let finite = || points.iter().filter(|point| point.is_finite());
    if !rest.is_empty() || finite().next().is_none() {
        return Err(format!("{} is not a file of little-endian f32 xyz triples", path.display()));
    }

    let percentile = |percent: usize| {
        Vec3::from_array(std::array::from_fn(|axis| {
            let mut values: Vec<_> = finite().map(|point| point[axis]).collect();
            let rank = values.len() * percent / 100;
            *values.select_nth_unstable_by(rank, f32::total_cmp).1
        }))
    };
    let (low, high) = (percentile(1), percentile(99));
    let scale = 4.2 / ((high - low) * vec3(0.75, 1.1, 0.75)).max_element().max(1e-20);
    Ok(points.iter().map(|&point| (point - low.midpoint(high)) * scale).collect())
}

pub fn spawn(world: &mut World, points: &[Vec3]) {
    // The file has no colours, so shape comes from how much of the sky each point sees.
    let cell = |point: Vec3| (point * 30.0).floor().as_ivec3();
    let occupied: HashSet<_> = points.iter().map(|&point| cell(point)).collect();
    let light_from = |point: Vec3, direction: Vec3| {
        let blockers = (2..14).filter(|&step| {
            occupied
                .contains(&cell(point + direction.normalize() * (step * step + 4) as f32 / 130.0))
        });
        0.55f32.powi(blockers.count() as i32)
    };
    let size = (14.0 / (points.len() as f32).sqrt()).min(0.3);
    let particle = |&position: &Vec3| {
        let color = vec3(1.1, 0.8, 0.55) * light_from(position, vec3(-0.6, 0.7, 0.6))
            + vec3(0.1, 0.25, 0.5) * light_from(position, vec3(0.8, 0.3, 0.4))
            + 0.01;
        Particle { position, size, color: color.extend(0.7).into(), ..default() }
    };
    let particles: Vec<_> = points.iter().map(particle).collect();
    let buffer = world.add_asset(ShaderBuffer::new(bytemuck::cast_slice(&particles), default()));
    let dot = world.add_asset(sprite(|at| 2.0 - 2.0 * at.length()));
    world.spawn(emitter(buffer, dot, BillboardBlend::Alpha));
}
