//! Sorts keys and values that lie in two slices: on this thread while they fit its cache, and
//! otherwise split by their leading bits into runs, on all threads.

use std::cell::RefCell;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::radix;
use crate::{Order, SortKey};

/// The bytes of pairs that are worth waking a thread for, and that a run should have.
pub(super) const TASK_BYTES: usize = 1 << 17;
const RUN_BYTES: usize = 1 << 15;
const MAX_RUNS: usize = 256;

/// Splitting is a third more work, so it pays once the cache is outgrown or several threads share it.
pub(super) fn is_worth_splitting(bytes: usize) -> bool {
    bytes > 1 << 20 || bytes > 4 * TASK_BYTES && rayon::current_num_threads() >= 4
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Pair<K, V>(K, V);

/// How keys compare.
#[derive(Clone, Copy)]
pub(super) struct Ranking {
    pub order: Order,
    pub mask: u64,
}

impl Ranking {
    fn of<K: SortKey>(self, key: K) -> u64 {
        key.encode(self.order).into() & self.mask
    }

    /// Sorts each range between ascending `offsets`, which count from `first`, the slices' own start.
    /// The slices must be of one length.
    pub fn sort_segments<K: SortKey, V: Pod + Send + Sync>(
        self,
        keys: &mut [K],
        values: &mut [V],
        offsets: &[u32],
        first: usize,
    ) {
        let length = keys.len();
        let place = |offset: u32| (offset as usize).saturating_sub(first).min(length);
        if offsets.len() > 2 && size_of_val(keys) + size_of_val(values) > 2 * TASK_BYTES {
            let (middle, cut) = (offsets.len() / 2, place(offsets[offsets.len() / 2]));
            let (keys, values) = (keys.split_at_mut(cut), values.split_at_mut(cut));
            rayon::join(
                || self.sort_segments(keys.0, values.0, &offsets[..=middle], first),
                || self.sort_segments(keys.1, values.1, &offsets[middle..], first + cut),
            );
            return;
        }
        for ends in offsets.windows(2) {
            let range = place(ends[0])..place(ends[1]);
            let (keys, values) = (&mut keys[range.clone()], &mut values[range]);
            if !self.sort_if_small(keys, values) {
                self.sort_in_runs(keys, values);
            }
        }
    }

    /// Returns whether the slices are now sorted.
    fn sort_if_small<K: SortKey, V: Pod>(self, keys: &mut [K], values: &mut [V]) -> bool {
        if keys.is_sorted_by_key(|&key| self.of(key)) {
            return true;
        }
        let is_small = !is_worth_splitting(size_of_val(keys) + size_of_val(values));
        if is_small {
            self.sort_in_cache(keys, values);
        }
        is_small
    }

    fn sort_in_cache<K: SortKey, V: Pod>(self, keys: &mut [K], values: &mut [V]) {
        // The codes cannot tell these apart, so they are sorted by themselves and put back.
        let mut sharing = Vec::new();
        if keys.iter().fold(false, |any, key| any | key.shares_code()) {
            sharing.extend(keys.iter().copied().filter(|key| key.shares_code()));
            sharing.sort_by_key(|&key| self.of(key));
        }
        with_scratch(2 * keys.len(), |scratch| {
            let (pairs, spare) = scratch.split_at_mut(keys.len());
            zip_into(pairs, keys, values, |key| key.encode(self.order));
            let sorted = radix::sort(pairs, spare, self.mask, |Pair(code, _)| code.into());
            unzip_into(sorted, keys, values, |code| K::decode(code, self.order));
        });
        let places = keys.iter_mut().filter(|key| key.shares_code());
        sharing.into_iter().zip(places).for_each(|(key, place)| *place = key);
    }

    /// Not all keys may tie.
    fn sort_in_runs<'a, K: SortKey, V: Pod + Send + Sync>(
        self,
        mut keys: &'a mut [K],
        mut values: &'a mut [V],
    ) {
        const EMPTY: [u64; 2] = [u64::MAX, 0];
        let chunk = TASK_BYTES.div_ceil(size_of::<Pair<K, V>>());
        let join = |a: [u64; 2], b: [u64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        let range_of = |keys: &[K]| keys.iter().map(|&key| [self.of(key); 2]).fold(EMPTY, join);
        let [least, greatest] = keys.par_chunks(chunk).map(range_of).reduce(|| EMPTY, join);
        let top = (greatest - least).ilog2();
        let bits = (keys.len() * size_of::<Pair<K, V>>() / RUN_BYTES).min(MAX_RUNS).ilog2();
        let shift = (top + 1).saturating_sub(bits);
        let run_of = |key| (self.of(key) - least) >> shift;

        let chunks: Vec<_> = (keys.par_chunks(chunk).zip(values.par_chunks(chunk)))
            .map(|(keys, values)| Grouped::new(keys, values, run_of))
            .collect();
        let parts = |run| chunks.iter().map(move |chunk| chunk.part(run));
        let take_run = |run| {
            let length = parts(run).map(<[_]>::len).sum();
            Some((run, keys.split_off_mut(..length)?, values.split_off_mut(..length)?))
        };
        let runs: Vec<_> = (0..1 << bits).filter_map(take_run).collect();
        let fill = |(run, keys, values): (usize, &'a mut [K], &'a mut [V])| {
            let mut start = 0;
            for part in parts(run) {
                unzip_into(part, &mut keys[start..], &mut values[start..], |key| key);
                start += part.len();
            }
            (!self.sort_if_small(keys, values)).then_some((keys, values))
        };
        let large_runs: Vec<_> =
            runs.into_par_iter().with_min_len(TASK_BYTES / RUN_BYTES).filter_map(fill).collect();
        // Each of those makes a copy of its own.
        drop(chunks);
        large_runs.into_par_iter().for_each(|(keys, values)| self.sort_in_runs(keys, values));
    }
}

/// A chunk of the input, grouped by run.
struct Grouped<K, V> {
    pairs: Vec<Pair<K, V>>,
    ends: [u32; MAX_RUNS],
}

impl<K: Pod, V: Pod> Grouped<K, V> {
    fn new(keys: &[K], values: &[V], run_of: impl Fn(K) -> u64) -> Self {
        let mut ends = [0; _];
        radix::count(keys, std::slice::from_mut(&mut ends), &run_of);
        with_scratch(keys.len(), |zipped| {
            zip_into(zipped, keys, values, |key| key);
            // Zeroed pages would fault twice: when read, and again when written.
            let mut pairs = zipped.to_vec();
            radix::scatter(zipped, &mut pairs, &mut ends, |Pair(key, _)| run_of(key) as usize);
            Self { pairs, ends }
        })
    }

    fn part(&self, run: usize) -> &[Pair<K, V>] {
        let start = run.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.pairs[start as usize..self.ends[run] as usize]
    }
}

/// Lends memory that the thread keeps, since touching new pages takes longer than the sort.
fn with_scratch<K: Pod, V: Pod, R>(length: usize, run: impl FnOnce(&mut [Pair<K, V>]) -> R) -> R {
    thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::default());
    SCRATCH.with_borrow_mut(|bytes| {
        let size = length * size_of::<Pair<K, V>>();
        bytes.resize(size.max(bytes.len()), 0);
        run(bytemuck::cast_slice_mut(&mut bytes[..size]))
    })
}

fn zip_into<K: Copy, C, V: Copy>(
    pairs: &mut [Pair<C, V>],
    keys: &[K],
    values: &[V],
    encode: impl Fn(K) -> C,
) {
    for (pair, (&key, &value)) in pairs.iter_mut().zip(keys.iter().zip(values)) {
        *pair = Pair(encode(key), value);
    }
}

fn unzip_into<K, C: Copy, V: Copy>(
    pairs: &[Pair<C, V>],
    keys: &mut [K],
    values: &mut [V],
    decode: impl Fn(C) -> K,
) {
    for (&Pair(code, moved), (key, value)) in pairs.iter().zip(keys.iter_mut().zip(values)) {
        (*key, *value) = (decode(code), moved);
    }
}
