//! The one table of which device takes which path, and why.

use wgpu::{AdapterInfo, Backend, Features, Limits};

use super::tuning::{Subgroups, Tuning};
use crate::SortError;

/// What a device has to do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Avoid {
    Compute,
    /// Radix passes take the place of the sample sort and of the sort in one workgroup.
    FastSorts,
    Subgroups,
    SubgroupsInUsersShaders,
    UnrollingInUsersShaders,
    LargeWorkgroups,
    LargeTiles,
}

struct Rule {
    applies: fn(&Device) -> bool,
    avoid: Avoid,
    reason: &'static str,
}

const AMD: u32 = 0x1002;

const RULES: [Rule; 9] = [
    Rule {
        applies: |device| device.adreno_model().is_some_and(|model| model <= 730 && model != 720),
        avoid: Avoid::Compute,
        reason: "the drivers of Adrenos up to the 730 fail on them, as Bevy has found",
    },
    Rule {
        applies: |device| device.mali_driver().is_some_and(|release| release < 48),
        avoid: Avoid::Compute,
        reason: "Mali's drivers before r48 fail on them, as Bevy has found",
    },
    Rule {
        applies: Device::may_have_fxc,
        avoid: Avoid::FastSorts,
        reason: "FXC takes from several seconds to minutes to compile each",
    },
    Rule {
        applies: Device::may_have_fxc,
        avoid: Avoid::UnrollingInUsersShaders,
        reason: "FXC takes 5 s over a sort of 20 pairs a thread even with its loops kept",
    },
    Rule {
        applies: |device| device.info.backend == Backend::Dx12,
        avoid: Avoid::SubgroupsInUsersShaders,
        reason: "naga's HLSL loses the subgroup built-ins in `Invocation`, and Bevy composes these itself",
    },
    Rule {
        applies: |device| device.info.backend == Backend::Metal && !device.is_apple_silicon(),
        avoid: Avoid::Subgroups,
        reason: "AMD's have 64 lanes, and naga's MSL cuts a ballot to 32",
    },
    Rule {
        applies: |device| device.info.backend == Backend::Metal,
        avoid: Avoid::LargeWorkgroups,
        reason: "each pipeline has its own limit, past which a dispatch silently does nothing",
    },
    Rule {
        applies: |device| device.info.vendor == AMD,
        avoid: Avoid::LargeTiles,
        reason: "they spill registers on Polaris",
    },
    Rule {
        applies: |device| device.info.subgroup_max_size > 64,
        avoid: Avoid::Subgroups,
        reason: "kernels need full subgroups, which wgpu does not ask Vulkan for, and none has run with 128 lanes",
    },
];

/// All that the choice of path depends on.
pub(crate) struct Device {
    info: AdapterInfo,
    features: Features,
    limits: Limits,
}

impl Device {
    pub fn new(device: &wgpu::Device) -> Self {
        Self { info: device.adapter_info(), features: device.features(), limits: device.limits() }
    }

    /// Fails if the device cannot sort at all.
    pub fn check(&self) -> Result<(), SortError> {
        let baseline = Limits::default();
        macro_rules! require {
            ($($limit:ident),*) => {$(
                let (allowed, needed) = (self.limits.$limit, baseline.$limit);
                if allowed < needed {
                    return Err(SortError::UnsupportedDevice { limit: stringify!($limit), allowed, needed });
                }
            )*};
        }
        require!(
            max_compute_invocations_per_workgroup,
            max_compute_workgroup_size_x,
            max_compute_workgroup_storage_size,
            max_compute_workgroups_per_dimension,
            max_storage_buffers_per_shader_stage,
            max_dynamic_uniform_buffers_per_pipeline_layout
        );
        self.reason_to(Avoid::Compute).map_or(Ok(()), |reason| {
            Err(SortError::UntrustedDevice { adapter: self.info.name.clone(), reason })
        })
    }

    /// In one workgroup.
    pub fn most_threads(&self) -> u32 {
        let limits =
            if self.avoids(Avoid::LargeWorkgroups) { &Limits::default() } else { &self.limits };
        limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x)
    }

    fn tuning(&self) -> Tuning {
        let subgroups = match self.info.subgroup_min_size {
            _ if !self.has_subgroups() || self.avoids(Avoid::Subgroups) => Subgroups::None,
            32.. => Subgroups::AtLeast32,
            _ => Subgroups::AnyWidth,
        };
        let is_roomy = self.limits.max_compute_workgroup_storage_size >= 48 << 10
            && self.most_threads() >= 1024
            && !self.avoids(Avoid::LargeTiles);
        let tuning = if is_roomy { Tuning::roomy(subgroups) } else { Tuning::baseline(subgroups) };
        if self.avoids(Avoid::FastSorts) { tuning.radix_only() } else { tuning }
    }

    /// For the modules that users' shaders import.
    pub fn users_tuning(&self) -> Tuning {
        let tuning = self.tuning();
        if self.avoids(Avoid::SubgroupsInUsersShaders) {
            tuning.without_subgroups()
        } else {
            tuning
        }
    }

    pub fn unrolls_users_shaders(&self) -> bool {
        !self.avoids(Avoid::UnrollingInUsersShaders)
    }

    fn reason_to(&self, avoid: Avoid) -> Option<&'static str> {
        RULES
            .iter()
            .find(|rule| rule.avoid == avoid && (rule.applies)(self))
            .map(|rule| rule.reason)
    }

    fn avoids(&self, avoid: Avoid) -> bool {
        self.reason_to(avoid).is_some()
    }

    fn has_subgroups(&self) -> bool {
        self.features.contains(Features::SUBGROUP)
    }

    /// wgpu does not say which compiler it has, but only DXC gives subgroups.
    fn may_have_fxc(&self) -> bool {
        self.info.backend == Backend::Dx12 && !self.has_subgroups()
    }

    fn is_apple_silicon(&self) -> bool {
        ["Apple A", "Apple M"].iter().any(|chip| self.info.name.starts_with(chip))
    }

    /// Only Qualcomm's Android driver has names such as "Adreno (TM) 642L".
    fn adreno_model(&self) -> Option<u32> {
        leading_number(self.info.name.strip_prefix("Adreno (TM) ")?)
    }

    /// From a version such as "v1.r38p1".
    fn mali_driver(&self) -> Option<u32> {
        let (_, release) = self.info.driver_info.split_once("v1.r")?;
        leading_number(release).filter(|_| self.info.name.contains("Mali"))
    }
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

impl Tuning {
    /// The tuning that suits this device.
    pub fn for_device(device: &wgpu::Device) -> Self {
        Device::new(device).tuning()
    }

    /// Leaves every sort by key to the radix passes, whose kernels serve any capacity.
    pub fn radix_only(&self) -> Self {
        Self { small: Vec::new(), sample: Vec::new(), ..self.clone() }
    }

    fn without_subgroups(&self) -> Self {
        Self { subgroups: Subgroups::None, ..self.clone() }
    }

    /// What to try if this one fails: radix passes, and then those without subgroups.
    pub(super) fn next_down(&self) -> Option<Self> {
        if !self.small.is_empty() || !self.sample.is_empty() {
            Some(self.radix_only())
        } else {
            (self.subgroups != Subgroups::None).then(|| self.without_subgroups())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With subgroups, and room for the largest tiles.
    fn device(backend: Backend, name: &str, driver_info: &str, lanes: [u32; 2]) -> Device {
        let info = AdapterInfo {
            name: name.into(),
            vendor: 0,
            device: 0,
            device_type: wgpu::DeviceType::Other,
            device_pci_bus_id: String::new(),
            driver: String::new(),
            driver_info: driver_info.into(),
            backend,
            subgroup_min_size: lanes[0],
            subgroup_max_size: lanes[1],
            transient_saves_memory: false,
        };
        let limits = Limits {
            max_compute_workgroup_storage_size: 64 << 10,
            max_compute_invocations_per_workgroup: 1024,
            max_compute_workgroup_size_x: 1024,
            ..Limits::default()
        };
        Device { info, features: Features::SUBGROUP, limits }
    }

    #[test]
    fn old_phones_are_refused() {
        for (name, driver, is_trusted) in [
            ("Adreno (TM) 642L", "", false),
            ("Adreno (TM) 730", "", false),
            ("Adreno (TM) 720", "", true),
            ("Adreno (TM) 740", "", true),
            ("Turnip Adreno (TM) 650", "Mesa 25.0", true),
            ("Mali-G78", "v1.r38p1-01eac0", false),
            ("Mali-G715", "v1.r48p0-01eac0", true),
        ] {
            let outcome = device(Backend::Vulkan, name, driver, [16, 16]).check();
            assert_eq!(outcome.is_ok(), is_trusted, "{name}");
            assert!(outcome.err().is_none_or(|error| error.to_string().contains(name)));
        }
    }

    #[test]
    fn subgroups_are_left_out_where_they_go_wrong() {
        use Subgroups::{AnyWidth, AtLeast32, None};
        for (backend, name, lanes, in_kernels, in_users_shaders) in [
            (Backend::Vulkan, "NVIDIA H100", [32, 32], AtLeast32, AtLeast32),
            (Backend::Dx12, "AMD Radeon RX 6800", [32, 64], AtLeast32, None),
            (Backend::Metal, "AMD Radeon Pro 5500M", [4, 64], None, None),
            (Backend::Metal, "Apple M1", [4, 64], AnyWidth, AnyWidth),
            (Backend::Vulkan, "Adreno (TM) 740", [64, 128], None, None),
        ] {
            let device = device(backend, name, "", lanes);
            let actual = [device.tuning().subgroups, device.users_tuning().subgroups];
            assert_eq!(actual, [in_kernels, in_users_shaders], "{name}");
        }
    }

    #[test]
    fn metal_keeps_to_small_workgroups_and_fxc_to_radix_passes() {
        let mac = device(Backend::Metal, "AMD Radeon Pro 5500M", "", [4, 64]);
        assert_eq!(mac.most_threads(), 256);
        assert_eq!(mac.tuning().small, Tuning::baseline(Subgroups::None).small);

        let dxc = device(Backend::Dx12, "NVIDIA GeForce RTX 3060", "", [32, 32]);
        assert!(!dxc.tuning().sample.is_empty());
        assert!(Device { features: Features::empty(), ..dxc }.tuning().sample.is_empty());
    }
}
