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
    for (start, end) in [(9, 8), (0, 33), (32, 40), (33, 33)] {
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
    assert!(sorter.scratch_size(&SortSpec::pairs::<u32>(1 << 25).segments(9)).is_ok());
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

/// Reflection sets fields as a scene does, past every constructor.
#[cfg(feature = "bevy")]
#[test]
fn loaded_values_that_are_out_of_range_are_refused() {
    use bevy::reflect::GetPath;
    use bevy_gpu_sort::{
        CellSize,
        gpu::{GridBuffers, GridSpec},
    };

    let Engine { gpu, sorter, .. } = &DEFAULTS[1];
    let [keys, values, offsets] = [(); 3].map(|()| gpu.upload(&[0u32; 8]));
    let buffers = SortBuffers::new(&keys).values(&values).offsets(&offsets);
    let plain = SortSpec::pairs::<u32>(2).segments(1);
    for (path, numbers) in [
        ("key_bits", &[0, 8, 33, 128, u32::MAX][..]),
        ("bits.start", &[33, u32::MAX]),
        ("bits.end", &[33, u32::MAX]),
        ("values.0", &[0, 3, u32::MAX - 3, u32::MAX]),
        ("segments.0", &[8, u32::MAX]),
    ] {
        for &number in numbers {
            let mut spec = plain.clone();
            *spec.path_mut::<u32>(path).unwrap() = number;
            assert!(sorter.prepare(&spec, buffers).is_err(), "{spec:?}");
            let on_cpu = cpu::sort_segments(&spec, &mut [2u32, 1], &mut [0u32; 2], &[0, 2]);
            assert!(on_cpu.is_err(), "{spec:?}");
        }
    }
    for side in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        let mut spec = GridSpec::new::<[f32; 4]>(2, CellSize::new(1.0).unwrap());
        *spec.cell_size.path_mut::<f32>(".0").unwrap() = side;
        let outcome = sorter.prepare_grid(&spec, GridBuffers::new(&keys));
        assert_eq!(outcome.err(), Some(SortError::BadCellSize(side.to_string())));
    }
}
