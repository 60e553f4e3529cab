//! The description of a hash grid.

use std::ops::Range;

use crate::{CellSize, GridAxes, SortError};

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
        (self.range.len() as u32).clamp(2, 1 << 26).next_power_of_two()
    }

    pub(super) fn check(&self) -> Result<(), SortError> {
        self.cell_size.check()?;
        let Self { stride, position, range, .. } = self;
        let size = if self.axes == GridAxes::Xy { 8 } else { 12 };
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
