//! GPU buffers that follow their contents in size, and upload only what changed.

use bytemuck::Pod;
use wgpu::{BufferBinding, BufferUsages};

use super::kernels::{Engine, SHAPE};
use crate::gpu::buffers::{create_storage, max_binding_size, shader_bytes};

/// The capacity to have for `needed` elements. It is `current` unless that is too small or far too
/// large, and always whole tiles, so that kernels need not check where the last one ends.
pub(crate) fn capacity_for(needed: u32, current: u32) -> u32 {
    let needed = needed.max(SHAPE.tile());
    if needed <= current && needed > current / 4 {
        return current;
    }
    needed.next_multiple_of((needed.next_power_of_two() / 8).max(SHAPE.tile()))
}

/// The most elements of this size that one buffer and one dispatch can serve.
pub(crate) fn max_elements(engine: &Engine, element_size: usize) -> u32 {
    let bindable = (max_binding_size(&engine.limits) / element_size as u64) as u32;
    let most = bindable
        .min(engine.limits.max_compute_workgroups_per_dimension.saturating_mul(SHAPE.tile()));
    // Rounded down to a value that `capacity_for` can return.
    most - most % (most.next_power_of_two() / 8).max(SHAPE.tile())
}

/// A buffer that the GPU fills. Its contents are lost when it is resized.
#[derive(Default)]
pub(crate) struct GpuArray {
    buffer: Option<wgpu::Buffer>,
    capacity: u32,
}

impl GpuArray {
    /// `length` must be within [`max_elements`]. Returns whether the buffer is a new one.
    pub fn fit(&mut self, engine: &Engine, length: u32, element_size: usize) -> bool {
        let capacity = capacity_for(length, self.capacity);
        let is_new = capacity != self.capacity;
        if is_new {
            let usage = BufferUsages::COPY_SRC
                | BufferUsages::COPY_DST
                | BufferUsages::INDIRECT
                | BufferUsages::INDEX
                | BufferUsages::VERTEX;
            let size = u64::from(capacity) * element_size as u64;
            *self = Self {
                buffer: Some(create_storage(&engine.device, "gpu_sort", size, usage)),
                capacity,
            };
        }
        is_new
    }

    pub fn capacity(&self) -> u32 {
        self.capacity
    }

    /// Only after [`fit`](Self::fit).
    pub fn buffer(&self) -> &wgpu::Buffer {
        self.buffer.as_ref().expect("a fitted array")
    }

    pub fn binding(&self) -> BufferBinding<'_> {
        self.buffer().as_entire_buffer_binding()
    }
}

/// A value that is given anew each frame, and uploaded when it differs.
#[derive(Default)]
pub(crate) struct Mirror {
    bytes: Vec<u8>,
    buffer: Option<wgpu::Buffer>,
}

impl Mirror {
    pub fn set<T>(&mut self, engine: &Engine, value: &T) -> BufferBinding<'_>
    where
        T: encase::ShaderType + encase::internal::WriteInto + ?Sized,
    {
        self.set_bytes(engine, &shader_bytes(value))
    }

    pub fn set_slice<T: Pod>(&mut self, engine: &Engine, values: &[T]) -> BufferBinding<'_> {
        self.set_bytes(engine, bytemuck::cast_slice(values))
    }

    /// What follows `bytes` in the buffer is zero.
    pub fn set_bytes(&mut self, engine: &Engine, bytes: &[u8]) -> BufferBinding<'_> {
        // Large enough for one element of any array.
        let size = (bytes.len() as u64).max(256);
        if self.buffer.as_ref().is_none_or(|buffer| !(size..size * 4).contains(&buffer.size())) {
            let size = size.next_power_of_two().min(max_binding_size(&engine.limits));
            let usage = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
            *self = Self {
                bytes: Vec::new(),
                buffer: Some(create_storage(&engine.device, "gpu_sort", size, usage)),
            };
        }
        if self.bytes != bytes {
            let old_length = self.bytes.len();
            bytes.clone_into(&mut self.bytes);
            self.bytes.resize(old_length.max(bytes.len()), 0);
            engine.queue.write_buffer(self.binding().buffer, 0, &self.bytes);
            self.bytes.truncate(bytes.len());
        }
        self.binding()
    }

    /// Only after it was set.
    pub fn binding(&self) -> BufferBinding<'_> {
        self.buffer.as_ref().expect("a value").as_entire_buffer_binding()
    }
}

/// An array that is changed here and there, and uploaded by pages. Unset elements are zero.
#[derive(Default)]
pub(crate) struct PagedArray<T> {
    values: Vec<T>,
    dirty_pages: Vec<bool>,
    gpu: GpuArray,
}

impl<T: Pod + PartialEq> PagedArray<T> {
    const PAGE: usize = 256;

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn get(&self, index: u32) -> T {
        self.values.get(index as usize).copied().unwrap_or_else(T::zeroed)
    }

    pub fn set(&mut self, index: u32, value: T) {
        if self.get(index) == value {
            return;
        }
        let page = index as usize / Self::PAGE;
        if page >= self.dirty_pages.len() {
            self.dirty_pages.resize(page + 1, false);
            self.values.resize((page + 1) * Self::PAGE, T::zeroed());
        }
        self.values[index as usize] = value;
        self.dirty_pages[page] = true;
    }

    /// Elements from `length` on may be dropped.
    pub fn upload(&mut self, engine: &Engine, length: u32) -> BufferBinding<'_> {
        if self.gpu.fit(engine, length, size_of::<T>()) {
            self.dirty_pages.fill(true);
        }
        self.shrink_to(self.gpu.capacity());
        let mut start = 0;
        for run in self.dirty_pages.chunk_by_mut(|a, b| a == b) {
            let end = start + run.len() * Self::PAGE;
            if run[0] {
                let offset = (start * size_of::<T>()) as u64;
                engine.queue.write_buffer(
                    self.gpu.buffer(),
                    offset,
                    bytemuck::cast_slice(&self.values[start..end]),
                );
                run.fill(false);
            }
            start = end;
        }
        self.gpu.binding()
    }

    /// Lets go of memory far beyond `length`, for when the array may go without an [`upload`](Self::upload).
    pub fn trim(&mut self, length: u32) {
        let capacity = capacity_for(length, self.values.len() as u32);
        if (capacity as usize) < self.values.len() {
            // The buffer may still hold what the dropped pages were to clear.
            self.gpu = GpuArray::default();
            self.shrink_to(capacity);
        }
    }

    pub fn forget_device(&mut self) {
        self.gpu = GpuArray::default();
    }

    fn shrink_to(&mut self, capacity: u32) {
        if self.values.len() > capacity as usize {
            self.values.truncate(capacity as usize);
            self.values.shrink_to_fit();
            self.dirty_pages.truncate(capacity as usize / Self::PAGE);
        }
    }

    /// Only after [`upload`](Self::upload).
    pub fn binding(&self) -> BufferBinding<'_> {
        self.gpu.binding()
    }
}
