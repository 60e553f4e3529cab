//! The same sorts on the CPU, with the same results.
//!
//! Large sorts use rayon's threads. A thread that has sorted keeps up to 2 MiB for the next time.
//!
//! ```
//! use bevy_gpu_sort::{SortSpec, cpu};
//!
//! let mut depths = [2.0, f32::NAN, 7.5, 2.0];
//! let mut indices = [0u32; 4];
//! cpu::sort_by_key(&SortSpec::indices::<f32>(4).descending(), &mut depths, &mut indices)?;
//! assert_eq!(indices, [2, 0, 3, 1]);
//! # Ok::<(), bevy_gpu_sort::SortError>(())
//! ```

mod pairs;
mod radix;

use std::cmp::Ordering;

use bytemuck::Pod;

use crate::{
    SortError, SortKey, SortSpec,
    spec::{Elements, Values},
};

/// Sorts `keys` as a [`SortSpec::keys`] describes.
pub fn sort<K: SortKey>(spec: &SortSpec, keys: &mut [K]) -> Result<(), SortError> {
    sort_by_key(spec, keys, &mut vec![(); keys.len()])
}

/// Sorts `keys` and `values` as a [`SortSpec::pairs`] or [`SortSpec::indices`] describes.
pub fn sort_by_key<K: SortKey, V: Pod + Send + Sync>(
    spec: &SortSpec,
    keys: &mut [K],
    values: &mut [V],
) -> Result<(), SortError> {
    if spec.segments.is_some() {
        return Err(SortError::MissingOffsets);
    }
    let length = u32::try_from(keys.len()).unwrap_or(u32::MAX);
    sort_ranges(spec, keys, values, &[0, length])
}

/// Sorts each segment, as a spec with [`segments`](SortSpec::segments) describes. For keys only,
/// `values` are of type `()`.
///
/// ```
/// # use bevy_gpu_sort::{SortSpec, cpu};
/// let mut keys = [3u64, 1, 9, 2, 5];
/// cpu::sort_segments(&SortSpec::keys::<u64>(5).segments(2), &mut keys, &mut [(); 5], &[0, 2, 5])?;
/// assert_eq!(keys, [1, 3, 2, 5, 9]);
/// # Ok::<(), bevy_gpu_sort::SortError>(())
/// ```
pub fn sort_segments<K: SortKey, V: Pod + Send + Sync>(
    spec: &SortSpec,
    keys: &mut [K],
    values: &mut [V],
    offsets: &[u32],
) -> Result<(), SortError> {
    let segments = spec.segments.ok_or(SortError::UnusedOffsets)?;
    match offsets.get(..=segments as usize) {
        Some(offsets) if offsets.is_sorted() => sort_ranges(spec, keys, values, offsets),
        _ => Err(SortError::BadOffsets { segments }),
    }
}

/// Sorts `elements`, and `values` along with them, so that none is `less` than an earlier one. Equal
/// elements keep their order. For elements only, `values` are of type `()`.
///
/// If `less` is no strict weak order this may panic, as the standard library does, with the slices unchanged.
///
/// ```
/// let (mut names, mut scores) = (["birch", "ash", "elm"], [1, 2, 3]);
/// bevy_gpu_sort::cpu::sort_by(&mut names, &mut scores, |a, b| a.len() < b.len())?;
/// assert_eq!((names, scores), (["ash", "elm", "birch"], [2, 3, 1]));
/// # Ok::<(), bevy_gpu_sort::SortError>(())
/// ```
pub fn sort_by<T: Copy + Send, V: Copy + Send>(
    elements: &mut [T],
    values: &mut [V],
    less: impl Fn(&T, &T) -> bool + Sync,
) -> Result<(), SortError> {
    check_lengths(elements, values)?;
    let mut pairs: Vec<_> = elements.iter().copied().zip(values.iter().copied()).collect();
    let compare = |(a, _): &(T, V), (b, _): &(T, V)| match less(a, b) {
        true => Ordering::Less,
        false if less(b, a) => Ordering::Greater,
        false => Ordering::Equal,
    };
    let threads = if pairs::is_worth_splitting(size_of_val(&*pairs)) {
        rayon::current_num_threads()
    } else {
        1
    };
    merge_sort(&mut pairs, threads, &compare);
    for (pair, (element, value)) in pairs.into_iter().zip(elements.iter_mut().zip(values)) {
        (*element, *value) = pair;
    }
    Ok(())
}

/// The standard library's sort finds the two sorted halves and merges them. rayon's own is slower.
fn merge_sort<T: Send>(
    items: &mut [T],
    threads: usize,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
) {
    if threads > 1 && size_of_val(items) > pairs::TASK_BYTES {
        let (left, right) = items.split_at_mut(items.len() / 2);
        rayon::join(
            || merge_sort(left, threads / 2, compare),
            || merge_sort(right, threads / 2, compare),
        );
    }
    items.sort_by(compare);
}

fn sort_ranges<K: SortKey, V: Pod + Send + Sync>(
    spec: &SortSpec,
    keys: &mut [K],
    values: &mut [V],
    offsets: &[u32],
) -> Result<(), SortError> {
    let ranking = pairs::Ranking { order: spec.order, mask: check::<K, V>(spec, keys.len())? };
    check_lengths(keys, values)?;
    if spec.values == Values::Indices {
        for (index, value) in (0u32..).zip(&mut *values) {
            *value = bytemuck::pod_read_unaligned(&index.to_ne_bytes());
        }
    }
    ranking.sort_segments(keys, values, offsets, 0);
    Ok(())
}

fn check_lengths<K, V>(keys: &[K], values: &[V]) -> Result<(), SortError> {
    let (keys, values) = (keys.len(), values.len());
    if keys == values { Ok(()) } else { Err(SortError::LengthMismatch { keys, values }) }
}

/// Checks the slices against `spec`, and returns the bits to compare.
fn check<K: SortKey, V>(spec: &SortSpec, count: usize) -> Result<u64, SortError> {
    match (spec.values.size() as usize, size_of::<V>()) {
        _ if spec.elements != Elements::Keys => {
            Err(SortError::Unsupported("records or WGSL on the CPU; use `cpu::sort_by`"))
        }
        _ if (spec.key, spec.key_bits) != (K::TYPE, K::BITS) => Err(SortError::WrongKeyType),
        _ if count > spec.capacity as usize => {
            Err(SortError::CountPastCapacity { count: count as u64, capacity: spec.capacity })
        }
        (wanted, given) if wanted == given => spec.key_mask(),
        (0, _) => Err(SortError::UnusedValues),
        (_, 0) => Err(SortError::MissingValues),
        (wanted, given) => Err(SortError::BadLayout(format!(
            "values have {given} bytes but the spec says {wanted}; make them agree"
        ))),
    }
}
