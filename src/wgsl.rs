//! The WGSL modules that your own shaders can import.
//!
//! In Bevy, the plugin makes them available to `#import`. Elsewhere, [`compose`] resolves the imports.
//!
//! | Module | Gives |
//! |---|---|
//! | `bevy_gpu_sort::api::workgroup_sort` | a sort within one workgroup: see [`WorkgroupSort`] |
//! | `bevy_gpu_sort::api::grid` | neighbour queries: see [`Grid`](crate::gpu::Grid) |
//! | `bevy_gpu_sort::api::sorted` | a view's `SortedIds`, in Bevy |
//! | `bevy_gpu_sort::common::key` | `encode_float`, which makes floats sort as `u32` |

use wgpu::naga;

use crate::{
    SortError,
    gpu::{
        compose::compose_users,
        devices::Device,
        layout,
        tuning::Shape,
        unroll::MAX_ITEMS,
        variant::{Checks, Variant},
    },
};

/// Resolves a shader's imports of this crate's modules, for `wgpu::ShaderSource::Naga`.
///
/// wgpu would drop `@size` and `@align` on such a module's way to a browser. So there, a shader whose
/// layout depends on them is an error, and needs [`compose_text`].
pub fn compose(source: &str, shader_defs: &[(&str, u32)]) -> Result<naga::Module, SortError> {
    let module = compose_users(source, shader_defs)?;
    if cfg!(target_family = "wasm") && layout::member_sizes(&module).iter().any(Option::is_some) {
        return Err(SortError::Shader(
            "its `@size` or `@align` would not reach the browser; use `wgsl::compose_text`".into(),
        ));
    }
    Ok(module)
}

/// The same as [`compose`], for `wgpu::ShaderSource::Wgsl`. It keeps every layout in a browser too.
pub fn compose_text(source: &str, shader_defs: &[(&str, u32)]) -> Result<String, SortError> {
    layout::print(&compose_users(source, shader_defs)?)
}

/// Sizes `bevy_gpu_sort::api::workgroup_sort` for your shader. It takes a little over 12 bytes of
/// workgroup memory for each pair of its capacity.
///
/// Turn off your pipeline's `zero_initialize_workgroup_memory` if the rest of your shader allows.
/// The sort has no need of it, and on DX12, FXC can take minutes to compile it.
///
/// ```no_run
/// # fn example(device: &wgpu::Device) -> Result<(), bevy_gpu_sort::SortError> {
/// use bevy_gpu_sort::wgsl::{WorkgroupSort, compose};
///
/// let shader = "
///     #import bevy_gpu_sort::api::workgroup_sort::{sort_load, sort_store, workgroup_sort}
///     #import bevy_gpu_sort::workgroup::thread::Invocation
///     @group(0) @binding(0) var<storage, read_write> lights: array<vec2<u32>>;
///
///     @compute @workgroup_size(256)
///     fn main(invocation: Invocation, @builtin(global_invocation_id) id: vec3<u32>) {
///         sort_store(id.x % 256u, lights[id.x].x, lights[id.x].y);
///         workgroup_sort(invocation, 256u, 0u, 32u);
///         lights[id.x] = sort_load(id.x % 256u);
///     }";
/// let module = compose(shader, &WorkgroupSort::new(device, 256, 256)?.shader_defs())?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct WorkgroupSort(Variant);

impl WorkgroupSort {
    /// For a one-dimensional workgroup of `threads`, a multiple of 32, and up to `capacity` pairs, at
    /// most 20 a thread. It uses subgroups where they work, if `threads` is a multiple of 128.
    /// On Metal `threads` is at most 256, since a larger workgroup may silently not run.
    pub fn new(device: &wgpu::Device, threads: u32, capacity: u32) -> Result<Self, SortError> {
        let (limits, device) = (device.limits(), Device::new(device));
        let most_threads = device.most_threads();
        if threads == 0 || !threads.is_multiple_of(32) || threads > most_threads {
            return Err(SortError::BadLayout(format!(
                "a workgroup has {threads} threads; use a multiple of 32 up to {most_threads}"
            )));
        }
        let shape = Shape { threads, items: capacity.div_ceil(threads).max(1) };
        // A scan needs about 5 bytes a thread.
        let most_items =
            (limits.max_compute_workgroup_storage_size.saturating_sub(5 * threads + 64)
                / (12 * threads))
                .min(MAX_ITEMS);
        if shape.items > most_items {
            let most = most_items * threads;
            return Err(SortError::BadLayout(format!(
                "{threads} threads cannot sort {capacity} pairs on this device; keep to {most}"
            )));
        }
        let tuning = device.users_tuning();
        let variant = Variant::new("", Checks::All).workgroup(&tuning, shape, shape.sorted_tile());
        let variant = variant.number("SORT_SURE_ROWS", 1);
        Ok(Self(variant.flag("SORT_ROLLED", !device.unrolls_users_shaders())))
    }

    /// In Bevy, pass each as a `ShaderDefVal::UInt`.
    pub fn shader_defs(&self) -> Vec<(&'static str, u32)> {
        self.0.defs().collect()
    }
}
