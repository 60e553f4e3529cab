//! What searches rank points by. The lesser score comes first.

use bevy::math::{Vec3, Vec4};

/// A point that is not finite has a score that is not finite.
pub(crate) trait Score: Copy {
    /// Of four points, by axis.
    fn of(&self, points: [Vec4; 3]) -> Vec4;

    /// Where on an axis the score is least, from `low` to `high`. Rounding keeps order, so no point in a
    /// box scores less than the one that is best on each axis.
    fn best_between(&self, axis: usize, low: Vec4, high: Vec4) -> Vec4;
}

/// Along the axes whose weight is 1 and not 0.
#[derive(Clone, Copy)]
pub(crate) struct SquaredDistance {
    pub center: Vec3,
    pub axes: Vec3,
}

impl Score for SquaredDistance {
    #[inline(always)]
    fn of(&self, points: [Vec4; 3]) -> Vec4 {
        let center = self.center * self.axes;
        let offset = |axis: usize| points[axis] * self.axes[axis] - center[axis];
        let [x, y, z] = [offset(0), offset(1), offset(2)];
        x * x + y * y + z * z
    }

    #[inline(always)]
    fn best_between(&self, axis: usize, low: Vec4, high: Vec4) -> Vec4 {
        Vec4::splat(self.center[axis]).max(low).min(high)
    }
}

/// From a point, and negated if `FARTHEST`. The root makes ties of some squares that differ.
#[derive(Clone, Copy)]
pub(crate) struct Distance<const FARTHEST: bool>(pub Vec3);

impl<const FARTHEST: bool> Score for Distance<FARTHEST> {
    #[inline(always)]
    fn of(&self, points: [Vec4; 3]) -> Vec4 {
        let distance = SquaredDistance { center: self.0, axes: Vec3::ONE }.of(points).sqrt();
        if FARTHEST { -distance } else { distance }
    }

    #[inline(always)]
    fn best_between(&self, axis: usize, low: Vec4, high: Vec4) -> Vec4 {
        let center = Vec4::splat(self.0[axis]);
        match FARTHEST {
            true => Vec4::select((center - low).cmpgt(high - center), low, high),
            false => center.max(low).min(high),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Along {
    pub from: Vec3,
    pub direction: Vec3,
}

impl Score for Along {
    #[inline(always)]
    fn of(&self, points: [Vec4; 3]) -> Vec4 {
        let along = |axis: usize| (points[axis] - self.from[axis]) * self.direction[axis];
        along(0) + along(1) + along(2)
    }

    #[inline(always)]
    fn best_between(&self, axis: usize, low: Vec4, high: Vec4) -> Vec4 {
        if self.direction[axis] < 0.0 { high } else { low }
    }
}
