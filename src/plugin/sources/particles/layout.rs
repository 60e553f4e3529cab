//! Checks where an emitter's fields are said to be, and describes them to the kernels.

use bevy::{math::Affine3A, prelude::*};
use bytemuck::{Pod, Zeroable};

use super::{
    look::{Facing, ParticleLook, Shape},
    source::{ParticleKey, ParticleSource},
};
use crate::{SortError, key::KeyType, plugin::ruler::Metric};

/// As in `gather.wgsl`.
const ABSENT: u32 = u32::MAX;
const UNDRAWN: u32 = 0;
const QUADS: u32 = 1;
const MESHES: u32 = 2;

/// A frame and its fraction share 16 bits.
const MAX_FRAMES: u32 = 1024;

/// `Emitter` in `batch.wgsl`.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct GpuEmitter {
    tint: [f32; 4],
    scale: Vec3,
    radius: f32,
    stretch: Vec2,
    shape: u32,
    flip: u32,
    pub inputs: u32,
    pub number: u32,
    pub first_workgroup: u32,
    pub first_id: u32,
    pub first_detail: u32,
    pub capacity: u32,
    pub first_word: u32,
    pub stride: u32,
    position_offset: u32,
    color_offset: u32,
    size_offset: u32,
    size_axes: u32,
    rotation_offset: u32,
    velocity_offset: u32,
    frame_offset: u32,
    frames: u32,
    field_offset: u32,
    pub alive_offset: u32,
    pub count_offset: u32,
    pub max_count: u32,
}

impl GpuEmitter {
    /// All that does not depend on the buffers.
    pub fn new(
        source: &ParticleSource,
        look: Option<&ParticleLook>,
        tint: LinearRgba,
        world_from_local: Affine3A,
    ) -> Result<Self, SortError> {
        let stride = source.stride;
        if stride == 0 || !stride.is_multiple_of(4) || stride > 1 << 20 {
            let problem =
                format!("a particle has {stride} bytes; use a multiple of 4, from 12 up to 1 MiB");
            return Err(SortError::BadLayout(problem));
        }
        let word = |name: &str, offset: Option<usize>, floats: usize| match offset {
            None => Ok(ABSENT),
            Some(offset)
                if offset.is_multiple_of(4) && offset.saturating_add(4 * floats) <= stride =>
            {
                Ok(offset as u32 / 4)
            }
            Some(offset) => Err(SortError::BadLayout(format!(
                "the {name} at byte {offset} needs {} bytes, aligned to 4, within a particle of {stride}; \
                 take its offset with `offset_of!`",
                4 * floats
            ))),
        };
        let field = match source.key {
            ParticleKey::Field(offset) => Some(offset),
            ParticleKey::Metric(metric) => metric.check().map(|_| None)?,
            _ => None,
        };
        let plain = ParticleLook::quads();
        // A quad stays square in a space that is scaled unevenly.
        let space =
            (0..3).map(|axis| world_from_local.matrix3.col(axis).length()).fold(0.0, f32::max);
        let (shape, axes, turns, scale) = match look.map(|look| &look.shape) {
            Some(Shape::Quads) => (QUADS, 2, 1, space),
            Some(Shape::Meshes(_)) => (MESHES, 3, 4, 1.0),
            Some(Shape::Custom(_)) | None => (UNDRAWN, 1, 1, 1.0),
        };
        let look = look.unwrap_or(&plain);
        let size_axes = if matches!(look.size, Some((_, true))) { axes } else { 1 };
        let (velocity, seconds) = look.stretch.filter(|_| shape == QUADS).unzip();
        Ok(Self {
            tint: tint.to_f32_array(),
            shape,
            flip: KeyType::Float.flip(source.order),
            scale: look.scale * scale,
            radius: source.cull_radius.map_or(f32::MAX, |radius| radius.abs().min(f32::MAX)),
            stride: stride as u32 / 4,
            position_offset: word("position", Some(source.position), 3)?,
            color_offset: word("colour", look.color, 4)?,
            size_offset: word("size", look.size.map(|(offset, _)| offset), size_axes)?,
            size_axes: size_axes as u32,
            rotation_offset: word("rotation", look.rotation, turns)?,
            velocity_offset: word("velocity", velocity, 3)?,
            stretch: vec2(1.0, space) * seconds.unwrap_or(0.0),
            frame_offset: word("frame", look.flipbook.map(|(_, offset)| offset), 1)?,
            frames: check(look)?,
            field_offset: word("key field", field, 1)?,
            alive_offset: ABSENT,
            count_offset: ABSENT,
            ..default()
        })
    }
}

/// Returns how many frames the flipbook has.
fn check(look: &ParticleLook) -> Result<u32, SortError> {
    if let Facing::Axis(axis) = look.facing {
        Metric::Axis(axis).check()?;
    }
    let grid = look.flipbook.map_or(UVec2::ONE, |(grid, _)| grid);
    let problem = match (&look.shape, grid.x.saturating_mul(grid.y)) {
        (&Shape::Custom(vertices), _) if !(3..=60).contains(&vertices) || vertices % 3 != 0 => {
            format!("a particle has {vertices} vertices; use a multiple of 3 up to 60")
        }
        (_, frames @ 1..=MAX_FRAMES) => return Ok(frames),
        _ => format!("the flipbook is a grid of {grid}; give it from 1 to {MAX_FRAMES} frames"),
    };
    Err(SortError::BadLayout(problem))
}

#[test]
fn structs_match_their_twins() {
    crate::twins::assert_twins!(
        pod GpuEmitter {
            tint, inputs, shape, flip, scale, radius, number, first_workgroup, first_id, first_detail, capacity,
            first_word, stride, position_offset, color_offset, size_offset, size_axes, rotation_offset,
            velocity_offset, stretch, frame_offset, frames, field_offset, alive_offset, count_offset, max_count,
        } == "Emitter" in "kernels/particles/gather.wgsl"
    );
}
