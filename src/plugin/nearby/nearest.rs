//! The points of a grid that are nearest, however far away.

use bevy::{math::Vec3A, prelude::*};

use super::{
    grid::PointGrid,
    search::{Neighbour, Search},
};

impl PointGrid {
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
            found.extend(Search::new(
                self,
                point,
                if is_last { f32::INFINITY } else { to_bounds + beyond },
            ));
            let has_seen_all = is_last || found.len() == self.points.len();
            keep_nearest(&mut found, k, &exists);
            if found.len() == k || has_seen_all {
                return found;
            }
            beyond = (beyond * 1.5).max(to_bounds * f32::EPSILON).max(f32::MIN_POSITIVE);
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
