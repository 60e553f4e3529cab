//! The same sorts on the CPU, with the same results.
//!
//! ```
//! use bevy_gpu_sort::{SortSpec, cpu};
//!
//! let mut depths = [2.0, f32::NAN, 7.5, 2.0];
//! let mut indices = [0; 4];
//! cpu::sort_by_key(&SortSpec::indices::<f32>(4).descending(), &mut depths, &mut indices)?;
//! assert_eq!(indices, [2, 0, 3, 1]);
//! # Ok::<(), bevy_gpu_sort::SortError>(())
//! ```

use crate::{SortError, SortKey, SortSpec, key::encode, spec::Values};

/// Sorts `keys` as a [`SortSpec::keys`] describes.
pub fn sort<K: SortKey>(spec: &SortSpec, keys: &mut [K]) -> Result<(), SortError> {
    if spec.values != Values::None {
        return Err(SortError::MissingValues);
    }
    let ordered = ordering(spec, keys)?;
    radsort::sort_by_key(keys, |&key| ordered(key));
    Ok(())
}

/// Sorts `keys` and `values` as a [`SortSpec::pairs`] or [`SortSpec::indices`] describes.
pub fn sort_by_key<K: SortKey>(
    spec: &SortSpec,
    keys: &mut [K],
    values: &mut [u32],
) -> Result<(), SortError> {
    if keys.len() != values.len() {
        return Err(SortError::LengthMismatch { keys: keys.len(), values: values.len() });
    }
    let ordered = ordering(spec, keys)?;
    let mut pairs: Vec<(K, u32)> = match spec.values {
        Values::None => return Err(SortError::UnusedValues),
        Values::Given => keys.iter().copied().zip(values.iter().copied()).collect(),
        Values::Indices => keys.iter().copied().zip(0..).collect(),
    };
    radsort::sort_by_key(&mut pairs, |&(key, _)| ordered(key));
    for (pair, (key, value)) in pairs.into_iter().zip(keys.iter_mut().zip(values)) {
        (*key, *value) = pair;
    }
    Ok(())
}

/// Checks `keys` against `spec`, and returns the function whose results must ascend.
fn ordering<K: SortKey>(
    spec: &SortSpec,
    keys: &[K],
) -> Result<impl Fn(K) -> u32 + use<K>, SortError> {
    if spec.key != K::TYPE {
        return Err(SortError::WrongKeyType);
    }
    if keys.len() > spec.capacity as usize {
        return Err(SortError::CountPastCapacity {
            count: keys.len() as u64,
            capacity: spec.capacity,
        });
    }
    let (order, mask) = (spec.order, spec.key_mask()?);
    Ok(move |key| encode(key, order) & mask)
}
