//! A stable radix sort that looks only at as many bits as it takes to tell most keys apart.

const DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << DIGIT_BITS;
const MAX_PASSES: usize = 3;
/// Below this, clearing and scanning the counters costs more than comparing.
const FEW: usize = 256;
const RUN: usize = 8_192;

#[cfg(feature = "bevy")]
pub(crate) fn sort_by_key<T: Copy>(items: &mut [T], key: impl Fn(T) -> u64 + Copy) {
    sort_with(items, &mut Vec::new(), key);
}

/// Leaves `items` sorted in `grouped`. Many are first split by their leading bits, into runs that fit the cache.
pub(super) fn sort_in_runs<T: Copy>(
    items: impl ExactSizeIterator<Item = T> + Clone,
    [grouped, spare]: &mut [Vec<T>; 2],
    key: impl Fn(T) -> u64 + Copy,
) {
    grouped.clear();
    let Some(first) = items.clone().next().filter(|_| items.len() > 8 * RUN) else {
        grouped.extend(items);
        return sort_with(grouped, spare, key);
    };
    let varying = items.clone().fold(1, |varying, item| varying | (key(item) ^ key(first)));
    let bits = (items.len() / RUN).ilog2().min(8);
    let shift = (varying.ilog2() + 1).saturating_sub(bits);
    let digit = |item| (key(item) >> shift) as usize & ((1 << bits) - 1);
    let mut next = [0u32; 256];
    items.clone().for_each(|item| next[digit(item)] += 1);
    counts_to_starts(&mut next);
    grouped.resize(items.len(), first);
    for item in items {
        let next = &mut next[digit(item)];
        grouped[*next as usize] = item;
        *next += 1;
    }
    let mut start = 0;
    for end in next.map(|end| end as usize) {
        sort_with(&mut grouped[std::mem::replace(&mut start, end)..end], spare, key);
    }
}

fn counts_to_starts(counts: &mut [u32]) {
    let mut start = 0;
    counts.iter_mut().for_each(|count| start += std::mem::replace(count, start));
}

fn sort_with<T: Copy>(items: &mut [T], spare: &mut Vec<T>, key: impl Fn(T) -> u64 + Copy) {
    if items.len() <= FEW {
        return items.sort_by_key(|&item| key(item));
    }
    let first = key(items[0]);
    let varying = items.iter().fold(0, |varying, &item| varying | (key(item) ^ first));
    if varying == 0 {
        return;
    }
    let (low, high) = (varying.trailing_zeros(), varying.ilog2() + 1);
    let passes =
        (items.len().ilog2() + 4).min(high - low).div_ceil(DIGIT_BITS).min(MAX_PASSES as u32);
    let shift = high.saturating_sub(passes * DIGIT_BITS).max(low);
    sort_by_digits(items, spare, passes as usize, |item| key(item) >> shift);
    if shift > low {
        let runs = items.chunk_by_mut(|&a, &b| key(a) >> shift == key(b) >> shift);
        runs.filter(|run| run.len() > 1).for_each(|run| sort_with(run, spare, key));
    }
}

fn sort_by_digits<T: Copy>(
    items: &mut [T],
    spare: &mut Vec<T>,
    passes: usize,
    key: impl Fn(T) -> u64,
) {
    let digit = |item, pass: usize| (key(item) >> (pass as u32 * DIGIT_BITS)) as usize % DIGITS;
    let mut counts = [[0u32; DIGITS]; MAX_PASSES];
    for &item in &*items {
        counts
            .iter_mut()
            .enumerate()
            .filter(|&(pass, _)| pass < passes)
            .for_each(|(pass, counts)| counts[digit(item, pass)] += 1);
    }
    spare.clear();
    spare.extend_from_slice(items);
    // Both hold the input, so the passes can start from whichever makes them end in `items`.
    let (mut from, mut to) =
        if passes % 2 == 1 { (&mut spare[..], items) } else { (items, &mut spare[..]) };
    for (pass, next) in counts[..passes].iter_mut().enumerate() {
        counts_to_starts(next);
        for &item in &*from {
            let next = &mut next[digit(item, pass)];
            to[*next as usize] = item;
            *next += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
}
