//! The points of a grid that are within a radius, found row by row.

use std::ops::Range;

use bevy::prelude::*;

use super::grid::{BLOCKS_AT_ONCE, PointGrid};

/// An entity that [`Nearby`](crate::Nearby) found.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[type_path = "bevy_gpu_sort::plugin::nearby"]
pub struct Neighbour {
    /// The entity, which exists.
    pub entity: Entity,
    /// Its translation.
    pub position: Vec3,
    /// Along the grid's axes.
    pub distance_squared: f32,
}

pub(super) struct Search<'a> {
    grid: &'a PointGrid,
    /// With 0 on an axis that does not count.
    center: Vec3,
    radius_squared: f32,
    /// The least and greatest cell, or `None` in a scan of all points.
    cells: Option<[IVec3; 2]>,
    /// The (y, z) of the cells that are being searched, and their places that are left.
    row: IVec2,
    runs: [Range<usize>; 2],
    /// The squared distances of the places from `first` on, and a bit for each that is near and has
    /// not been handed out.
    first: usize,
    distances_squared: [[f32; 4]; BLOCKS_AT_ONCE],
    near: u32,
}

impl<'a> Search<'a> {
    pub fn new(grid: &'a PointGrid, center: Vec3, radius: f32) -> Self {
        let is_valid = center.is_finite() && radius >= 0.0;
        let cells = grid.cells_around(center.into(), radius).filter(|_| is_valid);
        let all = if is_valid && cells.is_none() { grid.points.len() } else { 0 };
        Self {
            grid,
            center: center * Vec3::from(grid.axes),
            radius_squared: radius * radius,
            cells,
            row: cells.map_or(IVec2::ZERO, |[low, _]| low.yz() - IVec2::X),
            runs: [0..all, 0..0],
            first: 0,
            distances_squared: default(),
            near: 0,
        }
    }

    #[inline]
    fn next_run(&mut self) -> Option<()> {
        if !self.runs[1].is_empty() {
            self.runs.swap(0, 1);
            return Some(());
        }
        let [low, high] = self.cells.filter(|[_, high]| high.yz() != self.row)?;
        self.row = match self.row.x == high.y {
            true => ivec2(low.y, self.row.y + 1),
            false => self.row + IVec2::X,
        };
        let first_cell = ivec3(low.x, self.row.x, self.row.y);
        self.runs = self.grid.runs(first_cell, (high.x - low.x + 1) as u32);
        Some(())
    }

    /// Neither how long a run is nor whether a point is near can be predicted, so this branches on neither.
    #[inline]
    fn measure_next_places(&mut self) {
        let Range { start, end } = self.runs[0];
        self.first = start - start % 4;
        let end = end.min(self.first + 4 * BLOCKS_AT_ONCE);
        let blocks = &self.grid.blocks[start / 4..][..BLOCKS_AT_ONCE];
        let mut near = 0;
        for (block, distances_squared) in blocks.iter().zip(&mut self.distances_squared).rev() {
            let [x, y, z] =
                [0, 1, 2].map(|axis| Vec4::from(block.coordinates[axis]) - self.center[axis]);
            let squares = x * x + y * y + z * z;
            *distances_squared = squares.into();
            near = near << 4 | squares.cmple(Vec4::splat(self.radius_squared)).bitmask();
        }
        self.near = near & u32::MAX << (start % 4) & u32::MAX >> (32 - (end - self.first));
        self.runs[0].start = end;
    }
}

impl Iterator for Search<'_> {
    type Item = Neighbour;

    #[inline]
    fn next(&mut self) -> Option<Neighbour> {
        loop {
            while self.near != 0 {
                let offset = self.near.trailing_zeros() as usize;
                self.near &= self.near - 1;
                let place = self.first + offset;
                let point =
                    &self.grid.points[self.grid.blocks[place / 4].indices[place % 4] as usize];
                // Another row may hash to the same buckets, and gets its own turn.
                if point.row == self.row || self.cells.is_none() {
                    let distance_squared = self.distances_squared.as_flattened()[offset];
                    return Some(Neighbour {
                        entity: point.entity,
                        position: point.position,
                        distance_squared,
                    });
                }
            }
            while self.runs[0].is_empty() {
                self.next_run()?;
            }
            self.measure_next_places();
        }
    }
}
