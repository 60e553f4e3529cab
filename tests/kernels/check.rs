//! A driver that refuses or miscompiles a kernel, played by sabotaged ones, still gives right results.

use bevy_gpu_sort::{
    CellSize, SortError, SortSpec,
    gpu::{
        GridBuffers, GridSpec, PreparedSort, SortBuffers,
        tuning::{Shape, Tuning},
    },
};
use fastrand::Rng;

use crate::{
    case::random_keys,
    engines::{BASELINE, DEFAULTS, Engine, FULL},
};

const LENGTH: u32 = 20_000;
const REFUSED: (&str, &str) = ("@workgroup_size(THREADS)", "@workgroup_size(THREADS * 8u)");
const SCATTER: &str = "kernels/radix/scatter.wgsl";

/// In the files whose paths start as given, one text is replaced by another.
fn sabotaged(edits: &[(&str, &str, &str)]) -> Engine {
    let edited = std::cell::Cell::new(0);
    let engine = Engine::edited(
        "sabotaged",
        &FULL,
        |tuning| tuning.small = vec![Shape { threads: 256, items: 4 }],
        |path, source| {
            let edits = edits
                .iter()
                .enumerate()
                .filter(|(_, (start, text, _))| path.starts_with(start) && source.contains(text));
            edits.fold(source.to_owned(), |source, (index, (_, text, instead))| {
                edited.set(edited.get() | 1 << index);
                source.replace(text, instead)
            })
        },
    );
    assert_eq!(edited.get(), (1 << edits.len()) - 1, "a text to replace is gone");
    engine
}

fn checked(
    engine: &Engine,
    spec: &SortSpec,
    buffers: SortBuffers,
) -> Result<PreparedSort, SortError> {
    pollster::block_on(engine.sorter.prepare_checked(&engine.gpu.queue, spec, buffers))
}

/// Prepares a sort of indices in the given way, and makes sure that it is right.
fn right_sort(
    engine: &Engine,
    length: u32,
    prepare: impl Fn(&Engine, &SortSpec, SortBuffers) -> Result<PreparedSort, SortError>,
) -> Result<PreparedSort, SortError> {
    let input = random_keys(&mut Rng::with_seed(1), length, 4);
    let [keys, indices] = [(); 2].map(|()| engine.gpu.upload(&input));
    let sort = prepare(
        engine,
        &SortSpec::indices::<u32>(length),
        SortBuffers::new(&keys).values(&indices),
    )?;
    engine.gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
    let mut expected = Vec::from_iter(0..length);
    expected.sort_by_key(|&index| input[index as usize]);
    assert!(engine.gpu.download::<u32>(&indices) == expected);
    Ok(sort)
}

fn unchecked(
    engine: &Engine,
    spec: &SortSpec,
    buffers: SortBuffers,
) -> Result<PreparedSort, SortError> {
    engine.sorter.prepare(spec, buffers)
}

fn takes_radix_passes(sort: &PreparedSort) -> bool {
    sort.kernels(100).contains(&SCATTER)
}

#[test]
fn a_sound_device_passes_the_check_of_every_kind_of_sort() {
    let element = "struct Element { a: u32, b: u32, c: u32 }";
    let key = format!("{element} fn key(e: Element) -> vec2<u32> {{ return vec2(e.c, e.b); }}");
    let less = format!("{element} fn less(a: Element, b: Element) -> bool {{ return a.b > b.b; }}");
    let radix = Engine::new("radix", &BASELINE, |tuning| *tuning = tuning.radix_only());
    let gpu = &radix.gpu;
    let [keys, values, words] = [(); 3].map(|()| gpu.upload(&[0u32; 3 * LENGTH as usize]));
    let keys = SortBuffers::new(&keys);
    let pairs = keys.values(&values);
    for (spec, buffers) in [
        (SortSpec::keys::<u32>(0), keys),
        (SortSpec::keys::<i32>(1), keys),
        (SortSpec::indices::<f32>(LENGTH).descending(), pairs.count(&words, 0)),
        (SortSpec::pairs::<u32>(LENGTH).bits(3..9), pairs),
        (SortSpec::indices::<u32>(LENGTH).segments(5), pairs.offsets(&words)),
        (SortSpec::keys::<f64>(LENGTH).in_records(12, 4).with_values(8), pairs),
        (SortSpec::keys::<i64>(LENGTH).key_function(&key), keys),
        (SortSpec::by_comparator(LENGTH, &less).descending().with_indices(), pairs),
    ] {
        for engine in [&DEFAULTS[1], &radix] {
            let sort =
                checked(engine, &spec, buffers).unwrap_or_else(|error| panic!("{spec:?}: {error}"));
            assert_eq!(sort.fallback_cause(), None, "{spec:?}");
        }
    }
}

#[test]
fn radix_passes_stand_in_for_a_refused_kernel() {
    let engine = sabotaged(&[("kernels/small.wgsl", REFUSED.0, REFUSED.1)]);
    for prepare in [unchecked, checked] {
        let sort = right_sort(&engine, 200, prepare).unwrap();
        assert!(takes_radix_passes(&sort));
        assert!(matches!(
            sort.fallback_cause(),
            Some(SortError::KernelRefused { kernel: "kernels/small.wgsl", .. })
        ));
    }
}

#[test]
fn a_refused_kernel_without_a_stand_in_is_an_error() {
    let engine = sabotaged(&[("kernels/", REFUSED.0, REFUSED.1)]);
    for prepare in [unchecked, checked] {
        let error = right_sort(&engine, 200, prepare).err().unwrap();
        assert!(matches!(error, SortError::KernelRefused { .. }), "{error}");
    }
}

#[test]
fn a_fault_in_a_rare_branch_is_found() {
    // Each still tells all elements apart, so the rounds end.
    for (length, text, instead) in [
        (200, "(&shortfall, missing)", "(&shortfall, 0u)"),
        (1_000, "((fractions[item] >> 1u)", "((~fractions[item] >> 1u)"),
        (
            1_000,
            "states[item] += bits * ONE_TURN;",
            "states[item] += bits * ONE_TURN; fractions[item] ^= 1u << 31u;",
        ),
    ] {
        let sort =
            right_sort(&sabotaged(&[("workgroup/sort.wgsl", text, instead)]), length, checked)
                .unwrap();
        let Some(SortError::FailedCheck { adapter, .. }) = sort.fallback_cause() else {
            panic!("{text}: {:?}", sort.fallback_cause());
        };
        assert_eq!(*adapter, FULL.device.adapter_info().name);
        assert!(takes_radix_passes(&sort));
    }
}

fn checked_pairs(engine: &Engine, spec: SortSpec, length: u32) -> PreparedSort {
    let [keys, values] = [(); 2].map(|()| engine.gpu.upload(&vec![0u64; length as usize]));
    let sort = checked(engine, &spec, SortBuffers::new(&keys).values(&values)).unwrap();
    assert!(sort.kernels(length).contains(&SCATTER), "{spec:?}");
    sort
}

#[test]
fn a_fault_in_the_merge_of_overfull_cells_is_found() {
    const MERGE: &str = "kernels/sample/merge.wgsl";
    // Only a merge of several passes gets here.
    let pass_on = "pass_on(addresses, placement, wanted, start);";
    let engine = sabotaged(&[
        (MERGE, pass_on, &format!("{pass_on} source_values[addresses[0]] = 0u;")),
        (MERGE, "mark_run, tile_at}", "mark_run, source_values, tile_at}"),
    ]);
    let sort = checked_pairs(&engine, SortSpec::pairs::<f32>(50_000), 50_000);
    let input = match sort.fallback_cause() {
        Some(SortError::FailedCheck { input, .. }) => Some(*input),
        _ => None,
    };
    // Some devices never get the sample sort.
    let has_merge = !Tuning::for_device(&FULL.device).sample.is_empty();
    assert_eq!(input, has_merge.then_some("an overfull cell"));
}

#[test]
fn a_fault_in_the_low_words_of_keys_is_found() {
    let edit =
        ("workgroup/sort.wgsl", "(elements.low_words[item] <<", "(~elements.low_words[item] <<");
    let sort = checked_pairs(&sabotaged(&[edit]), SortSpec::pairs::<u64>(200), 200);
    assert!(matches!(sort.fallback_cause(), Some(SortError::FailedCheck { .. })));
}

#[test]
fn the_check_goes_down_to_no_subgroups_and_then_gives_up() {
    let no_small_sort = (
        "kernels/small.wgsl",
        "sort_in_place(element_count());",
        "sort_in_place(element_count() / 2u);",
    );
    let store = "keys_out[destinations[item]] = tile[item];";
    let with_subgroups = format!("\n#ifndef SORT_SUBGROUPS\n{store}\n#endif\n");
    let engine = sabotaged(&[no_small_sort, (SCATTER, store, &with_subgroups)]);
    assert!(takes_radix_passes(&right_sort(&engine, 200, checked).unwrap()));

    let engine = sabotaged(&[no_small_sort, (SCATTER, store, "")]);
    assert!(matches!(right_sort(&engine, 200, checked), Err(SortError::FailedCheck { .. })));
    let points = engine.gpu.upload(&[[0f32; 3]; 200]);
    let spec = GridSpec::new::<[f32; 3]>(200, CellSize::new(1.0).unwrap());
    let grid =
        engine.sorter.prepare_grid_checked(&engine.gpu.queue, &spec, GridBuffers::new(&points));
    assert!(matches!(pollster::block_on(grid), Err(SortError::FailedCheck { .. })));
}
