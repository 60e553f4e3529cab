//! The caller's buffers, and the checks that keep wgpu from ever rejecting one.

use wgpu::{Buffer, BufferBinding, BufferSize, BufferUsages, Device, Limits};

use crate::{SortError, SortSpec, spec::Values};

/// The size of a key, a value or a count.
pub(crate) const WORD: u64 = 4;

/// The buffers that a sort works on in place. Each needs [`BufferUsages::STORAGE`].
#[derive(Clone, Copy, Debug)]
pub struct SortBuffers<'a> {
    keys: &'a Buffer,
    values: Option<&'a Buffer>,
    count: Option<(&'a Buffer, u32)>,
    offsets: Option<&'a Buffer>,
}

impl<'a> SortBuffers<'a> {
    /// The keys, or the records or elements that hold them, from the start of this buffer.
    pub fn new(keys: &'a Buffer) -> Self {
        Self { keys, values: None, count: None, offsets: None }
    }

    /// The values, or the place for the indices.
    pub fn values(self, values: &'a Buffer) -> Self {
        Self { values: Some(values), ..self }
    }

    /// Takes the count from the `u32` at index `word` of `buffer`, each time the sort runs.
    /// A count past the capacity is clamped to it.
    pub fn count(self, buffer: &'a Buffer, word: u32) -> Self {
        Self { count: Some((buffer, word)), ..self }
    }

    /// The `u32` offsets of a sort with [`segments`](SortSpec::segments).
    pub fn offsets(self, offsets: &'a Buffer) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    pub(crate) fn has_count(&self) -> bool {
        self.count.is_some()
    }

    pub(super) fn check(
        self,
        spec: &SortSpec,
        element_size: u32,
        limits: &Limits,
    ) -> Result<Bindings<'a>, SortError> {
        let array = |name, buffer, size: u32| {
            storage(name, buffer, u64::from(spec.capacity) * u64::from(size), limits)
        };
        let mut slots = vec![(Slot::Keys, array("keys", self.keys, element_size)?)];
        match (spec.values, self.values) {
            (Values::None, None) => {}
            (Values::None, Some(_)) => return Err(SortError::UnusedValues),
            (_, None) => return Err(SortError::MissingValues),
            (_, Some(values)) => {
                slots.push((Slot::Values, array("values", values, spec.values.size())?))
            }
        }
        match (spec.segments, self.offsets) {
            (None, None) => {}
            (None, Some(_)) => return Err(SortError::UnusedOffsets),
            (Some(_), None) => return Err(SortError::MissingOffsets),
            (Some(count), Some(offsets)) => slots.push((
                Slot::Named("offsets"),
                storage("offsets", offsets, (u64::from(count) + 1) * WORD, limits)?,
            )),
        }
        // The count and the offsets are only read, so those two may share a buffer.
        let all = [
            ("keys", Some(self.keys)),
            ("values", self.values),
            ("count", self.count.map(|(buffer, _)| buffer)),
            ("offsets", self.offsets),
        ];
        for (index, &(first, written)) in all[..2].iter().enumerate() {
            if let Some(&(second, _)) =
                all[index + 1..].iter().find(|(_, other)| other.is_some() && *other == written)
            {
                return Err(SortError::Aliased { first, second });
            }
        }
        let count =
            self.count.map(|(buffer, word)| GpuCount::new(buffer, word, limits)).transpose()?;
        Ok(Bindings { slots, count })
    }
}

/// A buffer that a dispatch binds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    Keys,
    Values,
    /// Any other buffer that outlives the sort.
    Named(&'static str),
    Scratch(usize),
}

/// Bindings that wgpu will accept.
pub(crate) struct Bindings<'a> {
    pub slots: Vec<(Slot, BufferBinding<'a>)>,
    pub count: Option<GpuCount<'a>>,
}

/// A count in a buffer that may be too large to bind whole.
pub(crate) struct GpuCount<'a> {
    pub binding: BufferBinding<'a>,
    /// The count's index within `binding`.
    pub word: u32,
}

impl<'a> GpuCount<'a> {
    pub fn new(buffer: &'a Buffer, word: u32, limits: &Limits) -> Result<Self, SortError> {
        let byte = u64::from(word) * WORD;
        check_storage("count", buffer, byte + WORD)?;
        let within = byte % u64::from(limits.min_storage_buffer_offset_alignment);
        Ok(Self {
            binding: BufferBinding {
                buffer,
                offset: byte - within,
                size: BufferSize::new(within + WORD),
            },
            word: (within / WORD) as u32,
        })
    }
}

/// The first `size` bytes of a storage buffer.
pub(crate) fn storage<'a>(
    name: &'static str,
    buffer: &'a Buffer,
    size: u64,
    limits: &Limits,
) -> Result<BufferBinding<'a>, SortError> {
    check_bindable(name, size, limits)?;
    check_storage(name, buffer, size)?;
    Ok(BufferBinding { buffer, offset: 0, size: BufferSize::new(size) })
}

fn check_storage(name: &'static str, buffer: &Buffer, needed: u64) -> Result<(), SortError> {
    if !buffer.usage().contains(BufferUsages::STORAGE) {
        return Err(SortError::NotStorage { buffer: name });
    }
    if buffer.size() < needed {
        return Err(SortError::BufferTooSmall { buffer: name, size: buffer.size(), needed });
    }
    Ok(())
}

pub(crate) fn max_binding_size(limits: &Limits) -> u64 {
    // WGSL measures arrays in 32 bits.
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into()) / WORD
        * WORD
}

pub(crate) fn check_bindable(
    buffer: &'static str,
    needed: u64,
    limits: &Limits,
) -> Result<(), SortError> {
    let limit = max_binding_size(limits);
    if needed > limit {
        return Err(SortError::PastDeviceLimit { buffer, needed, limit });
    }
    Ok(())
}

/// Creates a storage buffer with any `extra` usages.
pub(crate) fn create_storage(
    device: &Device,
    label: &str,
    size: u64,
    extra: BufferUsages,
) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some(label),
        size,
        usage: BufferUsages::STORAGE | extra,
        mapped_at_creation: false,
    })
}

/// The bytes of `value` as WGSL lays it out.
pub(crate) fn shader_bytes<T>(value: &T) -> Vec<u8>
where
    T: encase::ShaderType + encase::internal::WriteInto + ?Sized,
{
    let mut bytes = encase::StorageBuffer::new(Vec::new());
    bytes.write(value).expect("a vector grows as needed");
    bytes.into_inner()
}
