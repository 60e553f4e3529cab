//! Sorting wgpu buffers, with or without Bevy.
//!
//! ```no_run
//! use bevy_gpu_sort::{SortSpec, gpu::{SortBuffers, Sorter}};
//! # fn frame(device: &wgpu::Device, encoder: &mut wgpu::CommandEncoder, depths: &wgpu::Buffer,
//! #     ids: &wgpu::Buffer) -> Result<(), bevy_gpu_sort::SortError> {
//!
//! // Once: this checks the buffers, compiles kernels and allocates scratch.
//! let sorter = Sorter::new(device)?;
//! let spec = SortSpec::pairs::<f32>(1_000_000).descending();
//! let sort = sorter.prepare(&spec, SortBuffers::new(depths).values(ids))?;
//!
//! // Each frame.
//! sort.record(&mut encoder.begin_compute_pass(&Default::default()));
//! # Ok(()) }
//! ```

pub(crate) mod buffers;
pub(crate) mod check;
pub(crate) mod compile;
pub(crate) mod compose;
mod count_table;
pub(crate) mod devices;
mod error_scope;
mod grid;
mod grid_spec;
mod known;
pub(crate) mod layout;
pub(crate) mod plan;
mod scratch;
#[cfg(test)]
mod shipped;
mod sorter;
#[cfg(test)]
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "../../tests/support/gpu.rs"]
mod test_gpu;
#[doc(hidden)]
pub mod tuning;
pub(crate) mod unroll;
pub(crate) mod user;
pub(crate) mod variant;

pub use buffers::SortBuffers;
pub use grid::{Grid, GridBuffers};
pub use grid_spec::GridSpec;
pub use sorter::{PreparedSort, Sorter};
