//! Inputs whose right results are known, to check a plan's kernels with. They assume nothing about
//! the algorithm, but are what takes any sort off its common path.

use std::{collections::HashSet, iter::successors};

use super::{
    plan::{Context, Plan},
    tuning::Tuning,
};
use crate::{
    SortError, SortKey, SortSpec,
    key::KeyType,
    spec::{Elements, Values},
};

/// The most elements in an input: several of the largest tiles, and no whole number of any.
const MOST_ELEMENTS: u32 = 30_011;
const MOST_BYTES: u32 = 1 << 20;

/// Segments that are empty, short and long, with elements before and after them.
pub(super) const OFFSETS: [u32; 10] = [3, 3, 4, 40, 41, 700, 1_500, 6_000, 6_100, 29_000];

/// Each makes a word of a key out of random bits.
const PATTERNS: [(&str, fn(u32) -> u32); 3] = [
    ("random keys", |random| random),
    // Half are one key, which only indices can split. The rest tie with padding, or are zeros and NaNs.
    ("ties", |random| [7, 7, 7, 7, 0, 1 << 31, u32::MAX, random >> 27][random as usize % 8]),
    // Ever denser towards one key, with a few far outliers.
    ("crowded keys", |random| match random % 500 {
        0 => random,
        _ => 0x4000_0000 + (random >> 8 >> (random % 19)),
    }),
];

/// The words of the keys or elements, and of the values.
pub(super) type Words = [Vec<u32>; 2];

pub(super) struct Known {
    pub name: &'static str,
    /// Whether it is for the [`blind`](Plan::blind) plan.
    pub is_blind: bool,
    pub cpu_count: u32,
    pub gpu_count: u32,
    /// Has an element past the count, if the capacity allows.
    pub input: Words,
    pub expected: Words,
}

impl Plan {
    /// A plan of the same path, with plain keys in place of any WGSL of the user's.
    pub(super) fn checkable(
        &self,
        capacity: u32,
        limits: &wgpu::Limits,
    ) -> Result<Self, SortError> {
        let (spec, size) = (&self.spec, self.element_size);
        let spec = match spec.elements {
            Elements::KeyFunction(_) => SortSpec {
                elements: Elements::Records { size: size.max(spec.key_bits / 8), key_offset: 0 },
                ..spec.clone()
            },
            Elements::Comparator(_) => {
                let wgsl = format!(
                    "struct Element {{ @size({size}) key: u32 }}
                    fn less(a: Element, b: Element) -> bool {{ return a.key < b.key; }}"
                );
                SortSpec {
                    values: spec.values,
                    ..SortSpec::by_comparator(0, &wgsl).order(spec.order)
                }
            }
            _ => spec.clone(),
        };
        let segments = spec.segments.map(|_| OFFSETS.len() as u32 - 1);
        let context = Context { tuning: &self.tuning, limits, has_gpu_count: self.has_gpu_count };
        Self::sort(&SortSpec { capacity, segments, ..spec }, context)
    }

    /// This checkable plan with the same kernels, at a capacity as near as can be to the longest input.
    /// The verdict then holds for all plans with those kernels, and a huge sort's check stays small.
    pub(super) fn resized_for_check(self, limits: &wgpu::Limits) -> Self {
        let (own, kernels) = (self.spec.capacity, self.variants().collect::<HashSet<_>>());
        let nearer_own = |&capacity: &u32| match capacity > own {
            true => Some(capacity / 2).filter(|&next| next > own),
            false => capacity.checked_mul(2).filter(|&next| next < own),
        };
        let most = own.max(MOST_BYTES / self.bytes_each());
        let resized = successors(Some(MOST_ELEMENTS.next_power_of_two()), nearer_own)
            .filter(|&capacity| capacity <= most)
            .filter_map(|capacity| self.checkable(capacity, limits).ok())
            .find(|plan| kernels == plan.variants().collect());
        resized.unwrap_or(self)
    }

    /// The same kernels, but the sample sort gets an overfull cell, and merges it in several passes.
    pub(super) fn blind(&self, limits: &wgpu::Limits) -> Result<Self, SortError> {
        let tuning = &Tuning { blind: true, slow_merge: true, ..self.tuning.clone() };
        Self::sort(&self.spec, Context { tuning, limits, has_gpu_count: self.has_gpu_count })
    }

    fn bytes_each(&self) -> u32 {
        self.element_size.saturating_add(self.spec.values.size())
    }

    /// Each pattern, at each count for which this checkable plan may take another way.
    pub(super) fn known_inputs(&self) -> Vec<Known> {
        let most = (MOST_BYTES / self.bytes_each()).clamp(2, MOST_ELEMENTS).min(self.spec.capacity);
        let few = if self.has_gpu_count { most.min(201) } else { most };
        let mut counts = vec![[self.small_count.min(most); 2], [most; 2], [most, few]];
        counts.dedup();
        let counts = counts.into_iter().filter(|&[count, _]| count > 0);
        let [.., (_, crowded)] = PATTERNS;
        let overfull = self.known(("an overfull cell", crowded), [most; 2]);
        (counts.flat_map(|counts| PATTERNS.map(|pattern| self.known(pattern, counts))))
            .chain([Known { is_blind: true, ..overfull }])
            .collect()
    }

    fn known(
        &self,
        (name, pattern): (&'static str, fn(u32) -> u32),
        [cpu_count, gpu_count]: [u32; 2],
    ) -> Known {
        let spec = &self.spec;
        let length = spec.capacity.min(gpu_count + 1);
        let widths = [self.element_size / 4, spec.values.size() / 4];
        // Now and then two neighbours tie, which only the last bit of their indices tells apart.
        let seed = |word| word - if word / widths[0] % 64 == 1 { widths[0] } else { 0 };
        let keys = Vec::from_iter((0..length * widths[0]).map(|word| pattern(random(seed(word)))));
        let input = [keys, (0..length * widths[1]).map(|word| !word).collect()];

        let key_word = match spec.elements {
            Elements::Records { key_offset, .. } => key_offset as usize / 4,
            _ => 0,
        };
        let (mask, code_of) = (spec.key_mask().expect("a checked spec"), encoder(spec));
        let codes: Vec<_> = (input[0].chunks(widths[0] as usize))
            .map(|element| code_of(spec, &element[key_word..]) & mask)
            .collect();
        let mut order: Vec<_> = (0..length).collect();
        let offsets = if spec.segments.is_some() { &OFFSETS[..] } else { &[0, u32::MAX] };
        for ends in offsets.windows(2) {
            let [start, end] = [ends[0], ends[1]].map(|offset| offset.min(gpu_count) as usize);
            order[start..end].sort_by_key(|&index| codes[index as usize]);
        }

        let mut expected = [0, 1].map(|buffer| {
            let (words, width) = (&input[buffer], widths[buffer] as usize);
            Vec::from_iter(
                order.iter().flat_map(|&index| &words[index as usize * width..][..width]).copied(),
            )
        });
        if spec.values == Values::Indices {
            expected[1][..gpu_count as usize].copy_from_slice(&order[..gpu_count as usize]);
        }
        Known { name, is_blind: false, cpu_count, gpu_count, input, expected }
    }
}

/// Gives the code of the key that some words start with.
fn encoder(spec: &SortSpec) -> fn(&SortSpec, &[u32]) -> u64 {
    fn code<K: SortKey>(spec: &SortSpec, words: &[u32]) -> u64 {
        let bytes = &bytemuck::cast_slice(words)[..size_of::<K>()];
        bytemuck::pod_read_unaligned::<K>(bytes).encode(spec.order).into()
    }
    match (spec.key, spec.key_bits) {
        (KeyType::Unsigned, 32) => code::<u32>,
        (KeyType::Signed, 32) => code::<i32>,
        (KeyType::Float, 32) => code::<f32>,
        (KeyType::Unsigned, _) => code::<u64>,
        (KeyType::Signed, _) => code::<i64>,
        (KeyType::Float, _) => code::<f64>,
    }
}

fn random(seed: u32) -> u32 {
    (0..3).fold(seed + 1, |bits, _| (bits ^ (bits >> 15)).wrapping_mul(0x2c1b_3c6d).rotate_left(13))
}
