//! The engines, on plain wgpu and on the CPU.

mod bad_input;
mod case;
mod contract;
mod engines;
#[path = "../support/gpu.rs"]
mod gpu;
mod paths;
