//! What can go wrong.

/// Why a sort was refused. The caller's data is untouched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum SortError {
    #[error(
        "the bit range {start}..{end} is backwards or too wide; use a range within 0..{key_bits}"
    )]
    BadBitRange { start: u32, end: u32, key_bits: u32 },

    #[error(
        "the {buffer} buffer has {size} bytes but needs {needed}; enlarge it or lower the capacity"
    )]
    BufferTooSmall { buffer: &'static str, size: u64, needed: u64 },

    #[error("the {buffer} buffer lacks `BufferUsages::STORAGE`; create it with that usage")]
    NotStorage { buffer: &'static str },

    #[error("the {first} and the {second} are in the same buffer; give each its own")]
    Aliased { first: &'static str, second: &'static str },

    #[error(
        "this sort writes values, but got nowhere to put them; pass values or use `SortSpec::keys`"
    )]
    MissingValues,

    #[error(
        "this sort is of keys only, but got values; use `SortSpec::pairs` or `SortSpec::indices`"
    )]
    UnusedValues,

    #[error("{keys} keys came with {values} values; pass one value for each key")]
    LengthMismatch { keys: usize, values: usize },

    #[error(
        "the keys are not of the type that the `SortSpec` was made for; make it for their type"
    )]
    WrongKeyType,

    #[error("the count {count} is more than the capacity {capacity}; prepare a larger sort")]
    CountPastCapacity { count: u64, capacity: u32 },

    #[error(
        "the {buffer} buffer would take {needed} bytes but this device can bind {limit}; lower the \
         capacity, or request a higher `max_storage_buffer_binding_size` and `max_buffer_size`"
    )]
    PastDeviceLimit { buffer: &'static str, needed: u64, limit: u64 },

    #[error(
        "this device's `{limit}` is {allowed} but sorting needs {needed}; request WebGPU's default \
         limits, or sort on the CPU"
    )]
    UnsupportedDevice { limit: &'static str, allowed: u32, needed: u32 },

    #[error("compute shaders are not to be trusted on {adapter}: {reason}; sort on the CPU")]
    UntrustedDevice { adapter: String, reason: &'static str },

    #[error("the driver refused the kernel `{kernel}`:\n{message}")]
    KernelRefused { kernel: &'static str, message: String },

    #[error(
        "{adapter} failed a check, in which it had to sort {input}; update its driver, or sort on the CPU"
    )]
    FailedCheck { adapter: String, input: &'static str },

    #[error("this sort has segments, but got no offsets; pass them")]
    MissingOffsets,

    #[error("this sort has no segments, but got offsets; use `SortSpec::segments`")]
    UnusedOffsets,

    #[error(
        "the offsets are too few or go backwards; pass one more than the {segments} segments, ascending"
    )]
    BadOffsets { segments: u32 },

    #[error("the cell size is {0}; use a positive, finite one, near the radius of most queries")]
    BadCellSize(String),

    #[error("cannot sort {0}")]
    Unsupported(&'static str),

    #[error("{0}")]
    BadLayout(String),

    /// A component that cannot do anything where it stands. The text names the cure.
    #[error("{0}")]
    BadSetup(String),

    #[error("a billboard's texture {problem}; use a plain 2D image of a filterable format")]
    BadTexture { problem: &'static str },

    #[error("a shader did not compile:\n{0}")]
    Shader(String),
}
