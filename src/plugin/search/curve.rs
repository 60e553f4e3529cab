//! An order of points along a Z-shaped curve, in which those that follow each other are mostly close.

use std::ops::Range;

use bevy::math::{Vec3, Vec3A};

use super::{
    columns::{Columns, Point},
    lanes::WIDTH,
};

/// A poor order costs a search no more than a scan, so this can bound the time that it takes.
const ROUNDS: u32 = 4;

#[derive(Default)]
pub(super) struct Curve {
    pub points: Vec<Point>,
    /// Before each point and after the last, a number that grows with the box that the curve leaves there.
    pub gaps: Vec<u8>,
    unsorted: Vec<Point>,
    cells: Vec<u32>,
}

impl Curve {
    /// Leaves out what is not finite. Only the `axes` of weight 1 decide which points are close.
    pub fn lay(&mut self, points: &Columns, axes: Vec3) {
        let is_finite = |point: &Point| Vec3A::from(point.position).is_finite();
        self.unsorted.clear();
        self.unsorted.extend(points.iter().filter(is_finite));
        let count = self.unsorted.len();
        self.points.resize(count, Point::default());
        self.gaps.clear();
        self.gaps.resize(count + 1, 0);
        self.sort_into(0..count, axes.into(), ROUNDS);
    }

    /// A counting sort of the unsorted points by cell. Each crowded cell then gets cells of its own.
    fn sort_into(&mut self, range: Range<usize>, axes: Vec3A, rounds: u32) {
        let Self { points, gaps, unsorted, cells } = self;
        let Some(grid) = Cells::around(unsorted, axes) else {
            return points[range].copy_from_slice(unsorted);
        };
        cells.clear();
        cells.extend(unsorted.iter().map(|point| grid.number(point.position)));
        let mut starts = vec![0; grid.count];
        cells.iter().for_each(|&cell| starts[cell as usize] += 1);
        let (mut end, mut crowds) = (range.start, Vec::new());
        for (cell, start) in (0u32..).zip(&mut starts) {
            let count = std::mem::replace(start, end as u32) as usize;
            gaps[end] = gaps[end].max((u32::BITS * rounds + cell.trailing_zeros()) as u8);
            if count > 2 * WIDTH && rounds > 1 {
                crowds.push(end..end + count);
            }
            end += count;
        }
        for (&point, &cell) in unsorted.iter().zip(&*cells) {
            points[starts[cell as usize] as usize] = point;
            starts[cell as usize] += 1;
        }
        for crowd in crowds {
            self.points[crowd.clone()].clone_into(&mut self.unsorted);
            self.sort_into(crowd, axes, rounds - 1);
        }
    }
}

/// A box, halved again and again across its longest side. Each halving is a bit of a cell's number.
struct Cells {
    low: Vec3A,
    per_unit: Vec3A,
    last: Vec3A,
    /// By axis and by step along it, that axis's bits.
    bits: [Vec<u32>; 3],
    count: usize,
}

impl Cells {
    /// About as many as there are points, unless those fit one block or are in one spot.
    fn around(points: &[Point], axes: Vec3A) -> Option<Self> {
        let [low, high] = (points.len() > WIDTH).then(|| bounds_of_most(points, axes))?;
        let (mut side, mut bits) = (high - low, [vec![0], vec![0], vec![0]]);
        let halvings = (side.max_element() > 0.0).then(|| points.len().ilog2())?;
        for halving in (0..halvings).rev() {
            let axis = side.max_position();
            side[axis] *= 0.5;
            bits[axis] = bits[axis]
                .iter()
                .map(|&it| [it, it | 1 << halving])
                .collect::<Vec<_>>()
                .into_flattened();
        }
        let last = Vec3A::from_array(bits.each_ref().map(|bits| (bits.len() - 1) as f32));
        Some(Self { low, per_unit: side.recip(), last, bits, count: 1 << halvings })
    }

    /// What lies outside the box is in its outermost cells.
    #[inline(always)]
    fn number(&self, position: Vec3) -> u32 {
        /// Adding this leaves a number's whole part in its low bits, sooner than a cast.
        const WHOLE: f32 = (1 << 23) as f32;
        let steps = (Vec3A::from(position) - self.low) * self.per_unit - 0.5;
        let steps = steps.max(Vec3A::ZERO).min(self.last) + WHOLE;
        let bits = |axis: usize| {
            *self.bits[axis].get((steps[axis].to_bits() & 0x7f_ffff) as usize).unwrap_or(&0)
        };
        bits(0) | bits(1) | bits(2)
    }
}

/// The least and greatest coordinates, but for outliers, which would leave all others in one cell.
fn bounds_of_most(points: &[Point], axes: Vec3A) -> [Vec3A; 2] {
    let position = |point: &Point| Vec3A::from(point.position) * axes;
    let [mut low, mut high] = [Vec3A::MAX, Vec3A::MIN];
    points.iter().map(position).for_each(|it| [low, high] = [low.min(it), high.max(it)]);
    // A sample, sorted along each axis.
    let mut sample: [_; WIDTH] =
        std::array::from_fn(|index| position(&points[index * (points.len() / WIDTH)]));
    for end in 1..WIDTH {
        for index in (0..end).rev() {
            let [a, b] = [sample[index], sample[index + 1]];
            [sample[index], sample[index + 1]] = [a.min(b), a.max(b)];
        }
    }
    let middle = [sample[2], sample[WIDTH - 3]];
    match 2.0 * (middle[1] - middle[0]).max_element() {
        0.0 => [low, high],
        margin => [low.max(middle[0] - margin), high.min(middle[1] + margin)],
    }
}
