//! Encodings under which keys compare as unsigned integers. `key.wgsl` is their counterpart on the GPU.

/// The direction of a sort. Equal keys keep their input order in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "bevy", derive(bevy::reflect::Reflect), type_path = "bevy_gpu_sort::spec")]
pub enum Order {
    /// Least key first.
    #[default]
    Ascending,
    /// Greatest key first.
    Descending,
}

/// A type that can be sorted by: `u32`, `i32`, `f32`, `u64`, `i64` or `f64`.
pub trait SortKey: bytemuck::Pod + Send + Sync + sealed::Sealed {}

pub(crate) mod sealed {
    /// How a key's bits are to be read.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[cfg_attr(feature = "bevy", derive(bevy::reflect::Reflect), type_path = "bevy_gpu_sort::spec")]
    pub enum KeyType {
        Unsigned,
        Signed,
        Float,
    }

    pub trait Sealed {
        const TYPE: KeyType;
        const BITS: u32;
        type Code: bytemuck::Pod + Into<u64>;

        /// The number that ascends as the key goes in `order`.
        fn encode(self, order: super::Order) -> Self::Code;
        /// Undoes `encode`, except that it yields one zero and one NaN for all.
        fn decode(code: Self::Code, order: super::Order) -> Self;
        /// Whether other keys have the same code, as the zeros and the NaNs do.
        fn shares_code(self) -> bool;
    }
}
pub(crate) use sealed::{KeyType, Sealed as Encoding};

macro_rules! sort_keys {
    ($bits:ty, $float:ty, $($key:ty: $kind:ident),*) => {$(
        const _: () = {
            const SIGN_BIT: $bits = 1 << (<$bits>::BITS - 1);

            /// The high word's flip, and below it all bits or none.
            #[inline]
            fn flip(order: Order) -> $bits {
                let [high, low] = [KeyType::$kind, KeyType::Unsigned].map(|kind| u64::from(kind.flip(order)));
                ((high << 32 | low) >> (64 - <$bits>::BITS)) as $bits
            }

            impl SortKey for $key {}
            impl Encoding for $key {
                const TYPE: KeyType = KeyType::$kind;
                const BITS: u32 = <$bits>::BITS;
                type Code = $bits;

                #[inline]
                fn encode(self, order: Order) -> $bits {
                    let bits: $bits = bytemuck::cast(self);
                    match Self::TYPE {
                        KeyType::Float if <$float>::from_bits(bits).is_nan() => <$bits>::MAX,
                        // A float's magnitude is a distance from the middle of the range, where the two zeros meet.
                        KeyType::Float if bits >= SIGN_BIT => bits.wrapping_neg() ^ flip(order),
                        KeyType::Float => (SIGN_BIT + bits) ^ flip(order),
                        _ => bits ^ flip(order),
                    }
                }

                #[inline]
                fn decode(code: $bits, order: Order) -> Self {
                    let ascending = code ^ flip(order);
                    bytemuck::cast(match Self::TYPE {
                        KeyType::Float if code == <$bits>::MAX => <$float>::NAN.to_bits(),
                        KeyType::Float if ascending >= SIGN_BIT => ascending - SIGN_BIT,
                        KeyType::Float => ascending.wrapping_neg(),
                        _ => ascending,
                    })
                }

                #[inline]
                fn shares_code(self) -> bool {
                    let float: $float = bytemuck::cast(self);
                    Self::TYPE == KeyType::Float && (float == 0.0) | float.is_nan()
                }
            }
        };
    )*};
}
sort_keys!(u32, f32, u32: Unsigned, i32: Signed, f32: Float);
sort_keys!(u64, f64, u64: Unsigned, i64: Signed, f64: Float);

impl KeyType {
    /// The bits of a key's high word that kernels invert. Descending by inversion, not by reversal,
    /// keeps a sort stable.
    #[inline]
    pub(crate) fn flip(self, order: Order) -> u32 {
        let sign = if self == Self::Signed { 1 << 31 } else { 0 };
        match order {
            Order::Ascending => sign,
            Order::Descending => !sign,
        }
    }
}
