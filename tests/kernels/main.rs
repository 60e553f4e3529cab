//! The engines, on plain wgpu and on the CPU.

mod bad_input;
mod case;
mod check;
mod contract;
mod engines;
#[path = "../support/gpu.rs"]
mod gpu;
mod grid;
mod layouts;
mod paths;
#[path = "../support/point_sets.rs"]
mod point_sets;
mod struct_layouts;
#[path = "../support/user_shader.rs"]
mod user_shader;
mod user_wgsl;
