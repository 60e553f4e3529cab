//! Encodings under which keys compare as unsigned integers. `key.wgsl` is their counterpart on the GPU.

use crate::Order;

const SIGN_BIT: u32 = 1 << 31;

/// A type that can be sorted by: `u32`, `i32` or `f32`.
pub trait SortKey: bytemuck::Pod + sealed::Sealed {}

pub(crate) mod sealed {
    /// How a key's bits are to be read.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum KeyType {
        Unsigned,
        Signed,
        Float,
    }

    pub trait Sealed {
        const TYPE: KeyType;
    }
}
pub(crate) use sealed::KeyType;

macro_rules! sort_keys {
    ($($key:ty: $kind:ident),*) => {$(
        impl SortKey for $key {}
        impl sealed::Sealed for $key {
            const TYPE: KeyType = KeyType::$kind;
        }
    )*};
}
sort_keys!(u32: Unsigned, i32: Signed, f32: Float);

impl KeyType {
    /// The bits to invert. Descending by inversion, not by reversal, keeps a sort stable.
    pub(crate) fn flip(self, order: Order) -> u32 {
        let sign = if self == Self::Signed { SIGN_BIT } else { 0 };
        match order {
            Order::Ascending => sign,
            Order::Descending => !sign,
        }
    }
}

/// Undoes [`encode`] for floats, except that it yields one zero and one NaN for all.
#[cfg(feature = "bevy")]
pub(crate) fn decode_float(key: u32, order: Order) -> f32 {
    match key ^ KeyType::Float.flip(order) {
        _ if key == u32::MAX => f32::NAN,
        ascending @ SIGN_BIT.. => f32::from_bits(ascending - SIGN_BIT),
        ascending => f32::from_bits(ascending.wrapping_neg()),
    }
}

/// The number that ascends as `key` goes in `order`.
#[inline]
pub(crate) fn encode<K: SortKey>(key: K, order: Order) -> u32 {
    let bits: u32 = bytemuck::cast(key);
    let flip = K::TYPE.flip(order);
    match K::TYPE {
        KeyType::Unsigned | KeyType::Signed => bits ^ flip,
        KeyType::Float if f32::from_bits(bits).is_nan() => u32::MAX,
        // A float's magnitude is a distance from the middle of the range, where the two zeros meet.
        KeyType::Float if bits >= SIGN_BIT => bits.wrapping_neg() ^ flip,
        KeyType::Float => (SIGN_BIT + bits) ^ flip,
    }
}
