//! What a sort that writes indices in every frame knows of its last run.
//!
//! Keys are sorted in place, so sorting them again would give the indices 0, 1, 2. If they are as the last
//! run left them, the new indices are therefore looked up in that run's. The keys are only ever read here.

use bevy::{prelude::*, render::storage::ShaderBuffer};
use encase::ShaderType;
use wgpu::{Buffer, BufferBinding, BufferSize, BufferUsages};

use crate::{
    gpu::buffers::{Bindings, Slot, WORD, create_storage},
    plugin::{
        engine::{Engine, KernelName, Mirror, Recording},
        status::Status,
    },
};

const REMEMBER: KernelName = KernelName::new("kernels/buffers/history.wgsl");
const COMPARE: KernelName = REMEMBER.flag("COMPARE", true);
const TRACE_BACK: KernelName = REMEMBER.flag("TRACE_BACK", true);

/// The parts of the user's buffers that a sort is bound to.
pub(super) struct SortedParts {
    keys: Part,
    indices: Part,
    count: Option<(Part, u32)>,
}

#[derive(Clone, PartialEq)]
struct Part(Buffer, u64, BufferSize);

impl Part {
    fn new(binding: &BufferBinding) -> Option<Self> {
        Some(Self(binding.buffer.clone(), binding.offset, binding.size?))
    }

    fn binding(&self) -> BufferBinding<'_> {
        BufferBinding { buffer: &self.0, offset: self.1, size: Some(self.2) }
    }

    fn words(&self) -> u32 {
        (self.2.get() / WORD) as u32
    }
}

impl SortedParts {
    /// `None` if there is nothing to sort.
    pub fn new(engine: &mut Engine, bindings: &Bindings) -> Status<Option<Self>> {
        [COMPARE, TRACE_BACK, REMEMBER].into_iter().try_for_each(|it| engine.require(it))?;
        let part = |slot| Part::new(&bindings.slots.iter().find(|(it, _)| *it == slot)?.1);
        let count = bindings.count.as_ref().and_then(|it| Some((Part::new(&it.binding)?, it.word)));
        let both = part(Slot::Keys).zip(part(Slot::Values));
        Ok(both.map(|(keys, indices)| Self { keys, indices, count }))
    }
}

pub(super) struct History {
    pub asset: AssetId<ShaderBuffer>,
    /// Whether the CPU has written the keys since the last run.
    pub is_written: bool,
    keys: Part,
    runs: u32,
    run: Mirror,
    last_keys: Buffer,
    last_indices: Buffer,
    changed_in: Buffer,
}

/// `Run` in `history.wgsl`.
#[derive(ShaderType)]
struct Run {
    number: u32,
    is_written: u32,
    capacity: u32,
    has_count: u32,
    count_word: u32,
}

impl History {
    pub fn new(engine: &Engine, asset: AssetId<ShaderBuffer>, parts: &SortedParts) -> Self {
        let [last_keys, last_indices, changed_in] =
            [parts.keys.2.get(), parts.indices.2.get(), WORD].map(|size| {
                create_storage(&engine.device, "gpu_sort history", size, BufferUsages::empty())
            });
        let keys = parts.keys.clone();
        Self {
            asset,
            is_written: true,
            keys,
            runs: 0,
            run: default(),
            last_keys,
            last_indices,
            changed_in,
        }
    }

    pub fn is_of(&self, parts: &SortedParts) -> bool {
        self.keys == parts.keys && self.last_indices.size() == parts.indices.2.get()
    }

    /// In each frame in which the sort runs.
    pub fn prepare(&mut self, engine: &Engine, parts: &SortedParts) {
        self.runs = self.runs.wrapping_add(1);
        let run = Run {
            number: self.runs,
            is_written: std::mem::take(&mut self.is_written).into(),
            capacity: parts.indices.words(),
            has_count: parts.count.is_some().into(),
            count_word: parts.count.as_ref().map_or(0, |&(_, word)| word),
        };
        self.run.set(engine, &run);
    }

    pub fn record_around<'a>(
        &self,
        recording: &mut Recording<'a>,
        SortedParts { keys, indices, count }: &SortedParts,
        sort: impl FnOnce(&mut Recording<'a>),
    ) {
        let zeros = recording.engine.zeros.as_entire_buffer_binding();
        let buffers = [
            ("run", self.run.binding()),
            ("gpu_count", count.as_ref().map_or(zeros, |(count, _)| count.binding())),
            ("keys", keys.binding()),
            ("indices", indices.binding()),
            ("last_keys", self.last_keys.as_entire_buffer_binding()),
            ("last_indices", self.last_indices.as_entire_buffer_binding()),
            ("changed_in", self.changed_in.as_entire_buffer_binding()),
        ];
        recording.dispatch(COMPARE, &buffers, keys.words());
        sort(recording);
        recording.dispatch(TRACE_BACK, &buffers, indices.words());
        recording.dispatch(REMEMBER, &buffers, keys.words());
    }
}

#[test]
fn structs_match_their_twins() {
    crate::twins::assert_twins!(
        encase Run { number, is_written, capacity, has_count, count_word } == "Run"
            in "kernels/buffers/history.wgsl"
    );
}
