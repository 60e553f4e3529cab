//! Encodings under which keys compare as unsigned integers. `key.wgsl` is their counterpart on the GPU.

use crate::Order;

/// A type that can be sorted by: `u32`, `i32`, `f32`, `u64`, `i64` or `f64`.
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
        const BITS: u32;

        /// The number that ascends as the key goes in `order`.
        fn encode(self, order: crate::Order) -> u64;
    }
}
pub(crate) use sealed::KeyType;

macro_rules! sort_keys {
    ($bits:ty, $float:ty, $($key:ty: $kind:ident),*) => {$(
        impl SortKey for $key {}
        impl sealed::Sealed for $key {
            const TYPE: KeyType = KeyType::$kind;
            const BITS: u32 = <$bits>::BITS;

            #[inline]
            fn encode(self, order: Order) -> u64 {
                const SIGN_BIT: $bits = 1 << (<$bits>::BITS - 1);
                let bits: $bits = bytemuck::cast(self);
                let flip = if order == Order::Descending { <$bits>::MAX } else { 0 };
                u64::from(match Self::TYPE {
                    KeyType::Unsigned => bits ^ flip,
                    KeyType::Signed => bits ^ SIGN_BIT ^ flip,
                    KeyType::Float if <$float>::from_bits(bits).is_nan() => <$bits>::MAX,
                    // A float's magnitude is a distance from the middle of the range, where the two zeros meet.
                    KeyType::Float if bits >= SIGN_BIT => bits.wrapping_neg() ^ flip,
                    KeyType::Float => (SIGN_BIT + bits) ^ flip,
                })
            }
        }
    )*};
}
sort_keys!(u32, f32, u32: Unsigned, i32: Signed, f32: Float);
sort_keys!(u64, f64, u64: Unsigned, i64: Signed, f64: Float);

const SIGN_BIT: u32 = 1 << 31;

impl KeyType {
    /// The bits of a key's high word that kernels invert. Descending by inversion, not by reversal,
    /// keeps a sort stable.
    pub(crate) fn flip(self, order: Order) -> u32 {
        let sign = if self == Self::Signed { SIGN_BIT } else { 0 };
        match order {
            Order::Ascending => sign,
            Order::Descending => !sign,
        }
    }
}

#[cfg(feature = "bevy")]
#[inline]
pub(crate) fn encode(key: f32, order: Order) -> u32 {
    sealed::Sealed::encode(key, order) as u32
}

/// Undoes [`encode`], except that it yields one zero and one NaN for all.
#[cfg(feature = "bevy")]
pub(crate) fn decode_float(key: u32, order: Order) -> f32 {
    match key ^ KeyType::Float.flip(order) {
        _ if key == u32::MAX => f32::NAN,
        ascending @ SIGN_BIT.. => f32::from_bits(ascending - SIGN_BIT),
        ascending => f32::from_bits(ascending.wrapping_neg()),
    }
}
