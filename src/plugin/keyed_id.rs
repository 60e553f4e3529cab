//! An entity's place in an order that the CPU holds.

use bytemuck::{Pod, Zeroable};

use crate::{SortSpec, cpu};

/// Compares by key and then by id, as a stable sort on the GPU leaves them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct KeyedId(u64);

impl KeyedId {
    #[inline]
    pub fn new(key: u32, id: u32) -> Self {
        Self(u64::from(key) << 32 | u64::from(id))
    }

    #[inline]
    pub fn key(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn id(self) -> u32 {
        self.0 as u32
    }

    pub fn sort(keyed_ids: &mut [Self]) {
        cpu::sort::<u64>(&SortSpec::keys::<u64>(u32::MAX), bytemuck::cast_slice_mut(keyed_ids))
            .expect("ids are 32 bits wide");
    }
}
