//! Wide keys, wide values, records, segments and users' WGSL, in every combination, against the standard library.

use std::{cmp::Ordering, ops::Range};

use bevy_gpu_sort::{Order, SortKey, SortSpec, cpu, gpu::SortBuffers};
use fastrand::Rng;

use crate::engines::{self, DEFAULTS, Engine, FORCED};

/// A key type, with its order as the contract states it.
trait Key: SortKey + bytemuck::Pod {
    fn compare(self, other: Self, order: Order) -> Ordering;
}

fn directed(ordering: Ordering, order: Order) -> Ordering {
    if order == Order::Ascending { ordering } else { ordering.reverse() }
}

impl<K: SortKey + bytemuck::Pod + PartialOrd> Key for K {
    fn compare(self, other: Self, order: Order) -> Ordering {
        let is_nan = |key: Self| key.partial_cmp(&key).is_none();
        let numbers = self.partial_cmp(&other).map(|ordering| directed(ordering, order));
        numbers.unwrap_or(is_nan(self).cmp(&is_nan(other)))
    }
}

/// Who finds and compares the keys. WGSL is only for unsigned ones.
#[derive(Clone, Copy, Debug)]
enum Reader {
    Sorter,
    KeyFunction,
    Comparator,
}

#[derive(Clone, Debug)]
struct Layout {
    reader: Reader,
    length: usize,
    order: Order,
    /// Only for unsigned keys.
    bits: Option<Range<u32>>,
    /// Words before and after the key.
    padding: [usize; 2],
    /// `None` for indices.
    value_words: Option<usize>,
    offsets: Option<Vec<u32>>,
    gpu_count: Option<usize>,
}

impl Layout {
    fn random(rng: &mut Rng, longest: usize) -> Self {
        let length = 1 + (rng.usize(..longest) >> rng.usize(..3).pow(3));
        let offsets = rng.bool().then(|| {
            let mut offsets = vec![rng.u32(..3)];
            while offsets[offsets.len() - 1] < length as u32 {
                let longest = [1, 4, 40, 700, length as u32][rng.usize(..5)];
                offsets.push(offsets[offsets.len() - 1] + rng.u32(..=longest));
            }
            offsets.push(offsets[offsets.len() - 1]);
            offsets
        });
        Self {
            reader: Reader::Sorter,
            length,
            order: [Order::Ascending, Order::Descending][rng.usize(..2)],
            bits: None,
            padding: [[0, 0], [0, 0], [0, 1], [2, 1]][rng.usize(..4)],
            value_words: [None, Some(0), Some(1), Some(5)][rng.usize(..4)],
            offsets,
            gpu_count: (rng.u8(..4) == 0).then(|| rng.usize(..=length)),
        }
    }

    fn elements<K: Key>(&self) -> SortSpec {
        let ([before, after], key_words) = (self.padding, size_of::<K>() / 4);
        let words = before + key_words + after;
        let element = format!("struct Element {{ words: array<u32, {words}> }}");
        let [low, high] = [before, before + key_words - 1].map(|word| format!("words[{word}]"));
        let keys = SortSpec::keys::<K>(self.length as u32);
        match (self.reader, key_words) {
            (Reader::Sorter, _) if words == key_words => keys,
            (Reader::Sorter, _) => keys.in_records(4 * words as u32, 4 * before as u32),
            (Reader::KeyFunction, 1) => keys.key_function(&format!(
                "{element} fn key(e: Element) -> u32 {{ return e.{low}; }}"
            )),
            (Reader::KeyFunction, _) => keys.key_function(&format!(
                "{element} fn key(e: Element) -> vec2<u32> {{ return vec2(e.{low}, e.{high}); }}"
            )),
            (Reader::Comparator, _) => SortSpec::by_comparator(
                self.length as u32,
                &format!(
                    "{element} fn less(a: Element, b: Element) -> bool {{
                    return a.{high} < b.{high} || (a.{high} == b.{high} && a.{low} < b.{low});
                }}"
                ),
            ),
        }
    }

    fn spec<K: Key>(&self) -> SortSpec {
        let mut spec = self.elements::<K>().order(self.order);
        spec = match self.value_words {
            None => spec.with_indices(),
            Some(0) => spec,
            Some(words) => spec.with_values(4 * words as u32),
        };
        if let Some(bits) = &self.bits {
            spec = spec.bits(bits.clone());
        }
        self.offsets.iter().fold(spec, |spec, offsets| spec.segments(offsets.len() as u32 - 1))
    }

    /// Where each element comes from, in a sort of the first `count`.
    fn permutation<K: Key>(&self, keys: &[K], count: usize) -> Vec<u32> {
        let digits = |key: K, bits: &Range<u32>| {
            let mut bytes = [0; 8];
            bytes[..size_of::<K>()].copy_from_slice(bytemuck::bytes_of(&key));
            (u128::from(u64::from_le_bytes(bytes)) % (1 << bits.end)) >> bits.start
        };
        let mut from: Vec<_> = (0..self.length as u32).collect();
        for range in self.offsets.as_deref().unwrap_or(&[0, u32::MAX]).windows(2) {
            let [start, end] = [range[0], range[1]].map(|offset| count.min(offset as usize));
            from[start..end].sort_by(|&a, &b| {
                let [a, b] = [a, b].map(|index| keys[index as usize]);
                match &self.bits {
                    Some(bits) => directed(digits(a, bits).cmp(&digits(b, bits)), self.order),
                    None => a.compare(b, self.order),
                }
            });
        }
        from
    }

    fn check<'a, K: Key>(&self, rng: &mut Rng, engines: impl IntoIterator<Item = &'a Engine>) {
        // Words that make zeros, infinities and NaNs of both widths, and many ties.
        const AWKWARD: [u32; 7] = [0, 1, 1 << 31, 0x7f80_0000, 0x7ff0_0000, 0xfff0_0000, u32::MAX];
        let (key_words, rarity) = (size_of::<K>() / 4, rng.u8(1..4));
        let mut word = || if rng.u8(..rarity) == 0 { AWKWARD[rng.usize(..7)] } else { rng.u32(..) };
        let width = self.padding[0] + key_words + self.padding[1];
        let value_width = self.value_words.unwrap_or(1);
        let records: Vec<_> = (0..self.length * width).map(|_| word()).collect();
        let mut values: Vec<_> = (0..self.length * value_width).map(|_| word()).collect();
        let keys: Vec<K> = (records.chunks(width))
            .map(|record| bytemuck::cast_slice(&record[self.padding[0]..][..key_words]))
            .map(bytemuck::pod_read_unaligned)
            .collect();
        let count = self.gpu_count.unwrap_or(self.length);
        let given = values.clone();
        if self.value_words.is_none() {
            (0..).zip(&mut values[..count]).for_each(|(index, value)| *value = index);
        }
        let from = self.permutation(&keys, count);
        let moved = |words: &[u32], width: usize| -> Vec<u32> {
            from.iter()
                .flat_map(|&index| &words[index as usize * width..][..width])
                .copied()
                .collect()
        };

        for Engine { name, gpu, sorter } in engines {
            let inputs =
                [&records, &given, self.offsets.as_ref().unwrap_or(&vec![]), &vec![count as u32]]
                    .map(|words| gpu.upload(words));
            let mut buffers = SortBuffers::new(&inputs[0]);
            if value_width > 0 {
                buffers = buffers.values(&inputs[1]);
            }
            if self.offsets.is_some() {
                buffers = buffers.offsets(&inputs[2]);
            }
            if self.gpu_count.is_some() {
                buffers = buffers.count(&inputs[3], 0);
            }
            let sort = sorter.prepare(&self.spec::<K>(), buffers).unwrap();
            gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
            let context = || format!("{name}: {:?} of {:?}", self.spec::<K>(), self.gpu_count);
            assert!(
                gpu.download::<u32>(&inputs[0]) == moved(&records, width),
                "keys, {}",
                context()
            );
            assert!(
                gpu.download::<u32>(&inputs[1]) == moved(&values, value_width),
                "values, {}",
                context()
            );
        }

        let spec =
            Self { reader: Reader::Sorter, padding: [0; 2], value_words: None, ..self.clone() }
                .spec::<K>();
        let (mut keys, mut indices) = (keys[..count].to_vec(), vec![0u32; count]);
        match &self.offsets {
            Some(offsets) => cpu::sort_segments(&spec, &mut keys, &mut indices, offsets),
            None => cpu::sort_by_key(&spec, &mut keys, &mut indices),
        }
        .unwrap();
        assert!(indices == from[..count], "cpu: {spec:?}");
    }
}

fn check_random(seeds: Range<u64>, longest: usize, engine: impl Fn(usize) -> &'static Engine) {
    for seed in seeds {
        let rng = &mut Rng::with_seed(seed);
        let (mut layout, engine) = (Layout::random(rng, longest), [engine(rng.usize(..))]);
        let comparing = Layout { reader: Reader::Comparator, offsets: None, ..layout.clone() };
        let computing = Layout { reader: Reader::KeyFunction, ..layout.clone() };
        match seed % 12 {
            0 => layout.check::<u32>(rng, engine),
            1 => layout.check::<f32>(rng, engine),
            2 => layout.check::<u64>(rng, engine),
            3 => layout.check::<i64>(rng, engine),
            4 => layout.check::<f64>(rng, engine),
            5 => layout.check::<i32>(rng, engine),
            6 => comparing.check::<u32>(rng, engine),
            7 => comparing.check::<u64>(rng, engine),
            8 => computing.check::<u32>(rng, engine),
            9 => computing.check::<u64>(rng, engine),
            _ => {
                let start = rng.u32(..64);
                layout.bits = Some(start..rng.u32(start + 1..=64));
                layout.check::<u64>(rng, engine);
            }
        }
    }
}

#[test]
fn random_layouts_sort_as_the_standard_library_does() {
    check_random(0..48, 30_000, |pick| &DEFAULTS[pick % 2]);
}

#[test]
fn large_random_layouts_sort_on_every_path() {
    check_random(100..128, 60_000, |pick| engines::all().nth(pick % 6).unwrap());
}

#[test]
fn an_empty_bit_range_ties_everything() {
    let rng = &mut Rng::with_seed(2);
    for (length, value_words) in [(100, None), (9_000, None), (9_000, Some(1))] {
        let layout = Layout { length, value_words, padding: [0; 2], ..Layout::random(rng, 9_000) };
        let at = |bit| Layout { bits: Some(bit..bit), ..layout.clone() };
        [0, 32].into_iter().for_each(|bit| at(bit).check::<u32>(rng, &*DEFAULTS));
        [0, 64].into_iter().for_each(|bit| at(bit).check::<u64>(rng, &*DEFAULTS));
    }
}

#[test]
fn radix_passes_sort_segments() {
    let rng = &mut Rng::with_seed(3);
    let layouts = std::iter::repeat_with(|| Layout::random(rng, 20_000));
    let layouts: Vec<_> = layouts.filter(|layout| layout.offsets.is_some()).take(4).collect();
    for layout in layouts {
        layout.check::<f32>(rng, &FORCED[..1]);
        layout.check::<i64>(rng, &FORCED[1..2]);
    }
}

#[test]
fn large_segmented_sorts_reach_the_binding_limit() {
    const LENGTH: u32 = 1 << 25;
    let Engine { gpu, sorter, .. } = &DEFAULTS[1];
    let offsets = [7, 1_000, 1_000, LENGTH / 2 + 99, LENGTH - 3];
    let mut expected: Vec<_> = (0..LENGTH).map(|index| index.wrapping_mul(0x9e37_79b1)).collect();
    let [keys, offset_buffer] = [&expected, &offsets[..]].map(|words| gpu.upload(words));
    // Few bits spare a software driver the passes that other tests cover.
    let spec = SortSpec::keys::<u32>(LENGTH).bits(24..32).segments(4);
    let sort = sorter.prepare(&spec, SortBuffers::new(&keys).offsets(&offset_buffer)).unwrap();
    gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
    cpu::sort_segments(&spec, &mut expected, &mut [(); LENGTH as usize], &offsets).unwrap();
    assert!(gpu.download::<u32>(&keys) == expected);
}

#[test]
fn the_cpu_sorts_inputs_that_it_splits_first() {
    let rng = &mut Rng::with_seed(1);
    for (bits, length) in [(0..64, 400_001), (3..5, 400_001), (30..50, 131_073), (0..64, 87_381)] {
        let layout = Layout {
            length,
            bits: Some(bits),
            offsets: None,
            gpu_count: None,
            ..Layout::random(rng, 1)
        };
        layout.check::<u64>(rng, []);
        Layout { bits: None, ..layout }.check::<f32>(rng, []);
    }
}

#[test]
fn the_cpu_shares_out_segments_among_threads() {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let mut offsets: Vec<_> = (0..1 << seed).chain([0]).map(|_| rng.u32(..330_000)).collect();
        offsets.sort();
        let layout = Layout { length: 300_000, offsets: Some(offsets), ..Layout::random(rng, 1) };
        Layout { gpu_count: None, ..layout }.check::<f32>(rng, []);
    }
}

#[test]
fn the_cpu_sorts_keys_that_crowd_one_run_after_another() {
    let mut rng = Rng::with_seed(1);
    let outliers = (15..64).step_by(8).map(|bit| 1u64 << bit);
    let mut keys: Vec<_> = outliers.chain((0..300_000).map(|_| rng.u64(..256))).collect();
    let mut expected: Vec<_> = keys.iter().copied().zip(0u32..).collect();
    expected.sort();
    let mut indices = vec![0u32; keys.len()];
    cpu::sort_by_key(&SortSpec::indices::<u64>(u32::MAX), &mut keys, &mut indices).unwrap();
    assert!(keys.into_iter().zip(indices).eq(expected));
}

#[test]
#[ignore = "for a real GPU"]
fn ten_thousand_random_layouts() {
    std::thread::scope(|scope| {
        for first in (1_000..11_000).step_by(625) {
            scope.spawn(move || {
                check_random(first..first + 605, 20_000, |pick| &DEFAULTS[pick % 2]);
                check_random(first + 605..first + 625, 1_500_000, |pick| &DEFAULTS[pick % 2]);
            });
        }
    });
}

#[test]
fn offsets_that_go_backwards_or_past_the_end_lose_nothing() {
    let mut rng = Rng::with_seed(1);
    let keys: Vec<_> = (0..20_000).map(|_| rng.u32(..)).collect();
    let offsets = [5, 9_000, 100, 15_000, 14_990, 14_995, 3, u32::MAX, 0, 19_999, 70_000];
    for Engine { name, gpu, sorter } in DEFAULTS.iter().chain(&FORCED[..1]) {
        let [sorted, indices, offsets] =
            [&keys, &keys, &offsets[..]].map(|words| gpu.upload(words));
        let buffers = SortBuffers::new(&sorted).values(&indices).offsets(&offsets);
        let sort = sorter.prepare(&SortSpec::indices::<u32>(19_000).segments(10), buffers).unwrap();
        gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
        let (sorted, mut indices) = (gpu.download::<u32>(&sorted), gpu.download::<u32>(&indices));
        assert!(
            sorted[19_000..] == keys[19_000..] && indices[19_000..] == keys[19_000..],
            "{name}"
        );
        indices.truncate(19_000);
        assert!(
            indices.iter().zip(&sorted).all(|(&index, &key)| keys[index as usize] == key),
            "{name}"
        );
        indices.sort();
        assert!(indices.into_iter().eq(0..19_000), "{name}");
    }
}
