//! Sorts of 64-bit keys, records, computed keys and wide values: indices are sorted, and the data
//! moves once at the end. Where two words cannot be sorted at once, each takes a round. One more round,
//! by segment, makes a segmented sort out of any other.

use super::steps::{ELEMENTWISE, Params, Planner, Step};
use crate::{
    SortSpec,
    gpu::{
        buffers::Slot,
        tuning::Shape,
        variant::{Checks, UserModule},
    },
    spec::{Elements, Values},
};

/// Its items are the words that a thread has on their way from memory.
const MOVING: Shape = Shape { threads: 256, items: 4 };

impl Planner<'_> {
    pub(super) fn indirect_sort(&mut self, user: Option<&UserModule>, element_size: u32) {
        let spec = self.spec;
        let sort_keys = self.reserve(spec.capacity, 1);
        let order = if spec.values == Values::Indices {
            Slot::Values
        } else {
            self.reserve(spec.capacity, 1)
        };
        let saved_keys = self.reserve(spec.capacity, element_size / 4);
        let saved_values =
            spec.values.are_given().then(|| self.reserve(spec.capacity, spec.values.size() / 4));
        let mut buffers = vec![
            ("keys", Slot::Keys),
            ("elements", Slot::Keys),
            ("values", Slot::Values),
            ("sort_keys", sort_keys),
            ("order", order),
            ("saved_keys", saved_keys),
        ];
        buffers.extend(saved_values.map(|slot| ("saved_values", slot)));
        let key_offset = match spec.elements {
            Elements::Records { key_offset, .. } => key_offset,
            _ => 0,
        };

        let each = (MOVING.tile() * 4 / element_size.max(spec.values.size())).max(MOVING.threads);
        let workgroups = self.workgroups(each, 0);
        let variant = (self.variant("kernels/indirect/extract.wgsl", MOVING, 1))
            .number("ELEMENT_WORDS", element_size / 4)
            .number("VALUE_WORDS", spec.values.size() / 4)
            .number("KEY_WORD", key_offset / 4)
            .number("ELEMENTS", each)
            .flag("READ_VALUES", spec.values.are_given())
            .flag("WIDE_KEYS", spec.key_bits == 64)
            .flag("KEY_FUNCTION", user.is_some())
            .flag("SEGMENTED", spec.segments.is_some())
            .user(user);
        let extract = |is_first, params| Step {
            variant: variant.clone().flag("FIRST_ROUND", is_first),
            params,
            buffers: buffers.clone(),
            workgroups,
        };

        if spec.bits.len() > 32 && self.can_sort_two_words() {
            // The range's bits fill the two words from the top.
            let (digit_shift, key_mask) = (spec.bits.end - 32, u32::MAX << (64 - spec.bits.len()));
            let step = extract(true, Params { digit_shift, key_mask, ..self.params });
            self.steps.push(Step { variant: step.variant.flag("LOW_WORDS", true), ..step });
            self.sort_two_words([sort_keys, order]);
        } else {
            self.sort_in_rounds([sort_keys, order], extract);
        }
        self.permute([order, saved_keys, Slot::Keys], element_size, Checks::Proven);
        if let Some(saved) = saved_values {
            self.permute([order, saved, Slot::Values], spec.values.size(), Checks::Proven);
        }
    }

    /// `extract` makes the keys for a round, and is told whether that is the first.
    fn sort_in_rounds(
        &mut self,
        [sort_keys, order]: [Slot; 2],
        extract: impl Fn(bool, Params) -> Step,
    ) {
        let (spec, first_scratch) = (self.spec, self.scratch.len());
        let segments = spec.segments.filter(|_| !self.needs_segment_round());
        for round in 0..spec.bits.len().div_ceil(32).max(1) {
            let (shift, is_first) = (spec.bits.start + 32 * round, round == 0);
            self.steps.push(extract(is_first, Params { digit_shift: shift, ..self.params }));
            let values = if is_first { Values::Indices } else { Values::Given(4) };
            let round = match spec.key_bits {
                64 => SortSpec::keys::<u32>(spec.capacity).bits(0..(spec.bits.end - shift).min(32)),
                _ => spec.clone(),
            };
            let round = SortSpec { values, segments, ..round };
            self.sort_within(&round, [sort_keys, order], first_scratch);
        }
        if self.needs_segment_round() {
            self.segment_round([sort_keys, order], first_scratch);
        }
    }

    fn segment_round(&mut self, [sort_keys, order]: [Slot; 2], first_scratch: usize) {
        let variant = self.variant("kernels/indirect/segments.wgsl", ELEMENTWISE, 1);
        let buffers =
            vec![("offsets", Slot::Named("offsets")), ("sort_keys", sort_keys), ("order", order)];
        let workgroups = self.workgroups(ELEMENTWISE.tile(), 0);
        let bits = self.params.segments.saturating_add(1).ilog2() + 1;
        let round = SortSpec::pairs::<u32>(self.spec.capacity).bits(0..bits);

        self.push(variant.clone(), buffers.clone(), workgroups);
        self.sort_within(&round, [sort_keys, order], first_scratch);
        self.push(variant.flag("AFTER_SORT", true), buffers, workgroups);
    }

    /// Fills `sorted` with the items of `size` bytes in `saved`, in `order`. Keys and values take a
    /// dispatch each, since the cache then holds more of what is read at random.
    pub(super) fn permute(&mut self, [order, saved, sorted]: [Slot; 3], size: u32, checks: Checks) {
        let variant = (self.variant("kernels/indirect/permute.wgsl", MOVING, 1))
            .number("WORDS_EACH", size / 4)
            .checks(checks);
        let buffers = vec![("order", order), ("saved", saved), ("sorted", sorted)];
        self.push(variant, buffers, self.workgroups(MOVING.tile().div_ceil(size / 4), 0));
    }
}
