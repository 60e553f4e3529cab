//! Points under levels of bounding boxes. A box holds a *block*: up to `WIDTH` entries of the level below.

use std::ops::Range;

use bevy::math::Vec3A;

use super::{
    columns::{Columns, Point},
    curve::Curve,
    lanes::{Lanes, WIDTH},
    score::Score,
};

/// The fewest that a block holds, unless it is the last.
const FEWEST: usize = 4;

/// For as many points as there can be entities.
pub(super) const MAX_LEVELS: usize = (u32::BITS / FEWEST.ilog2()) as usize;

/// Without levels it is a plain list.
#[derive(Default)]
pub(super) struct Tree {
    pub points: Columns,
    /// From the points up.
    pub levels: Vec<Level>,
}

/// The least and greatest corners of boxes, each with the least name in its box.
#[derive(Default)]
pub(super) struct Level {
    pub low: Columns,
    high: Columns,
    /// Of each box's block, and then where the last one ends.
    starts: Vec<usize>,
}

impl Tree {
    pub fn rebuild(&mut self, curve: &Curve) {
        self.points.fill(curve.points.iter().copied());
        self.levels.clear();
        self.add_levels(&curve.points, &curve.points, &curve.gaps);
    }

    fn add_levels(&mut self, low: &[Point], high: &[Point], gaps: &[u8]) {
        if low.len() <= WIDTH {
            return;
        }
        let mut level = Level { starts: block_starts(gaps), ..Level::default() };
        let blocks = level.starts.windows(2).map(|ends| ends[0]..ends[1]);
        let (low, high): (Vec<_>, Vec<_>) = blocks
            .map(|it| (corner(&low[it.clone()], Vec3A::min), corner(&high[it], Vec3A::max)))
            .unzip();
        let gaps = Vec::from_iter(level.starts.iter().map(|&start| gaps[start]));
        level.low.fill(low.iter().copied());
        level.high.fill(high.iter().copied());
        self.levels.push(level);
        self.add_levels(&low, &high, &gaps);
    }

    /// The entries of the top level.
    #[inline]
    pub fn top(&self) -> Range<usize> {
        0..self.levels.last().map_or(&self.points, |level| &level.low).len()
    }

    /// Of the points from `start` on.
    #[inline(always)]
    pub fn scores(&self, start: usize, score: impl Score) -> Lanes {
        let points = self.points.window::<WIDTH>(start);
        Lanes::from_quads(|quad| score.of(points.quad(quad)))
    }
}

impl Level {
    #[inline(always)]
    pub fn block(&self, index: usize) -> Range<usize> {
        self.starts[index]..self.starts[index + 1]
    }

    /// The least that the boxes from `start` on can hold, or NaN where that overflows.
    #[inline(always)]
    pub fn scores(&self, start: usize, score: impl Score) -> Lanes {
        let (low, high) = (self.low.window::<WIDTH>(start), self.high.window::<WIDTH>(start));
        Lanes::from_quads(|quad| {
            let (low, high) = (low.quad(quad), high.quad(quad));
            let best = |axis| score.best_between(axis, low[axis], high[axis]);
            score.of([best(0), best(1), best(2)])
        })
    }
}

/// Cuts what lies between `gaps` into blocks. Each ends at the widest gap in reach, so that boxes hardly overlap.
fn block_starts(gaps: &[u8]) -> Vec<usize> {
    let (count, mut start, mut starts) = (gaps.len() - 1, 0, vec![0]);
    while count - start > WIDTH {
        let gap_then_length = |length| usize::from(gaps[start + length]) << 8 | length;
        start += (FEWEST..WIDTH + 1).map(gap_then_length).fold(0, usize::max) % 256;
        starts.push(start);
    }
    starts.push(count);
    starts
}

/// With the least name.
#[inline(always)]
fn corner(points: &[Point], outer: impl Fn(Vec3A, Vec3A) -> Vec3A) -> Point {
    let all = points.iter().map(|point| (point.name, Vec3A::from(point.position)));
    let (name, position) = all.reduce(|a, b| (a.0.min(b.0), outer(a.1, b.1))).expect("a point");
    Point { name, position: position.into() }
}
