//! A kernel before it is compiled: its file, its shader defs and its checks.

use std::{collections::BTreeMap, sync::Arc};

use wgpu::naga::valid::Capabilities;

use super::{
    tuning::{Shape, Subgroups, Tuning},
    unroll::MAX_ITEMS,
};

pub(super) const CAPABILITIES: Capabilities =
    Capabilities::SUBGROUP.union(Capabilities::SHADER_FLOAT16_IN_FLOAT32);

/// A user's WGSL, ready for kernels to import. `user.rs` makes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct UserModule {
    pub source: Arc<str>,
    /// The bytes from one `Element` to the next.
    pub element_size: u32,
    pub checks: Checks,
}

/// Which of wgpu's run-time checks a kernel is compiled with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Checks {
    All,
    /// For kernels whose loops end whatever the buffers hold. Bounded loops are not unrolled.
    Bounds,
    /// None, which makes a sort up to twice as fast. Only for kernels whose loops end and whose
    /// indices stay in bounds whatever the caller's buffers hold. The sort kernels qualify: they
    /// clamp the count to the capacity that was checked, and use keys only to choose among bins.
    Proven,
}

/// An entry-point file and the shader defs to compile it with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub path: &'static str,
    defs: BTreeMap<&'static str, u32>,
    pub(super) checks: Checks,
    pub(super) user: Option<Arc<str>>,
}

impl Variant {
    pub fn new(path: &'static str, checks: Checks) -> Self {
        Self { path, defs: BTreeMap::new(), checks, user: None }
    }

    pub fn checks(self, checks: Checks) -> Self {
        Self { checks, ..self }
    }

    /// Lets the kernel import the user's WGSL.
    pub fn user(self, user: Option<&UserModule>) -> Self {
        match user {
            Some(user) => Self { user: Some(user.source.clone()), checks: user.checks, ..self },
            None => self,
        }
    }

    pub fn defs(&self) -> impl Iterator<Item = (&'static str, u32)> {
        self.defs.iter().map(|(&name, &value)| (name, value))
    }

    pub fn number(mut self, name: &'static str, value: u32) -> Self {
        self.defs.insert(name, value);
        self
    }

    /// What `thread.wgsl` and `memory.wgsl` need to know.
    pub fn workgroup(self, tuning: &Tuning, shape: Shape, memory_words: u32) -> Self {
        assert!(shape.items <= MAX_ITEMS);
        // `thread.wgsl` numbers threads as if every subgroup were full.
        let fills_subgroups = shape.threads.is_multiple_of(wgpu::MAXIMUM_SUBGROUP_MAX_SIZE);
        self.number("SORT_THREADS", shape.threads)
            .number("SORT_ITEMS", shape.items)
            .number("SORT_MEMORY_WORDS", memory_words)
            .flag("SORT_PADDED", tuning.padded)
            .flag("SORT_SUBGROUPS", tuning.subgroups != Subgroups::None && fills_subgroups)
    }

    pub(super) fn has_subgroups(&self) -> bool {
        self.defs.contains_key("SORT_SUBGROUPS")
    }

    pub fn flag(self, name: &'static str, on: bool) -> Self {
        if on { self.number(name, 1) } else { self }
    }
}
