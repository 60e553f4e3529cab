//! A hash grid on the CPU, with the same cells as the one on the GPU.

use std::{f32::consts::PI, ops::Range};

use bevy::{math::Vec3A, prelude::*};

use super::Neighbour;
use crate::{
    CellSize, GridAxes,
    cell::{OUTERMOST_CELL, bucket_of},
};

pub(super) struct PointGrid {
    cell_size: CellSize,
    /// Cells to a unit on each axis that counts, and 0 on one that does not.
    scale: Vec3A,
    axes: Vec3A,
    /// In the order of their buckets: each point's entity, and the (y, z) of its cell.
    points: Vec<(Entity, IVec2)>,
    /// The x, y and z of four points each, so that a search measures four at once.
    blocks: Vec<[Vec4; 3]>,
    /// One for each bucket, then the count.
    starts: Vec<u32>,
    /// The least and greatest coordinates.
    bounds: [Vec3A; 2],
    /// Kept only for its memory: each point with its bucket and row.
    unsorted: Vec<(Vec3, u32, Entity, IVec2)>,
}

impl PointGrid {
    pub fn new(cell_size: CellSize, axes: GridAxes) -> Self {
        let axes = Vec3A::from_array(axes.weights());
        let (points, blocks, unsorted) = default();
        Self {
            cell_size,
            scale: axes * cell_size.per_unit(),
            axes,
            points,
            blocks,
            starts: vec![0; 2],
            bounds: [Vec3A::ZERO; 2],
            unsorted,
        }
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

    /// A counting sort, whose counters end up as the buckets' starts.
    pub fn rebuild(&mut self, points: impl ExactSizeIterator<Item = (Entity, Vec3)>) {
        let mut unsorted = std::mem::take(&mut self.unsorted);
        let buckets = points.len().next_power_of_two();
        reset(&mut unsorted, 0, (Vec3::ZERO, 0, Entity::PLACEHOLDER, IVec2::ZERO), points.len());
        reset(&mut self.starts, buckets + 1, 0, buckets);
        self.bounds = [Vec3A::MAX, Vec3A::MIN];
        points.filter(|(_, position)| position.is_finite()).for_each(|(entity, position)| {
            let cell = self.cell_of(position.into());
            let bucket = bucket_of(cell.into(), buckets as u32);
            self.bounds =
                [self.bounds[0].min(position.into()), self.bounds[1].max(position.into())];
            self.starts[bucket as usize] += 1;
            unsorted.push((position, bucket, entity, cell.yz()));
        });

        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        reset(&mut self.points, unsorted.len(), (Entity::PLACEHOLDER, IVec2::ZERO), buckets);
        reset(&mut self.blocks, unsorted.len().div_ceil(4), [Vec4::ZERO; 3], buckets / 4);
        for &(position, bucket, entity, row) in &unsorted {
            self.starts[bucket as usize] -= 1;
            let place = self.starts[bucket as usize] as usize;
            self.points[place] = (entity, row);
            let [x, y, z] = &mut self.blocks[place / 4];
            [x[place % 4], y[place % 4], z[place % 4]] = position.to_array();
        }
        self.unsorted = unsorted;
    }

    /// The least and greatest cell to search, or `None` if a scan of all points is cheaper.
    fn cells_around(&self, center: Vec3A, radius: f32) -> Option<[IVec3; 2]> {
        // Rounding may let in a point that is slightly farther than the radius.
        let reach = radius * 1.00001 + 1e-18;
        let [low, high] = [center - reach, center + reach]
            .map(|corner| self.cell_of(corner.max(self.bounds[0]).min(self.bounds[1])));
        (2.0 * (high - low + 1).as_vec3().element_product() <= self.points.len() as f32)
            .then_some([low, high])
    }

    /// The places of a row's points and of any that hash like them: two runs if its buckets wrap around.
    #[inline]
    fn runs(&self, first_cell: IVec3, length: u32) -> [Range<usize>; 2] {
        let first = bucket_of(first_cell.into(), self.buckets());
        let start = |bucket: u32| self.starts[bucket as usize] as usize;
        [
            start(first)..start((first + length).min(self.buckets())),
            0..start((first + length).saturating_sub(self.buckets())),
        ]
    }

    pub fn within(&self, center: Vec3, radius: f32) -> Search<'_> {
        let is_valid = center.is_finite() && radius >= 0.0;
        let cells = self.cells_around(center.into(), radius).filter(|_| is_valid);
        let all = if is_valid && cells.is_none() { self.points.len() } else { 0 };
        Search {
            grid: self,
            center,
            radius_squared: radius * radius,
            cells,
            row: cells.map_or(IVec2::ZERO, |[low, _]| low.yz() - IVec2::X),
            runs: [0..all, 0..0],
            first: 0,
            near: 0,
        }
    }

    /// A radius that is likely to hold a few more than `k`, if the cells around are as full as the centre's row.
    fn radius_for(&self, k: usize, center: Vec3A) -> f32 {
        let in_row = self.runs(self.cell_of(center) - IVec3::X, self.buckets().min(3));
        let in_cell = (in_row[0].len() + in_row[1].len()).max(1) as f32 / 3.0;
        let cells = (1.5 * k as f32 + 3.0) / in_cell;
        let radius =
            if self.axes == Vec3A::ONE { (0.75 * cells / PI).cbrt() } else { (cells / PI).sqrt() };
        radius.min(1.0) * self.cell_size.get()
    }

    /// Widens the search until it holds `k`. Its cost grows severalfold each time, and ends at a scan of all points.
    pub fn k_nearest(
        &self,
        point: Vec3,
        k: usize,
        exists: impl Fn(Entity) -> bool,
    ) -> Vec<Neighbour> {
        let mut found = Vec::with_capacity(32);
        if k == 0 || self.points.is_empty() || !point.is_finite() {
            return found;
        }
        let center = Vec3A::from(point);
        let to_bounds =
            ((center.clamp(self.bounds[0], self.bounds[1]) - center) * self.axes).length();
        let mut beyond = self.radius_for(k, center);
        loop {
            let is_last = k >= self.points.len()
                || (to_bounds + beyond).is_infinite()
                || self.cells_around(center, to_bounds + beyond).is_none();
            found.clear();
            found.extend(
                self.within(point, if is_last { f32::INFINITY } else { to_bounds + beyond }),
            );
            keep_nearest(&mut found, k, &exists);
            if found.len() == k || is_last {
                return found;
            }
            beyond = (beyond * 1.5).max(to_bounds * f32::EPSILON).max(f32::MIN_POSITIVE);
        }
    }
}

/// The points within a radius, found row by row.
pub(super) struct Search<'a> {
    grid: &'a PointGrid,
    center: Vec3,
    radius_squared: f32,
    /// The least and greatest cell, or `None` in a scan of all points.
    cells: Option<[IVec3; 2]>,
    /// The (y, z) of the cells that are being searched, and their places that are left.
    row: IVec2,
    runs: [Range<usize>; 2],
    /// A bit for each place from `first` on that is near and has not been handed out.
    first: usize,
    near: u64,
}

impl Search<'_> {
    #[inline]
    fn next_run(&mut self) -> Option<()> {
        self.runs.swap(0, 1);
        while self.runs[0].is_empty() && self.runs[1].is_empty() {
            let [low, high] = self.cells.filter(|[_, high]| high.yz() != self.row)?;
            self.row = match self.row.x == high.y {
                true => ivec2(low.y, self.row.y + 1),
                false => self.row + IVec2::X,
            };
            let first_cell = ivec3(low.x, self.row.x, self.row.y);
            self.runs = self.grid.runs(first_cell, (high.x - low.x + 1) as u32);
        }
        Some(())
    }

    #[inline]
    fn distances_squared(&self, block: &[Vec4; 3]) -> Vec4 {
        let [x, y, z] =
            [0, 1, 2].map(|axis| (block[axis] - self.center[axis]) * self.grid.axes[axis]);
        x * x + y * y + z * z
    }

    /// Whether a point is near is hard to predict, so it goes into a mask and not into a branch.
    #[inline]
    fn measure_next_places(&mut self) {
        let Range { start, end } = self.runs[0];
        let first_block = start / 4;
        let end = end.min(4 * first_block + 64);
        let near =
            self.grid.blocks[first_block..end.div_ceil(4)].iter().rev().fold(0, |near, block| {
                let is_near = self.distances_squared(block).cmple(Vec4::splat(self.radius_squared));
                near << 4 | u64::from(is_near.bitmask())
            });
        self.near = near >> (start % 4) & u64::MAX >> (64 - (end - start));
        (self.first, self.runs[0].start) = (start, end);
    }
}

impl Iterator for Search<'_> {
    type Item = Neighbour;

    #[inline]
    fn next(&mut self) -> Option<Neighbour> {
        loop {
            while self.near != 0 {
                let place = self.first + self.near.trailing_zeros() as usize;
                self.near &= self.near - 1;
                let (entity, row) = self.grid.points[place];
                // Another row may hash to the same buckets, and gets its own turn.
                if row == self.row || self.cells.is_none() {
                    let position =
                        Vec3::from(self.grid.blocks[place / 4].map(|four| four[place % 4]));
                    let distance_squared =
                        ((position - self.center) * Vec3::from(self.grid.axes)).length_squared();
                    return Some(Neighbour { entity, position, distance_squared });
                }
            }
            while self.runs[0].is_empty() {
                self.next_run()?;
            }
            self.measure_next_places();
        }
    }
}

/// Sorts the `k` nearest that exist, and drops the rest.
fn keep_nearest(found: &mut Vec<Neighbour>, k: usize, exists: impl Fn(Entity) -> bool) {
    // Squares order as their bits do, and one integer compares without branches.
    let key = |neighbour: &Neighbour| {
        u128::from(neighbour.distance_squared.to_bits()) << 64
            | u128::from(neighbour.entity.to_bits())
    };
    let select = |found: &mut [Neighbour]| {
        _ = (k < found.len()).then(|| found.select_nth_unstable_by_key(k, key))
    };
    select(found);
    // Checking takes a lookup, so the others are checked only if one of the nearest is gone.
    if !found.iter().take(k).all(|neighbour| exists(neighbour.entity)) {
        found.retain(|neighbour| exists(neighbour.entity));
        select(found);
    }
    found.truncate(k);
    found.sort_unstable_by_key(key);
}

/// Refills a list, and lets go of memory far beyond `room` elements.
fn reset<T: Clone>(list: &mut Vec<T>, length: usize, value: T, room: usize) {
    list.clear();
    list.shrink_to(4 * room);
    list.resize(length, value);
}
