//! Comparing several numbers at once and without branches.

use std::ops::BitAnd;

use bevy::math::{BVec4A, Vec4};

pub(super) const WIDTH: usize = 16;

/// A number for each lane.
pub(super) struct Lanes([Vec4; WIDTH / 4]);

impl Lanes {
    #[inline(always)]
    pub fn from_quads(quad: impl Fn(usize) -> Vec4) -> Self {
        let mut quads = [Vec4::ZERO; _];
        for (index, it) in quads.iter_mut().enumerate() {
            *it = quad(index);
        }
        Self(quads)
    }

    #[inline(always)]
    pub fn each(&self) -> &[f32; WIDTH] {
        bytemuck::cast_ref(&self.0)
    }

    #[inline(always)]
    pub fn that(&self, test: impl Fn(Vec4) -> BVec4A) -> LaneSet {
        let bits = |quad: usize| test(self.0[quad]).bitmask() << (4 * quad);
        LaneSet((bits(0) | bits(1) | bits(2) | bits(3)).into())
    }

    /// Of the first `count`, leaving out NaN.
    #[inline(always)]
    pub fn least(&self, count: usize) -> f32 {
        let count = Vec4::splat(count as i32 as f32);
        let counted = |quad: usize| {
            let lanes = Vec4::new(0.0, 1.0, 2.0, 3.0) + (4 * quad) as f32;
            let counts = lanes.cmplt(count) & self.0[quad].cmplt(Vec4::INFINITY);
            Vec4::select(counts, self.0[quad], Vec4::INFINITY)
        };
        counted(0).min(counted(1)).min(counted(2).min(counted(3))).min_element()
    }
}

/// A bit for each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct LaneSet(pub u64);

impl LaneSet {
    /// One past the last.
    #[inline(always)]
    pub fn end(self) -> usize {
        (u64::BITS - self.0.leading_zeros()) as usize
    }

    #[inline(always)]
    pub fn first(count: usize) -> Self {
        Self((1 << count.min(WIDTH)) - 1)
    }
}

impl BitAnd for LaneSet {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Iterator for LaneSet {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}
