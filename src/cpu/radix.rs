//! A stable radix sort on one thread. It looks only at the bits in which codes differ, and of wide
//! codes at the leading ones first, which tell most apart.

use bytemuck::Pod;

/// Up to this many items, comparing costs less than clearing and scanning counters.
const FEW: usize = 64;

/// Sorts by the bits of `code` that are in `mask`. Returns whichever of the two slices, which are of
/// one length, ends up with the items.
pub(super) fn sort<'a, T: Pod>(
    items: &'a mut [T],
    spare: &'a mut [T],
    mask: u64,
    code: impl Fn(T) -> u64 + Copy,
) -> &'a [T] {
    match items.len() {
        ..=FEW => {
            items.sort_by_key(|&item| code(item) & mask);
            items
        }
        length if length < 2_048 => sort_by_digits::<T, 256, 4>(items, spare, mask, code),
        _ => sort_by_digits::<T, 2_048, 3>(items, spare, mask, code),
    }
}

fn sort_by_digits<'a, T: Pod, const DIGITS: usize, const MAX_PASSES: usize>(
    mut items: &'a mut [T],
    mut spare: &'a mut [T],
    mask: u64,
    code: impl Fn(T) -> u64 + Copy,
) -> &'a [T] {
    let first = code(items[0]);
    let varying = items.iter().fold(0, |varying, &item| varying | (code(item) ^ first)) & mask;
    let Some(top) = varying.checked_ilog2() else { return items };
    let width = top + 1 - varying.trailing_zeros();
    let passes = width.div_ceil(DIGITS.ilog2()).min(MAX_PASSES as u32);
    let ignored_bits = width.saturating_sub(passes * DIGITS.ilog2());
    let shift = varying.trailing_zeros() + ignored_bits;
    let prefix = move |item| (code(item) & mask) >> shift;

    let mut counters = [[0; DIGITS]; MAX_PASSES];
    let counters = &mut counters[..passes as usize];
    // Loops of a known length are unrolled.
    match counters.len() {
        1 => count(items, &mut counters[..1], prefix),
        2 => count(items, &mut counters[..2], prefix),
        3 => count(items, &mut counters[..3], prefix),
        _ => count(items, &mut counters[..MAX_PASSES], prefix),
    }
    for (pass, counters) in (0..).zip(counters) {
        let shift = shift + pass * DIGITS.ilog2();
        let digit_mask = (mask >> shift) as usize % DIGITS;
        scatter(items, spare, counters, |item| (code(item) >> shift) as usize & digit_mask);
        std::mem::swap(&mut items, &mut spare);
    }

    if ignored_bits > 0 {
        let ties = items.chunk_by_mut(|&a, &b| prefix(a) == prefix(b));
        for tie in ties.filter(|tie| tie.len() > 1) {
            let spare = &mut spare[..tie.len()];
            if sort(tie, spare, mask, code).as_ptr() != tie.as_ptr() {
                tie.copy_from_slice(spare);
            }
        }
    }
    items
}

/// Counts the digits of each item's `number`, from the least significant on.
#[inline(always)]
pub(super) fn count<T: Copy, const DIGITS: usize>(
    items: &[T],
    counters: &mut [[u32; DIGITS]],
    number: impl Fn(T) -> u64,
) {
    for &item in items {
        let mut number = number(item);
        for counters in &mut *counters {
            counters[number as usize % DIGITS] += 1;
            number /= DIGITS as u64;
        }
    }
}

/// Groups the items by digit. `counters` come as the groups' sizes, and end up as their ends.
#[inline(always)]
pub(super) fn scatter<T: Pod, const DIGITS: usize>(
    from: &[T],
    to: &mut [T],
    counters: &mut [u32; DIGITS],
    digit: impl Fn(T) -> usize,
) {
    let mut start = 0;
    counters.iter_mut().for_each(|count| start += std::mem::replace(count, start));
    // Intel's cores wait for each store that misses the cache, but overlap such loads. So each place
    // is read first.
    let mut read = 0;
    let mut put = |&item: &T| {
        let next = &mut counters[digit(item)];
        let place = &mut to[std::mem::replace(next, *next + 1) as usize];
        read ^= bytemuck::bytes_of(place)[0];
        *place = item;
    };
    // The compiler does not unroll this by itself.
    let (fours, rest) = from.as_chunks::<4>();
    fours.iter().for_each(|four| four.iter().for_each(&mut put));
    rest.iter().for_each(put);
    std::hint::black_box(read);
}
