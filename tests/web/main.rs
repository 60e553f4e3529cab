//! The crate in a browser: `scripts/test-web.sh` runs this on WebGPU and on WebGL2.
//! It also builds natively, so that it can be linted and debugged there.

mod browser;
#[expect(dead_code, reason = "a browser cannot wait for a result")]
#[path = "../kernels/case.rs"]
mod case;
#[expect(dead_code, reason = "a browser cannot wait for a result")]
#[path = "../support/gpu.rs"]
mod gpu;
#[expect(dead_code, reason = "a browser cannot wait for a device")]
#[path = "../support/headless.rs"]
mod headless;
mod kernels;
mod plugin;
#[path = "../support/user_shader.rs"]
mod user_shader;

/// What `case` sorts on.
mod engines {
    pub struct Engine {
        pub name: &'static str,
        pub gpu: crate::gpu::Gpu,
        pub sorter: bevy_gpu_sort::gpu::Sorter,
    }
}

#[cfg(not(target_family = "wasm"))]
use pollster::test as async_test;
#[cfg(target_family = "wasm")]
use wasm_bindgen_test::wasm_bindgen_test as async_test;

#[cfg(target_family = "wasm")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);
