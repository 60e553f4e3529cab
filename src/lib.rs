//! Stable GPU sorting for Bevy and wgpu.

pub mod cpu;
mod error;
pub mod gpu;
mod key;
mod shaders;
mod spec;

pub use error::SortError;
pub use key::SortKey;
pub use spec::{Order, SortSpec};
