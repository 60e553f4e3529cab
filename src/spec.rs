//! The description of a sort, shared by all engines.

use std::{mem::discriminant, ops::Range};

use crate::{Order, SortError, SortKey, key::KeyType};

/// What a sort moves along with its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "bevy", derive(bevy::reflect::Reflect), type_path = "bevy_gpu_sort::spec")]
pub(crate) enum Values {
    None,
    /// Of this many bytes each.
    Given(u32),
    Indices,
}

impl Values {
    pub fn size(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Given(size) => size,
            Self::Indices => 4,
        }
    }

    pub fn are_given(self) -> bool {
        matches!(self, Self::Given(_))
    }
}

/// What the buffer of keys holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "bevy", derive(bevy::reflect::Reflect), type_path = "bevy_gpu_sort::spec")]
pub(crate) enum Elements {
    Keys,
    Records { size: u32, key_offset: u32 },
    KeyFunction(String),
    Comparator(String),
}

/// A range of bits. Bevy cannot save a `Range`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "bevy", derive(bevy::reflect::Reflect), type_path = "bevy_gpu_sort::spec")]
pub(crate) struct Bits {
    pub start: u32,
    pub end: u32,
}

impl Bits {
    pub fn len(self) -> u32 {
        self.end - self.start
    }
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
/// let by_layer_then_depth = SortSpec::pairs::<u64>(65_536).bits(0..40);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "bevy",
    derive(bevy::reflect::Reflect),
    reflect(Clone, Debug, PartialEq),
    type_path = "bevy_gpu_sort::spec"
)]
// Saved scenes hold these fields by name, and may bring any values: `check` must cover them all.
pub struct SortSpec {
    pub(crate) elements: Elements,
    /// Whether `elements` was described in more than one way.
    pub(crate) is_ambiguous: bool,
    pub(crate) key_bits: u32,
    pub(crate) segments: Option<u32>,
    pub(crate) key: KeyType,
    pub(crate) values: Values,
    pub(crate) capacity: u32,
    pub(crate) order: Order,
    pub(crate) bits: Bits,
}

impl SortSpec {
    /// Sorts up to `capacity` keys.
    pub fn keys<K: SortKey>(capacity: u32) -> Self {
        Self::new::<K>(Values::None, capacity)
    }

    /// Sorts up to `capacity` keys, and moves a 32-bit value along with each.
    pub fn pairs<K: SortKey>(capacity: u32) -> Self {
        Self::new::<K>(Values::Given(4), capacity)
    }

    /// Sorts up to `capacity` keys, and overwrites the values with the index that each key came from.
    pub fn indices<K: SortKey>(capacity: u32) -> Self {
        Self::new::<K>(Values::Indices, capacity)
    }

    /// Sorts up to `capacity` elements with a stable merge sort. `wgsl` defines their type `Element`,
    /// of at most 220 bytes, and `fn less(a: Element, b: Element) -> bool`.
    ///
    /// If `less` is no strict weak order, the buffers may end up with any of the elements in any
    /// order, but the sort ends and writes nowhere else.
    ///
    /// ```
    /// # use bevy_gpu_sort::SortSpec;
    /// let by_rank_then_score = SortSpec::by_comparator(10_000, "
    ///     struct Element { rank: u32, score: f32 }
    ///     fn less(a: Element, b: Element) -> bool {
    ///         return a.rank < b.rank || (a.rank == b.rank && a.score > b.score);
    ///     }").with_indices();
    /// ```
    pub fn by_comparator(capacity: u32, wgsl: &str) -> Self {
        Self { elements: Elements::Comparator(wgsl.into()), ..Self::keys::<u32>(capacity) }
    }

    fn new<K: SortKey>(values: Values, capacity: u32) -> Self {
        Self {
            key: K::TYPE,
            values,
            capacity,
            order: Order::Ascending,
            bits: Bits { start: 0, end: K::BITS },
            key_bits: K::BITS,
            elements: Elements::Keys,
            is_ambiguous: false,
            segments: None,
        }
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
    /// With an empty range all keys tie.
    ///
    /// For signed and floating-point keys they are bits of the key's order-preserving form, so a range
    /// that includes the top bit gives the natural order, only coarser.
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Bits { start: bits.start, end: bits.end }, ..self }
    }

    /// Moves a value of `size` bytes, a multiple of 4, along with each key.
    ///
    /// ```
    /// # use bevy_gpu_sort::SortSpec;
    /// let with_matrices = SortSpec::keys::<f32>(10_000).with_values(64);
    /// ```
    pub fn with_values(self, size: u32) -> Self {
        Self { values: Values::Given(size), ..self }
    }

    /// Overwrites the values with the index that each key came from.
    pub fn with_indices(self) -> Self {
        Self { values: Values::Indices, ..self }
    }

    /// The buffer of keys holds records of `size` bytes, which move whole, with the key at `key_offset`.
    /// Both are multiples of 4.
    ///
    /// ```
    /// # use bevy_gpu_sort::SortSpec;
    /// let interleaved_keys_and_values = SortSpec::keys::<u32>(10_000).in_records(8, 0);
    /// ```
    pub fn in_records(self, size: u32, key_offset: u32) -> Self {
        self.of(Elements::Records { size, key_offset })
    }

    /// The buffer of keys holds elements, which move whole. `wgsl` defines their type `Element` and
    /// `fn key(element: Element)`, which returns the key type, or for 64 bits `vec2<u32>(low, high)`.
    ///
    /// ```
    /// # use bevy_gpu_sort::SortSpec;
    /// let by_speed = SortSpec::keys::<f32>(10_000).key_function("
    ///     struct Element { position: vec3<f32>, velocity: vec3<f32> }
    ///     fn key(element: Element) -> f32 { return length(element.velocity); }");
    /// ```
    pub fn key_function(self, wgsl: &str) -> Self {
        self.of(Elements::KeyFunction(wgsl.into()))
    }

    pub(crate) fn of(self, elements: Elements) -> Self {
        let is_another_kind = self.elements != Elements::Keys
            && discriminant(&self.elements) != discriminant(&elements);
        Self { elements, is_ambiguous: self.is_ambiguous || is_another_kind, ..self }
    }

    /// Sorts `count` ranges, each by itself. Range `i` goes from `offsets[i]` up to `offsets[i + 1]`, so
    /// there are `count + 1` ascending offsets. They are clamped to the number of elements, elements
    /// outside all ranges stay where they are, and indices count from the start of the buffer.
    ///
    /// On the GPU, offsets that go backwards give other ranges than were meant, but lose nothing.
    ///
    /// ```
    /// # use bevy_gpu_sort::SortSpec;
    /// let lights_by_tile = SortSpec::pairs::<f32>(1 << 20).segments(8_160);
    /// ```
    pub fn segments(self, count: u32) -> Self {
        Self { segments: Some(count), ..self }
    }

    /// The bits that are compared.
    pub(crate) fn key_mask(&self) -> Result<u64, SortError> {
        let Self { bits: Bits { start, end }, key_bits, .. } = *self;
        if !matches!(key_bits, 32 | 64) {
            return Err(SortError::BadLayout(format!("a key has {key_bits} bits; use 32 or 64")));
        }
        if start > end || end > key_bits {
            return Err(SortError::BadBitRange { start, end, key_bits });
        }
        Ok(((1u128 << end) - (1 << start)) as u64)
    }

    /// What the GPU needs of a spec.
    pub(crate) fn check(&self) -> Result<(), SortError> {
        self.key_mask()?;
        let key_size = self.key_bits / 8;
        match (&self.elements, self.values) {
            _ if self.is_ambiguous => Err(SortError::Unsupported(
                "more than one of records, a key function and a comparator; choose one",
            )),
            (_, Values::Given(size)) if size == 0 || size % 4 != 0 => Err(SortError::BadLayout(
                format!("a value has {size} bytes; use a positive multiple of 4"),
            )),
            (&Elements::Records { size, key_offset }, _)
                if (size | key_offset) % 4 != 0 || key_offset.saturating_add(key_size) > size =>
            {
                Err(SortError::BadLayout(format!(
                    "the key at byte {key_offset} needs {key_size} bytes within a record of {size}; use multiples of 4 that fit"
                )))
            }
            (Elements::Comparator(_), _)
                if self.segments.is_some() || self.bits.len() != self.key_bits =>
            {
                Err(SortError::Unsupported(
                    "segments or a bit range with a comparator; have `less` compare those",
                ))
            }
            _ => Ok(()),
        }
    }
}
