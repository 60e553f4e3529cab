//! Least-significant-digit radix passes: count, scan and scatter for each 8 bits.

use super::steps::{Params, Planner, Step, Workgroups};
use crate::{
    SortSpec,
    gpu::{
        buffers::Slot,
        tuning::{Shape, Subgroups},
    },
    spec::Values,
};

const DIGIT_BITS: u32 = 8;
const DIGITS: u32 = 1 << DIGIT_BITS;
/// The counters and masks of `rank.wgsl`.
const RANKING_WORDS: u32 = 12 * DIGITS;

/// An empty bit range takes one too, which writes any indices.
pub(super) fn passes(spec: &SortSpec) -> u32 {
    spec.bits.len().div_ceil(DIGIT_BITS).max(1)
}

impl Planner<'_> {
    pub(super) fn radix_sort(&mut self) {
        let (spec, tuning) = (self.spec, self.tuning);
        let shape = Shape { threads: DIGITS, items: tuning.radix_items };
        let max_blocks = spec.capacity.div_ceil(shape.tile()).min(tuning.radix_blocks);
        let blocks = Workgroups::one_for_every(shape.tile(), max_blocks);
        let histogram = ("histogram", self.reserve(DIGITS, max_blocks + 1));
        let callers = [Slot::Keys, Slot::Values];
        let scratch = [
            self.reserve(spec.capacity, 1),
            match spec.values {
                Values::None => Slot::Values,
                _ => self.reserve(spec.capacity, 1),
            },
        ];
        let buffers = |[keys, values]: [Slot; 2], [keys_out, values_out]: [Slot; 2]| {
            vec![
                histogram,
                ("keys", keys),
                ("values", values),
                ("keys_out", keys_out),
                ("values_out", values_out),
            ]
        };

        for pass in 0..passes(spec) {
            // The last pass must end in the caller's buffers.
            let (from, to) = match (passes(spec) - pass) % 2 {
                0 => (callers, scratch),
                _ => (scratch, callers),
            };
            let copies_input = pass == 0 && passes(spec) % 2 == 1;
            let reads_values = match spec.values {
                Values::None => false,
                Values::Given(_) => true,
                Values::Indices => pass > 0,
            };
            let params = Params {
                digit_shift: spec.bits.start + pass * DIGIT_BITS,
                max_blocks,
                ..self.params
            };
            let count = Step {
                variant: (self.variant("kernels/radix/count.wgsl", shape, DIGITS))
                    .flag("COPY_INPUT", copies_input)
                    .flag("READ_VALUES", copies_input && reads_values),
                params,
                buffers: if copies_input { buffers(to, from) } else { buffers(from, to) },
                workgroups: blocks,
            };
            let scan = Step {
                variant: self.variant("kernels/radix/scan.wgsl", shape, 1),
                params,
                buffers: vec![histogram],
                workgroups: Workgroups::fixed(DIGITS),
            };
            let scatter = Step {
                variant: (self.variant(
                    "kernels/radix/scatter.wgsl",
                    shape,
                    shape.tile().max(RANKING_WORDS),
                ))
                .flag("TEAM_FITS_SUBGROUP", tuning.subgroups == Subgroups::AtLeast32)
                .flag("READ_VALUES", reads_values)
                .flag("WRITE_VALUES", spec.values != Values::None),
                params,
                buffers: buffers(from, to),
                workgroups: blocks,
            };
            self.steps.extend([count, scan, scatter]);
        }
    }
}
