//! Scratch buffers. A sort keeps nothing in them between runs, and a device runs one sort at a time,
//! so sorts of about the same size share them.

use std::sync::{Arc, Mutex, Weak};

use wgpu::{Buffer, BufferUsages, Device};

use super::buffers::create_storage;

#[derive(Default)]
pub(super) struct ScratchPool(Mutex<Vec<Weak<Buffer>>>);

impl ScratchPool {
    /// Distinct buffers of at least these sizes. They are freed when their last user lets go.
    pub fn reserve(&self, device: &Device, sizes: &[u64]) -> Vec<Arc<Buffer>> {
        let mut pool = self.0.lock().unwrap();
        pool.retain(|buffer| buffer.strong_count() > 0);
        let mut unused: Vec<_> = pool.iter().filter_map(Weak::upgrade).collect();
        let mut reserve = |size: u64| {
            // A small sort must not keep a large buffer alive.
            let fits = |buffer: &Arc<Buffer>| (size..=size + size / 4).contains(&buffer.size());
            match unused.iter().position(fits) {
                Some(index) => unused.remove(index),
                None => {
                    let buffer = Arc::new(create_storage(
                        device,
                        "gpu_sort scratch",
                        size,
                        BufferUsages::empty(),
                    ));
                    pool.push(Arc::downgrade(&buffer));
                    buffer
                }
            }
        };
        sizes.iter().map(|&size| reserve(size)).collect()
    }
}
