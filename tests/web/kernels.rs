//! The sorts and grids on plain wgpu. A browser is stricter than naga about WGSL.

use bevy_gpu_sort::{
    CellSize, GridAxes, Order, SortError, SortSpec,
    gpu::{GridBuffers, GridSpec, SortBuffers, Sorter, tuning::Tuning},
    wgsl::{self, WorkgroupSort},
};
use fastrand::Rng;

use crate::{
    async_test, browser,
    case::{Case, Count, Data, KeyType, Options, PAIRS, Values, random_keys},
    engines::Engine,
    user_shader::UserShader,
};

const ELEMENT: &str = "struct Element { high: u32, low: u32 }\n";

/// Runs `test`, and fails on anything that the browser rejects.
async fn with_engine(test: impl AsyncFnOnce(&Engine)) {
    let (.., gpu) = browser::connect(wgpu::Backends::BROWSER_WEBGPU).await;
    let errors = gpu.device.push_error_scope(wgpu::ErrorFilter::Validation);
    test(&Engine { name: "browser", sorter: Sorter::new(&gpu.device).unwrap(), gpu }).await;
    if let Some(error) = errors.pop().await {
        panic!("{error}");
    }
}

/// Sorts of two-word elements by their first word and then their second.
fn by_both_words(capacity: u32) -> [SortSpec; 2] {
    let key = "fn key(e: Element) -> vec2<u32> { return vec2(e.low, e.high); }";
    let less = "fn less(a: Element, b: Element) -> bool {
        return a.high < b.high || (a.high == b.high && a.low < b.low);
    }";
    [
        SortSpec::keys::<u64>(capacity).key_function(&format!("{ELEMENT}{key}")),
        SortSpec::by_comparator(capacity, &format!("{ELEMENT}{less}")),
    ]
}

#[async_test]
async fn keys_sort_as_the_standard_library_sorts_them() {
    with_engine(async |engine| {
        let depths = Options { key: KeyType::F32, order: Order::Descending, ..PAIRS };
        for (length, options) in [
            (1_000, PAIRS),
            (70_001, Options { values: Values::Indices, count: Count::Gpu(66_666), ..depths }),
            (30_000, Options { bits: 3..11, ..PAIRS }),
            (600_000, PAIRS),
        ] {
            let case = Case::new(options, random_keys(&mut Rng::with_seed(1), length, 2));
            let (sort, buffers) = case.prepare(engine);
            let [keys, values] =
                browser::run(&engine.gpu, |pass| sort.record(pass), buffers.each_ref()).await;
            case.assert_right(engine.name, &Data { keys, values });
        }
    })
    .await;
}

#[async_test]
async fn key_functions_comparators_and_segments_sort() {
    with_engine(async |Engine { gpu, sorter, .. }| {
        let words = random_keys(&mut Rng::with_seed(2), 2 * 9_000, 4);
        let [by_key, by_comparator] = by_both_words(9_000);
        for (spec, offsets) in [
            (by_key.clone(), &[0, 9_000][..]),
            (by_comparator, &[0, 9_000]),
            (by_key.segments(3), &[0, 10, 10, 9_000]),
        ] {
            let (elements, offset_buffer) = (gpu.upload(&words), gpu.upload(offsets));
            let buffers = SortBuffers::new(&elements);
            let buffers = if offsets.len() > 2 { buffers.offsets(&offset_buffer) } else { buffers };
            let sort = sorter.prepare(&spec, buffers).unwrap();
            let [sorted] = browser::run(gpu, |pass| sort.record(pass), [&elements]).await;
            let mut expected = words.as_chunks::<2>().0.to_vec();
            offsets.windows(2).for_each(|ends| expected[ends[0] as usize..ends[1] as usize].sort());
            assert!(sorted == expected.concat(), "{spec:?}");
        }
    })
    .await;
}

#[async_test]
async fn a_user_s_shader_queries_a_grid_and_sorts_in_its_workgroup() {
    let shader = "
        #import bevy_gpu_sort::api::grid::{neighbours_begin, neighbours_next}
        #import bevy_gpu_sort::api::workgroup_sort::{sort_load, sort_store, workgroup_sort}
        #import bevy_gpu_sort::workgroup::thread::Invocation
        @group(0) @binding(0) var<storage, read_write> crowding: array<u32>;

        @compute @workgroup_size(64)
        fn main(invocation: Invocation, @builtin(global_invocation_id) id: vec3<u32>) {
            var query = neighbours_begin(vec3(0.0), 63.5 - f32(id.x));
            var count = 0u;
            while neighbours_next(&query) { count += 1u; }
            sort_store(id.x, count, 0u);
            workgroup_sort(invocation, 64u, 0u, 32u);
            crowding[id.x] = sort_load(id.x).x;
        }";
    with_engine(async |Engine { gpu, sorter, .. }| {
        let points = gpu.upload(&Vec::from_iter((0..5_000).map(|x| [x as f32, 0.0, 0.0])));
        let spec = GridSpec::new::<[f32; 3]>(5_000, CellSize::new(16.0).unwrap());
        let grid = sorter.prepare_grid(&spec, GridBuffers::new(&points)).unwrap();
        let defs = WorkgroupSort::new(&gpu.device, 64, 64).unwrap().shader_defs();
        let crowding = gpu.upload(&[0u32; 64]);
        let shader = UserShader::new(gpu, shader, &defs, &[&crowding], Some(&grid));
        let record = |pass: &mut wgpu::ComputePass| {
            grid.record(pass);
            shader.record(pass, 1);
        };
        assert_eq!(browser::run(gpu, record, [&crowding]).await, [Vec::from_iter(1..=64)]);
    })
    .await;
}

#[async_test]
async fn layout_attributes_reach_the_browser() {
    const SPACED: &str = "struct Element { @size(8) k: u32 }\n";
    with_engine(async |Engine { gpu, sorter, .. }| {
        let less =
            format!("{SPACED}fn less(a: Element, b: Element) -> bool {{ return a.k < b.k; }}");
        let elements = gpu.upload(&[3u32, 30, 2, 20, 1, 10]);
        let sort = sorter
            .prepare(&SortSpec::by_comparator(3, &less), SortBuffers::new(&elements))
            .unwrap();
        let shader = format!(
            "{SPACED}@group(0) @binding(0) var<storage, read_write> elements: array<Element>;
            @compute @workgroup_size(1) fn main() {{ elements[1].k = 99u; }}"
        );
        assert_eq!(wgsl::compose(&shader, &[]).is_err(), cfg!(target_family = "wasm"));
        let text = wgpu::ShaderSource::Wgsl(wgsl::compose_text(&shader, &[]).unwrap().into());
        let shader = UserShader::composed(gpu, text, &[&elements], None);
        let record = |pass: &mut wgpu::ComputePass| {
            sort.record(pass);
            shader.record(pass, 1);
        };
        assert_eq!(browser::run(gpu, record, [&elements]).await, [[1, 10, 99, 20, 3, 30]]);
    })
    .await;
}

#[async_test]
async fn the_check_passes_a_sound_kernel_and_replaces_a_refused_one() {
    with_engine(async |Engine { gpu, sorter, .. }| {
        let spoil = |path: &str, source: &str| match path {
            "kernels/small.wgsl" => source.replace("size(THREADS)", "size(THREADS * 8u)"),
            _ => source.to_owned(),
        };
        // SAFETY: the spoiled kernel never runs.
        let spoiled =
            unsafe { Sorter::customized(&gpu.device, Tuning::for_device(&gpu.device), spoil) };
        for (sorter, is_refused) in [(sorter, false), (&spoiled.unwrap(), true)] {
            let (spec, keys) = (SortSpec::keys::<u32>(3), gpu.upload(&[3u32, 1, 2]));
            let sort =
                sorter.prepare_checked(&gpu.queue, &spec, SortBuffers::new(&keys)).await.unwrap();
            let cause = sort.fallback_cause();
            assert_eq!(
                cause.map(|cause| matches!(cause, SortError::KernelRefused { .. })),
                is_refused.then_some(true),
                "{cause:?}"
            );
            assert_eq!(browser::run(gpu, |pass| sort.record(pass), [&keys]).await, [[1, 2, 3]]);
        }
    })
    .await;
}

/// Each row of the tuning table, and each way to describe keys, values and counts.
#[async_test]
async fn every_kernel_compiles() {
    with_engine(async |Engine { gpu, sorter, .. }| {
        let tuning = Tuning::for_device(&gpu.device);
        let rows = tuning.sample.iter().map(|row| row.up_to);
        let capacities = tuning.small.iter().map(|shape| shape.tile()).chain(rows);
        let key_types = [SortSpec::keys::<u32>, SortSpec::keys::<f32>];
        let mut specs =
            Vec::from_iter(capacities.zip(key_types.iter().cycle()).map(|(it, new)| new(it)));
        let [integers, floats] = key_types.map(|new| new(9_000));
        specs.extend([
            integers.bits(0..8),
            SortSpec::keys::<u32>(1 << 22).bits(0..16),
            floats.in_records(8, 4),
        ]);
        specs.extend([SortSpec::keys::<u64>(9_000), SortSpec::keys::<f64>(9_000)]);
        specs.extend(by_both_words(9_000));
        let segmented = [SortSpec::keys::<u32>, SortSpec::keys::<f32>, SortSpec::keys::<u64>];

        let [keys, values, words] =
            [(); 3].map(|()| gpu.buffer(4 << 24, wgpu::BufferUsages::STORAGE));
        let buffers = SortBuffers::new(&keys);
        let segmented = segmented.map(|new| (new(9_000).segments(1), buffers.offsets(&words)));
        // A software driver takes seconds over each, so kinds of values and of counts take turns.
        for (turn, (spec, buffers)) in
            specs.into_iter().map(|spec| (spec, buffers)).chain(segmented).enumerate()
        {
            let buffers = if turn % 4 < 2 { buffers } else { buffers.count(&words, 0) };
            let (spec, buffers) = match turn % 3 {
                0 => (spec, buffers),
                1 => (spec.with_indices(), buffers.values(&values)),
                _ => (spec.with_values(4), buffers.values(&values)),
            };
            sorter.prepare(&spec, buffers).unwrap();
            browser::finish(gpu).await;
        }
        sorter
            .prepare(&SortSpec::keys::<u32>(9_000).with_values(16), buffers.values(&values))
            .unwrap();

        for options in [0b0000, 0b0110, 0b1001, 0b1111] {
            let has = |bit: u32| options >> bit & 1 == 1;
            let spec = GridSpec {
                axes: if has(0) { GridAxes::Xy } else { GridAxes::Xyz },
                gathers: has(1),
                ..GridSpec::new::<[f32; 4]>(9_000, CellSize::new(1.0).unwrap())
            };
            let [alive, count] = [2, 3].map(|bit| has(bit).then_some((&words, 0)));
            sorter.prepare_grid(&spec, GridBuffers { elements: &keys, alive, count }).unwrap();
        }
    })
    .await;
}
