//! The plugin's means of using the GPU, which know nothing of what they sort.

mod ahead;
mod arrays;
mod errand;
mod kernels;
mod order;
mod recording;

pub(super) use arrays::{GpuArray, Mirror, PagedArray, max_elements};
pub use kernels::CustomSorter;
pub(super) use kernels::{Engine, KernelName, SHAPE};
pub(super) use order::{COUNT_OFFSET, GpuOrder, OrderSpec, Path};
pub(super) use recording::{Buffers, Recording, Reusable, Series};
