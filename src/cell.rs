//! The cells of a hash grid, and the axes along which neighbours are near.

use crate::SortError;

/// The side of a grid's cells. Queries are fastest when it is near their radius.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "bevy",
    derive(bevy::reflect::Reflect),
    reflect(Clone, Debug, PartialEq),
    type_path = "bevy_gpu_sort::cell"
)]
pub struct CellSize(f32);

impl CellSize {
    /// Fails unless `side` is positive and finite.
    pub fn new(side: f32) -> Result<Self, SortError> {
        Self(side).check().map(|()| Self(side))
    }

    /// One that was loaded from a scene has not been through `new`.
    pub(crate) fn check(self) -> Result<(), SortError> {
        if self.0 > 0.0 && self.0.is_finite() {
            Ok(())
        } else {
            Err(SortError::BadCellSize(self.0.to_string()))
        }
    }

    /// The side.
    pub fn get(self) -> f32 {
        self.0
    }

    /// Kept to normal floats, which GPUs do not flush to zero.
    pub(crate) fn per_unit(self) -> f32 {
        self.0.recip().clamp(f32::MIN_POSITIVE, f32::MAX)
    }
}

/// The axes along which a grid measures distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "bevy", derive(bevy::reflect::Reflect), type_path = "bevy_gpu_sort::cell")]
pub enum GridAxes {
    /// All three.
    #[default]
    Xyz,
    /// The plane of a 2D game. On the GPU, a position then needs only two coordinates.
    Xy,
    /// The ground plane of a 3D game. Height is ignored.
    Xz,
}

impl GridAxes {
    pub(crate) fn weights(self) -> [f32; 3] {
        match self {
            Self::Xyz => [1.0, 1.0, 1.0],
            Self::Xy => [1.0, 1.0, 0.0],
            Self::Xz => [1.0, 0.0, 1.0],
        }
    }
}
