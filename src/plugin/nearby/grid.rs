//! A hash grid on the CPU, with the same cells as the one on the GPU.

use std::{num::NonZero, ops::Range};

use bevy::{
    math::{FloatOrd, Vec3A},
    prelude::*,
};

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
    /// In the order of their buckets.
    positions: Vec<Vec3A>,
    entities: Vec<Entity>,
    /// One for each bucket, then the count.
    starts: Vec<u32>,
    /// The least and greatest coordinates.
    bounds: [Vec3A; 2],
    /// Kept only for its memory: each point and its bucket.
    unsorted: Vec<(Vec3, u32, Entity)>,
}

impl PointGrid {
    pub fn new(cell_size: CellSize, axes: GridAxes) -> Self {
        let axes = Vec3A::from_array(axes.weights());
        let (positions, entities, unsorted) = default();
        Self {
            cell_size,
            scale: axes * cell_size.per_unit(),
            axes,
            positions,
            entities,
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
        reset(&mut unsorted, 0, (Vec3::ZERO, 0, Entity::PLACEHOLDER), points.len());
        reset(&mut self.starts, buckets + 1, 0, buckets);
        self.bounds = [Vec3A::MAX, Vec3A::MIN];
        points.filter(|(_, position)| position.is_finite()).for_each(|(entity, position)| {
            let bucket = bucket_of(self.cell_of(position.into()).into(), buckets as u32);
            self.bounds =
                [self.bounds[0].min(position.into()), self.bounds[1].max(position.into())];
            self.starts[bucket as usize] += 1;
            unsorted.push((position, bucket, entity));
        });

        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        reset(&mut self.positions, unsorted.len(), Vec3A::ZERO, buckets);
        reset(&mut self.entities, unsorted.len(), Entity::PLACEHOLDER, buckets);
        for &(position, bucket, entity) in &unsorted {
            let start = &mut self.starts[bucket as usize];
            *start -= 1;
            (self.positions[*start as usize], self.entities[*start as usize]) =
                (position.into(), entity);
        }
        self.unsorted = unsorted;
    }

    /// The least and greatest cell to search, or `None` if a scan of all points is cheaper.
    fn cells_around(&self, center: Vec3A, radius: f32) -> Option<[IVec3; 2]> {
        // Rounding may let in a point that is slightly farther than the radius.
        let reach = radius * 1.00001 + 1e-18;
        let [low, high] = [center - reach, center + reach]
            .map(|corner| self.cell_of(corner.max(self.bounds[0]).min(self.bounds[1])));
        (2.0 * (high - low + 1).as_vec3().element_product() <= self.positions.len() as f32)
            .then_some([low, high])
    }

    /// The places of a row's points and of any that hash like them: two runs if its buckets wrap around.
    fn runs(&self, first_cell: IVec3, length: u32) -> [Range<u32>; 2] {
        let first = bucket_of(first_cell.into(), self.buckets());
        let start = |bucket: u32| self.starts[bucket as usize];
        [
            start(first)..start((first + length).min(self.buckets())),
            0..start((first + length).saturating_sub(self.buckets())),
        ]
    }

    pub fn within(&self, point: Vec3, radius: f32) -> impl Iterator<Item = Neighbour> + '_ {
        let center = Vec3A::from(point);
        let is_valid = point.is_finite() && radius >= 0.0;
        let cells = is_valid.then(|| self.cells_around(center, radius)).flatten();
        let rows = cells.into_iter().flat_map(move |[low, high]| {
            let rows = (low.z..high.z + 1)
                .flat_map(move |z| (low.y..high.y + 1).map(move |y| ivec2(y, z)));
            rows.flat_map(move |row| {
                self.runs(ivec3(low.x, row.x, row.y), (high.x - low.x + 1) as u32)
                    .map(|run| (Some(row), run))
            })
        });
        let scan = (is_valid && cells.is_none()).then_some((None, 0..self.positions.len() as u32));
        let chunks = rows.chain(scan).flat_map(|(row, run)| {
            run.clone()
                .step_by(64)
                .map(move |first| (row, first as usize..run.end.min(first + 64) as usize))
        });
        chunks.flat_map(move |(row, chunk)| {
            let distance_squared =
                move |position: Vec3A| ((position - center) * self.axes).length_squared();
            // Whether a point is near is hard to predict, so it goes into a mask and not into a branch.
            let mut near =
                (self.positions[chunk.clone()].iter().rev()).fold(0u64, |near, &position| {
                    near << 1 | u64::from(distance_squared(position) <= radius * radius)
                });
            let places = std::iter::from_fn(move || {
                let place = chunk.start + NonZero::new(near)?.trailing_zeros() as usize;
                near &= near - 1;
                Some(place)
            });
            // Another row may hash to the same buckets, and gets its own turn.
            places
                .filter(move |&place| {
                    row.is_none_or(|row| self.cell_of(self.positions[place]).yz() == row)
                })
                .map(move |place| Neighbour {
                    entity: self.entities[place],
                    position: self.positions[place].into(),
                    distance_squared: distance_squared(self.positions[place]),
                })
        })
    }

    /// Widens the search until it holds `k`. Its cost doubles each time, and ends at a scan of all points.
    pub fn k_nearest(
        &self,
        point: Vec3,
        k: usize,
        exists: impl Fn(Entity) -> bool,
    ) -> Vec<Neighbour> {
        let mut found = Vec::new();
        if k == 0 || self.positions.is_empty() || !point.is_finite() {
            return found;
        }
        let center = Vec3A::from(point);
        let to_bounds =
            ((center.clamp(self.bounds[0], self.bounds[1]) - center) * self.axes).length();
        let mut beyond = self.cell_size.get() / 2.0;
        loop {
            let is_last = k >= self.positions.len()
                || (to_bounds + beyond).is_infinite()
                || self.cells_around(center, to_bounds + beyond).is_none();
            found.clear();
            self.within(point, if is_last { f32::INFINITY } else { to_bounds + beyond })
                .for_each(|neighbour| found.push(neighbour));
            keep_nearest(&mut found, k, &exists);
            if found.len() == k || is_last {
                return found;
            }
            beyond = (beyond * 2.0).max(to_bounds * f32::EPSILON).max(f32::MIN_POSITIVE);
        }
    }
}

/// Sorts the `k` nearest that exist, and drops the rest.
fn keep_nearest(found: &mut Vec<Neighbour>, k: usize, exists: impl Fn(Entity) -> bool) {
    let key = |neighbour: &Neighbour| (FloatOrd(neighbour.distance_squared), neighbour.entity);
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
