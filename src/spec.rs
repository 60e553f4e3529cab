//! The description of a sort, shared by all engines.

use std::ops::Range;

use crate::{SortError, SortKey, key::KeyType};

/// The direction of a sort. Equal keys keep their input order in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "bevy", derive(bevy::reflect::Reflect))]
pub enum Order {
    /// Least key first.
    #[default]
    Ascending,
    /// Greatest key first.
    Descending,
}

/// What a sort moves along with its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Values {
    None,
    Given,
    Indices,
}

/// What to sort, and how.
///
/// Every sort is stable, and returns keys bit for bit. Among floats −0.0 and +0.0 tie, and all NaNs
/// tie and come last, in both directions.
///
/// ```
/// # use bevy_gpu_sort::SortSpec;
/// let far_to_near = SortSpec::indices::<f32>(1_000_000).descending();
/// let by_cell = SortSpec::pairs::<u32>(65_536).bits(0..20);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortSpec {
    pub(crate) key: KeyType,
    pub(crate) values: Values,
    pub(crate) capacity: u32,
    pub(crate) order: Order,
    pub(crate) bits: Range<u32>,
}

impl SortSpec {
    /// Sorts up to `capacity` keys.
    pub fn keys<K: SortKey>(capacity: u32) -> Self {
        Self::new::<K>(Values::None, capacity)
    }

    /// Sorts up to `capacity` keys, and moves a 32-bit value along with each.
    pub fn pairs<K: SortKey>(capacity: u32) -> Self {
        Self::new::<K>(Values::Given, capacity)
    }

    /// Sorts up to `capacity` keys, and overwrites the values with the index that each key came from.
    pub fn indices<K: SortKey>(capacity: u32) -> Self {
        Self::new::<K>(Values::Indices, capacity)
    }

    fn new<K: SortKey>(values: Values, capacity: u32) -> Self {
        Self { key: K::TYPE, values, capacity, order: Order::Ascending, bits: 0..u32::BITS }
    }

    /// Puts the greatest key first.
    pub fn descending(self) -> Self {
        self.order(Order::Descending)
    }

    /// Sets the direction.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Compares only these bits, counted from the least significant. Fewer bits can take fewer passes.
    ///
    /// For `i32` and `f32` they are bits of the key's order-preserving form, so a range that ends
    /// at 32 gives the natural order, only coarser.
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits, ..self }
    }

    /// The bits that are compared.
    pub(crate) fn key_mask(&self) -> Result<u32, SortError> {
        let Range { start, end } = self.bits;
        if start >= end || end > u32::BITS {
            return Err(SortError::BadBitRange { start, end });
        }
        Ok(u32::MAX >> (u32::BITS - (end - start)) << start)
    }
}
