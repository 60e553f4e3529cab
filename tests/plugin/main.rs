//! The plugin, in headless apps. With `GPU_SORT_BASELINE` set, they run at WebGPU's default limits.

mod bad_driver;
mod bad_input;
mod billboards;
mod control;
mod depth;
mod emitter_changes;
mod faults;
mod flat_particles;
mod frame;
mod gameplay;
#[expect(dead_code, reason = "Bevy makes the device here")]
#[path = "../support/gpu.rs"]
mod gpu;
#[path = "../support/headless.rs"]
mod headless;
mod hierarchy;
mod lives;
mod mesh_changes;
mod mesh_looks;
mod mesh_order;
mod mixes;
mod nearby;
mod particle_looks;
mod particle_order;
mod particles;
#[path = "../support/point_sets.rs"]
mod point_sets;
mod random_lives;
mod random_scenes;
mod render_shaders;
mod saving;
mod scene;
mod schedules;
mod shader_api;
mod soak;
mod sprites;
mod triangle_pixels;
mod triangles;
#[path = "../support/user_shader.rs"]
mod user_shader;
mod user_wgsl;
mod views;
mod warm_up;

#[global_allocator]
static HEAP: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, usize::MAX);
