//! Sorts of 64-bit keys, records, computed keys and wide values: indices are sorted by up to 32 bits
//! at a time, and the data moves once at the end. One more round, by segment, makes a segmented sort
//! out of any other.

use super::steps::{Buffers, ELEMENTWISE, Params, Planner, Step};
use crate::{
    SortSpec,
    gpu::{
        buffers::Slot,
        variant::{Checks, UserModule, Variant},
    },
    spec::{Elements, Values},
};

impl Planner<'_> {
    pub(super) fn indirect_sort(&mut self, user: Option<&UserModule>, element_size: u32) {
        let spec = self.spec;
        let sort_keys = self.reserve(spec.capacity, 1);
        let order = if spec.values == Values::Indices {
            Slot::Values
        } else {
            self.reserve(spec.capacity, 1)
        };
        let mut buffers = vec![
            ("keys", Slot::Keys),
            ("elements", Slot::Keys),
            ("values", Slot::Values),
            ("sort_keys", sort_keys),
            ("order", order),
            ("saved_keys", self.reserve(spec.capacity, element_size / 4)),
        ];
        if spec.values.are_given() {
            buffers.push(("saved_values", self.reserve(spec.capacity, spec.values.size() / 4)));
        }
        let key_offset = match spec.elements {
            Elements::Records { key_offset, .. } => key_offset,
            _ => 0,
        };

        let first_scratch = self.scratch.len();
        let segments = spec.segments.filter(|_| !self.needs_segment_round());
        for round in 0..spec.bits.len().div_ceil(32).max(1) {
            let (shift, is_first) = (spec.bits.start + 32 * round, round == 0);
            let variant = (self.moving_variant("kernels/indirect/extract.wgsl", element_size))
                .number("KEY_WORD", key_offset / 4)
                .flag("WIDE_KEYS", spec.key_bits == 64)
                .flag("FIRST_ROUND", is_first)
                .flag("KEY_FUNCTION", user.is_some())
                .user(user);
            let (params, workgroups) = (
                Params { digit_shift: shift, ..self.params },
                self.workgroups(ELEMENTWISE.tile(), 0),
            );
            self.steps.push(Step { variant, params, buffers: buffers.clone(), workgroups });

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
        self.permute(Some(element_size), buffers);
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

    /// Moves any given values, and the keys if their size is given, from `saved_…` into `order`.
    pub(super) fn permute(&mut self, element_size: Option<u32>, buffers: Buffers) {
        // Only a merge leaves the keys out, and a bad comparator may leave any numbers in `order`.
        let checks = if element_size.is_some() { Checks::Proven } else { Checks::Bounds };
        let variant =
            self.moving_variant("kernels/indirect/permute.wgsl", element_size.unwrap_or(4));
        self.push(
            variant.flag("MOVE_KEYS", element_size.is_some()).checks(checks),
            buffers,
            self.workgroups(ELEMENTWISE.threads, 0),
        );
    }

    fn moving_variant(&self, path: &'static str, element_size: u32) -> Variant {
        self.variant(path, ELEMENTWISE, 1)
            .number("ELEMENT_WORDS", element_size / 4)
            .number("VALUE_WORDS", self.spec.values.size() / 4)
            .flag("READ_VALUES", self.spec.values.are_given())
    }
}
