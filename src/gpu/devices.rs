//! The one table of which device takes which path, and why.

use super::tuning::{Subgroups, Tuning};

impl Tuning {
    /// The tuning that suits this device.
    pub fn for_device(device: &wgpu::Device) -> Self {
        let limits = device.limits();
        let subgroups = match device.adapter_info().subgroup_min_size {
            _ if !device.features().contains(wgpu::Features::SUBGROUP) => Subgroups::None,
            32.. => Subgroups::AtLeast32,
            _ => Subgroups::AnyWidth,
        };
        let is_roomy = limits.max_compute_workgroup_storage_size >= 48 << 10
            && limits.max_compute_invocations_per_workgroup >= 1024
            && limits.max_compute_workgroup_size_x >= 1024;
        if is_roomy { Self::roomy(subgroups) } else { Self::baseline(subgroups) }
    }
}
