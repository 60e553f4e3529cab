//! The description of a hash grid.

use std::ops::Range;

use crate::{CellSize, GridAxes, SortError};

const MAX_BUCKETS: u32 = 1 << 26;

/// What to build a [`Grid`](super::Grid) over.
#[derive(Clone, Debug, PartialEq)]
pub struct GridSpec {
    /// The side of a cell.
    pub cell_size: CellSize,
    /// Whether the grid is 3D or 2D.
    pub axes: GridAxes,
    /// Which elements of the buffer are points. Indices count from the start of this range.
    pub range: Range<u32>,
    /// The bytes from one element to the next.
    pub stride: u32,
    /// Where in an element its `f32` coordinates are, in bytes.
    pub position: u32,
    /// Whether to copy whole elements into cell order, for [`Grid::gathered`](super::Grid::gathered).
    pub gathers: bool,
}

impl GridSpec {
    /// A 3D grid over `capacity` elements laid out as `P`, which starts with its position.
    pub fn new<P>(capacity: u32, cell_size: CellSize) -> Self {
        Self {
            cell_size,
            axes: GridAxes::Xyz,
            range: 0..capacity,
            stride: size_of::<P>() as u32,
            position: 0,
            gathers: false,
        }
    }

    pub(super) fn buckets(&self) -> u32 {
        (self.range.len() as u32 / 2).clamp(4, MAX_BUCKETS).next_power_of_two()
    }

    pub(super) fn coordinates(&self) -> u32 {
        if self.axes == GridAxes::Xy { 2 } else { 3 }
    }

    /// The bytes that kernels read of an element at a time.
    pub(super) fn unit(&self) -> u32 {
        if (self.stride | self.position).is_multiple_of(16) { 16 } else { 4 }
    }

    pub(super) fn check(&self) -> Result<(), SortError> {
        self.cell_size.check()?;
        let Self { stride, position, range, .. } = self;
        let size = 4 * self.coordinates();
        if !stride.is_multiple_of(4)
            || !position.is_multiple_of(4)
            || position.saturating_add(size) > *stride
        {
            return Err(SortError::BadLayout(format!(
                "the position at byte {position} needs {size} bytes, aligned to 4, within an element of {stride}; \
                 take its offset with `offset_of!`"
            )));
        }
        if range.is_empty() {
            return Err(SortError::BadLayout(format!(
                "the range {range:?} has no room for points; widen it"
            )));
        }
        Ok(())
    }
}

/// A query finds each neighbour once only because of this.
#[test]
fn the_rows_that_a_query_visits_share_no_bucket() {
    let shader = include_str!("../../assets/shaders/common/cell.wgsl");
    let constant = |name| shader.split_once(name).unwrap().1.split(['=', ';']).nth(1).unwrap();
    let steps = constant("const ROW_STEPS").split("0x").skip(1);
    let steps = Vec::from_iter(steps.map(|hex| u32::from_str_radix(&hex[..8], 16).unwrap()));
    let buckets_per_cell: f64 = constant("const BUCKETS_PER_CELL").trim().parse().unwrap();
    let check = |y: i32, z: i32, dimensions: i32| {
        let turn = steps[0].wrapping_mul(y as u32).wrapping_add(steps[1].wrapping_mul(z as u32));
        let apart = f64::from(turn.cast_signed().unsigned_abs()) / 2f64.powi(32);
        let side = f64::from(y.abs().max(z.abs()) + 1);
        let buckets = buckets_per_cell * side.powi(dimensions);
        assert!(buckets > MAX_BUCKETS.into() || apart * buckets >= side, "{y} and {z} rows away");
    };
    let most = MAX_BUCKETS.isqrt() as i32;
    (1..most).for_each(|rows| [(rows, 0), (0, rows)].into_iter().for_each(|(y, z)| check(y, z, 2)));
    let most = f64::from(MAX_BUCKETS).cbrt() as i32;
    let rows = (0..most).flat_map(|y| (-most..most).map(move |z| (y, z)));
    rows.filter(|&row| row != (0, 0)).for_each(|(y, z)| check(y, z, 3));
}
