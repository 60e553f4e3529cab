//! A hash grid on the CPU, with the same cells as the one on the GPU.

use std::{f32::consts::PI, ops::Range};

use bevy::{math::Vec3A, prelude::*};

use crate::{
    CellSize, GridAxes,
    cell::{OUTERMOST_CELL, bucket_of},
    plugin::lists::emptied,
};

/// A search measures this many blocks at a time, which covers most rows of cells.
pub(super) const BLOCKS_AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub entity: Entity,
    pub position: Vec3,
    /// The (y, z) of its cell.
    pub row: IVec2,
    bucket: u32,
}

/// Four places in cell order, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Block {
    /// By axis, with 0 on one that does not count.
    pub coordinates: [[f32; 4]; 3],
    /// Into the grid's points.
    pub indices: [u32; 4],
}

pub(super) struct PointGrid {
    cell_size: CellSize,
    /// Cells to a unit on each axis that counts, and 0 on one that does not.
    scale: Vec3A,
    pub axes: Vec3A,
    /// As they came.
    pub points: Vec<Point>,
    /// The points in the order of their buckets, then spare places for a search to run into.
    pub blocks: Vec<Block>,
    /// One for each bucket, then the count.
    starts: Vec<u32>,
    /// The least and greatest coordinates.
    pub bounds: [Vec3A; 2],
}

impl PointGrid {
    pub fn new(cell_size: CellSize, axes: GridAxes) -> Self {
        let axes = Vec3A::from_array(axes.weights());
        let (points, blocks, bounds) = default();
        let (scale, starts) = (axes * cell_size.per_unit(), vec![0; 2]);
        Self { cell_size, scale, axes, points, blocks, starts, bounds }
    }

    #[inline]
    fn cell_of(&self, position: Vec3A) -> IVec3 {
        (position * self.scale)
            .floor()
            .clamp(Vec3A::splat(-OUTERMOST_CELL), Vec3A::splat(OUTERMOST_CELL))
            .as_ivec3()
    }

    fn buckets(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    pub fn rebuild(&mut self, entities: impl ExactSizeIterator<Item = (Entity, Vec3)>) {
        let buckets = entities.len().next_power_of_two();
        let mut points = std::mem::take(&mut self.points);
        let [mut least, mut greatest] = [Vec3A::MAX, Vec3A::MIN];
        emptied(&mut points, buckets);
        entities.filter(|(_, position)| position.is_finite()).for_each(|(entity, position)| {
            let cell = self.cell_of(position.into());
            (least, greatest) = (least.min(position.into()), greatest.max(position.into()));
            let bucket = bucket_of(cell.into(), buckets as u32);
            points.push(Point { entity, position, row: cell.yz(), bucket });
        });
        (self.points, self.bounds) = (points, [least, greatest]);
        self.sort_by_bucket(buckets);
    }

    /// A counting sort, whose counters end up as the buckets' starts.
    fn sort_by_bucket(&mut self, buckets: usize) {
        let Self { starts, blocks, points, axes, .. } = self;
        emptied(starts, buckets).resize(buckets + 1, 0);
        points.iter().for_each(|point| starts[point.bucket as usize] += 1);
        let mut end = 0;
        for start in &mut *starts {
            end += *start;
            *start = end;
        }
        blocks.resize(points.len() / 4 + BLOCKS_AT_ONCE, default());
        blocks.shrink_to(4 * blocks.len());
        for (index, point) in (0..).zip(&*points) {
            let start = &mut starts[point.bucket as usize];
            *start -= 1;
            let (block, lane) = (&mut blocks[*start as usize / 4], *start as usize % 4);
            let [x, y, z] = &mut block.coordinates;
            [x[lane], y[lane], z[lane]] = (point.position * Vec3::from(*axes)).into();
            block.indices[lane] = index;
        }
    }

    /// The least and greatest cell to search, or `None` if a scan of all points is cheaper.
    pub fn cells_around(&self, center: Vec3A, radius: f32) -> Option<[IVec3; 2]> {
        // Rounding may let in a point that is slightly farther than the radius.
        let reach = radius * 1.00001 + 1e-18;
        let [low, high] = [center - reach, center + reach]
            .map(|corner| self.cell_of(corner.max(self.bounds[0]).min(self.bounds[1])));
        (2.0 * (high - low + 1).as_vec3().element_product() <= self.points.len() as f32)
            .then_some([low, high])
    }

    /// The places of a row's points and of any that hash like them: two runs if its buckets wrap around.
    #[inline]
    pub fn runs(&self, first_cell: IVec3, length: u32) -> [Range<usize>; 2] {
        let first = bucket_of(first_cell.into(), self.buckets());
        let start = |bucket: u32| self.starts[bucket as usize] as usize;
        [
            start(first)..start((first + length).min(self.buckets())),
            0..start((first + length).saturating_sub(self.buckets())),
        ]
    }

    /// A radius that is likely to hold a few more than `k`, if the cells around are as full as the centre's row.
    pub fn radius_for(&self, k: usize, center: Vec3A) -> f32 {
        let in_row = self.runs(self.cell_of(center) - IVec3::X, self.buckets().min(3));
        let in_cell = (in_row[0].len() + in_row[1].len()).max(1) as f32 / 3.0;
        let cells = (1.5 * k as f32 + 3.0) / in_cell;
        let radius =
            if self.axes == Vec3A::ONE { (0.75 * cells / PI).cbrt() } else { (cells / PI).sqrt() };
        radius.min(1.0) * self.cell_size.get()
    }
}
