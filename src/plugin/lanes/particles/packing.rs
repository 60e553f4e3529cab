//! Where images and their mip levels lie in the atlas.

use bevy::prelude::*;

/// A level has this border all round, so that filtering at its edge meets what its own sampler would.
const BORDERS: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub size: UVec2,
    pub levels: u32,
}

impl Extent {
    /// Each level's corner, inside its border, and its size. The first is on the left, and the others
    /// below each other on its right. `billboard.wgsl` finds them in the same way.
    pub fn levels(self, corner: UVec2) -> impl Iterator<Item = (UVec2, UVec2)> {
        (0..self.levels).scan((corner + 1, self.size), |(corner, size), level| {
            let this = (*corner, *size);
            *corner += if level == 0 { UVec2::X } else { UVec2::Y } * (*size + BORDERS);
            *size = (*size / 2).max(UVec2::ONE);
            Some(this)
        })
    }

    pub fn footprint(self) -> UVec2 {
        self.levels(UVec2::ZERO)
            .map(|(corner, size)| corner + size + 1)
            .fold(UVec2::ZERO, UVec2::max)
    }

    /// Without this many of its finest levels.
    pub fn coarser(self, levels: u32) -> Self {
        Self {
            size: (self.size >> levels).max(UVec2::ONE),
            levels: self.levels.saturating_sub(levels).max(1),
        }
    }
}

/// Puts rectangles on shelves, the tallest first. Returns their corners and the size that they take,
/// unless that is more than `max_side`.
pub(super) fn pack(sizes: &[UVec2], max_side: u32) -> Option<(Vec<UVec2>, UVec2)> {
    let area: u64 = sizes.iter().map(|size| size.as_u64vec2().element_product()).sum();
    let widest = sizes.iter().map(|size| size.x).max()?;
    let width = widest.max((area.isqrt() as u32).saturating_mul(5) / 4).min(max_side.max(widest));
    let mut order = Vec::from_iter(0..sizes.len());
    order.sort_by_key(|&index| std::cmp::Reverse(sizes[index].y));
    let (mut corners, mut next, mut taken) =
        (vec![UVec2::ZERO; sizes.len()], UVec2::ZERO, UVec2::ZERO);
    for index in order {
        if next.x + sizes[index].x > width {
            next = uvec2(0, taken.y);
        }
        corners[index] = next;
        taken = taken.max(next + sizes[index]);
        next.x += sizes[index].x;
    }
    (taken.max_element() <= max_side).then_some((corners, taken))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_overlaps_and_little_is_wasted() {
        let mut rng = fastrand::Rng::with_seed(1);
        for count in [1, 2, 7, 200] {
            let mut side = || 1 << rng.u32(..10);
            let extents = Vec::from_iter(
                (0..count).map(|index| Extent { size: uvec2(side(), 64), levels: 1 + index % 7 }),
            );
            let footprints = Vec::from_iter(extents.iter().map(|extent| extent.footprint()));
            let (corners, size) = pack(&footprints, 8192).unwrap();
            let mut is_taken = vec![false; size.element_product() as usize];
            for (corner, level) in
                extents.iter().zip(corners).flat_map(|(extent, corner)| extent.levels(corner))
            {
                assert!((corner + level + 1).cmple(size).all());
                for y in corner.y - 1..=corner.y + level.y {
                    let row = (y * size.x + corner.x - 1) as usize;
                    assert!(
                        is_taken[row..][..level.x as usize + 2]
                            .iter_mut()
                            .all(|it| !std::mem::replace(it, true))
                    );
                }
            }
            assert!(
                size.element_product()
                    <= 2 * footprints.iter().map(|it| it.element_product()).sum::<u32>()
            );
        }
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        assert_eq!(pack(&[uvec2(60, 60); 2], 100), None);
        assert_eq!(pack(&[uvec2(101, 1)], 100), None);
    }
}
