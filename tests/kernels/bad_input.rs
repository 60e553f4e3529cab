//! Bad input gives a typed error, where wgpu would panic.

use bevy_gpu_sort::{
    SortError, SortSpec, cpu,
    gpu::{SortBuffers, Sorter},
};
use wgpu::BufferUsages;

use crate::{
    engines::{DEFAULTS, Engine},
    gpu::{Gpu, adapter},
};

#[test]
fn bad_buffers_are_named() {
    let Engine { gpu, sorter, .. } = &DEFAULTS[1];
    let [keys, values, short] = [400, 400, 396].map(|size| gpu.buffer(size, BufferUsages::STORAGE));
    let uniform = gpu.buffer(400, BufferUsages::UNIFORM);
    let with_keys = SortBuffers::new(&keys);
    let with_values = with_keys.values(&values);
    let too_small = |buffer| SortError::BufferTooSmall { buffer, size: 396, needed: 400 };
    let not_storage = |buffer| SortError::NotStorage { buffer };
    let aliased = |first, second| SortError::Aliased { first, second };
    for (buffers, error) in [
        (SortBuffers::new(&short).values(&values), too_small("keys")),
        (with_keys.values(&short), too_small("values")),
        (with_values.count(&short, 99), too_small("count")),
        (SortBuffers::new(&uniform).values(&values), not_storage("keys")),
        (with_keys.values(&uniform), not_storage("values")),
        (with_values.count(&uniform, 0), not_storage("count")),
        (with_keys.values(&keys), aliased("keys", "values")),
        (with_values.count(&keys, 0), aliased("keys", "count")),
        (with_values.count(&values, 0), aliased("values", "count")),
        (with_keys, SortError::MissingValues),
    ] {
        assert_eq!(sorter.prepare(&SortSpec::pairs::<u32>(100), buffers).err(), Some(error));
    }
    let keys_only = sorter.prepare(&SortSpec::keys::<u32>(100), with_values);
    assert_eq!(keys_only.err(), Some(SortError::UnusedValues));
}

#[test]
fn bad_bit_ranges_are_refused_by_both_engines() {
    for (start, end) in [(0, 0), (9, 8), (0, 33), (32, 40)] {
        let spec = SortSpec::keys::<u32>(2).bits(start..end);
        let error = Some(SortError::BadBitRange { start, end, key_bits: 32 });
        assert_eq!(DEFAULTS[1].sorter.scratch_size(&spec).err(), error);
        assert_eq!(cpu::sort(&spec, &mut [2u32, 1]).err(), error);
    }
}

#[test]
fn the_capacity_may_reach_the_binding_limit_but_not_pass_it() {
    let sorter = &DEFAULTS[1].sorter;
    assert!(sorter.scratch_size(&SortSpec::pairs::<u32>(1 << 25)).is_ok());
    for capacity in [(1 << 25) + 1, u32::MAX] {
        let error = SortError::PastDeviceLimit {
            buffer: "keys",
            needed: 4 * u64::from(capacity),
            limit: 128 << 20,
        };
        assert_eq!(sorter.scratch_size(&SortSpec::pairs::<u32>(capacity)), Err(error));
    }
}

#[test]
fn a_cpu_count_past_the_capacity_sorts_nothing() {
    let Engine { gpu, sorter, .. } = &DEFAULTS[1];
    let keys = gpu.upload(&[2u32, 1]);
    let sort = sorter.prepare(&SortSpec::keys::<u32>(2), SortBuffers::new(&keys)).unwrap();
    gpu.run(|encoder| {
        let result = sort.record_first(&mut encoder.begin_compute_pass(&Default::default()), 3);
        assert_eq!(result, Err(SortError::CountPastCapacity { count: 3, capacity: 2 }));
    });
    assert_eq!(gpu.download::<u32>(&keys), [2, 1]);
}

#[test]
fn a_device_without_compute_is_refused() {
    let gpu =
        Gpu::new(&adapter(), wgpu::Features::empty(), wgpu::Limits::downlevel_webgl2_defaults());
    assert!(matches!(
        Sorter::new(&gpu.device),
        Err(SortError::UnsupportedDevice { allowed: 0, .. })
    ));
}

#[test]
fn the_cpu_engine_refuses_slices_that_do_not_match_the_spec() {
    let mut keys = [2u32, 1];
    let pairs = SortSpec::pairs::<u32>(2);
    assert_eq!(
        cpu::sort_by_key(&pairs, &mut keys, &mut [0]),
        Err(SortError::LengthMismatch { keys: 2, values: 1 })
    );
    assert_eq!(cpu::sort(&pairs, &mut keys), Err(SortError::MissingValues));
    assert_eq!(cpu::sort(&SortSpec::keys::<f32>(2), &mut keys), Err(SortError::WrongKeyType));
    assert_eq!(
        cpu::sort(&SortSpec::keys::<u32>(1), &mut keys),
        Err(SortError::CountPastCapacity { count: 2, capacity: 1 })
    );
    assert_eq!(keys, [2, 1]);
}
