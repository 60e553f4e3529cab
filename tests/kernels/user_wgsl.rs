//! Users' key functions, comparators, and their own shaders that import the workgroup sort.

use std::cmp::Reverse;

use bevy_gpu_sort::{Order, SortError, SortSpec, cpu, gpu::SortBuffers, wgsl::WorkgroupSort};
use fastrand::Rng;

use crate::{
    engines::{DEFAULTS, Engine},
    user_shader::UserShader,
};

const ELEMENT: &str = "struct Element { rank: u32, score: u32, name: u32 }\n";
const LENGTHS: [u32; 7] = [1, 2, 77, 1_024, 2_049, 9_999, 70_001];

type Element = [u32; 3];

fn elements(length: u32) -> Vec<Element> {
    let mut rng = Rng::with_seed(length.into());
    (0..length).map(|name| [rng.u32(..9), rng.u32(..300), name]).collect()
}

/// The elements and their indices, from buffers that may be longer than the spec's capacity.
fn run(engine: &Engine, spec: &SortSpec, input: &[Element]) -> (Vec<Element>, Vec<u32>) {
    let gpu = &engine.gpu;
    let (elements, indices) = (gpu.upload(input), gpu.upload(&vec![u32::MAX; input.len()]));
    let buffers = SortBuffers::new(&elements).values(&indices);
    let sort = engine.sorter.prepare(&spec.clone().with_indices(), buffers).unwrap();
    gpu.run(|encoder| sort.record(&mut encoder.begin_compute_pass(&Default::default())));
    (gpu.download(&elements), gpu.download(&indices))
}

fn check<K: Ord>(spec: impl Fn(u32) -> SortSpec, key: impl Fn(&Element) -> K) {
    for length in LENGTHS {
        let mut expected = elements(length);
        expected.sort_by_key(&key);
        let indices: Vec<_> = expected.iter().map(|element| element[2]).collect();
        for engine in &*DEFAULTS {
            let actual = run(engine, &spec(length), &elements(length));
            assert!(
                actual.0 == expected && actual.1 == indices,
                "{}: {:?}",
                engine.name,
                spec(length)
            );
        }
    }
}

#[test]
fn key_functions_of_both_widths_sort_whole_elements() {
    let float = format!(
        "{ELEMENT}fn key(e: Element) -> f32 {{ return f32(e.score) - 100.0 * f32(e.rank); }}"
    );
    check(
        |length| SortSpec::keys::<f32>(length).descending().key_function(&float),
        |&[rank, score, _]| 100 * rank as i32 - score as i32,
    );
    let wide =
        format!("{ELEMENT}fn key(e: Element) -> vec2<u32> {{ return vec2(e.score, e.rank); }}");
    check(
        |length| SortSpec::keys::<u64>(length).key_function(&wide),
        |&[rank, score, _]| (rank, score),
    );
}

#[test]
fn comparators_sort_stably_in_both_directions() {
    let wgsl = format!(
        "{ELEMENT}fn less(a: Element, b: Element) -> bool {{ return a.rank < b.rank || (a.rank == b.rank && a.score > b.score); }}"
    );
    let key = |&[rank, score, _]: &Element| (rank, Reverse(score));
    check(|length| SortSpec::by_comparator(length, &wgsl), key);
    check(
        |length| SortSpec::by_comparator(length, &wgsl).order(Order::Descending),
        |element| Reverse(key(element)),
    );

    let (mut actual, mut expected, mut names) =
        (elements(99_999), elements(99_999), Vec::from_iter(0..99_999));
    cpu::sort_by(&mut actual, &mut names, |a, b| key(a) < key(b)).unwrap();
    expected.sort_by_key(key);
    assert!(actual == expected && names.into_iter().eq(expected.iter().map(|element| element[2])));
}

#[test]
fn a_comparator_that_is_no_order_ends_and_stays_within_its_count() {
    for less in ["true", "((a.name * 2654435761u + b.score) & 64u) != 0u"] {
        let wgsl = format!("{ELEMENT}fn less(a: Element, b: Element) -> bool {{ return {less}; }}");
        let input = elements(12_000);
        for engine in &*DEFAULTS {
            let (output, indices) = run(engine, &SortSpec::by_comparator(10_001, &wgsl), &input);
            assert!(output[10_001..] == input[10_001..]);
            assert!(indices[10_001..].iter().all(|&index| index == u32::MAX));
        }
    }
}

#[test]
fn a_mistake_in_wgsl_is_an_error_that_shows_its_line() {
    let wgsl = format!(
        "{ELEMENT}fn less(a: Element, b: Element) -> bool {{\n    return a.rnak < b.rank;\n}}"
    );
    let outcome = DEFAULTS[1].sorter.scratch_size(&SortSpec::by_comparator(10, &wgsl));
    let Err(SortError::Shader(message)) = outcome else { panic!("{outcome:?}") };
    assert!(message.contains(":3:") && message.contains("return a.rnak < b.rank;"), "{message}");
}

#[test]
fn the_workgroup_sort_sorts_any_count_by_a_bit_range() {
    let shader = "
        #import bevy_gpu_sort::api::workgroup_sort::{sort_load, sort_store, workgroup_sort}
        #import bevy_gpu_sort::workgroup::thread::Invocation
        @group(0) @binding(0) var<storage, read_write> lists: array<array<vec2<u32>, 600>>;

        @compute @workgroup_size(#{WIDTH})
        fn main(invocation: Invocation, @builtin(global_invocation_id) id: vec3<u32>, @builtin(workgroup_id) group: vec3<u32>) {
            let count = group.x * 25u;
            for (var place = id.x % #{WIDTH}u; place < count; place += #{WIDTH}u) {
                sort_store(place, lists[group.x][place].x, lists[group.x][place].y);
            }
            workgroup_sort(invocation, count, 4u, 13u);
            for (var place = id.x % #{WIDTH}u; place < count; place += #{WIDTH}u) {
                lists[group.x][place] = sort_load(place);
            }
        }";
    let mut rng = Rng::with_seed(1);
    let input: Vec<_> = (0..25 * 600).map(|value| [rng.u32(..), value]).collect();
    let mut expected = input.clone();
    for (group, list) in expected.chunks_mut(600).enumerate() {
        list[..group * 25].sort_by_key(|[key, _]| key >> 4 & 0x1ff);
    }
    for (Engine { name, gpu, .. }, threads) in
        DEFAULTS.iter().flat_map(|engine| [(engine, 64), (engine, 256)])
    {
        let mut defs = WorkgroupSort::new(&gpu.device, threads, 600).unwrap().shader_defs();
        defs.push(("WIDTH", threads));
        let lists = gpu.upload(&input);
        let shader = UserShader::new(gpu, shader, &defs, &[&lists], None);
        gpu.run(|encoder| shader.record(&mut encoder.begin_compute_pass(&Default::default()), 25));
        assert!(gpu.download::<[u32; 2]>(&lists) == expected, "{name}, {threads} threads");
    }
}

#[test]
fn elements_that_are_described_twice_are_refused() {
    let (less, key) = (
        "fn less(a: Element, b: Element) -> bool { return true; }",
        "fn key(e: Element) -> u32 { return 0u; }",
    );
    let [less, key] = [less, key].map(|function| format!("{ELEMENT}{function}"));
    for spec in [
        SortSpec::by_comparator(9, &less).in_records(12, 0),
        SortSpec::keys::<u32>(9).in_records(12, 0).key_function(&key),
    ] {
        assert!(matches!(DEFAULTS[1].sorter.scratch_size(&spec), Err(SortError::Unsupported(_))));
    }
}

#[test]
fn a_function_that_involves_other_threads_is_refused() {
    for (statement, cause) in [
        ("workgroupBarrier();", "`wait` has a barrier"),
        ("if true { storageBarrier(); }", "`wait` has a barrier"),
        ("textureBarrier();", "`wait` has a barrier"),
        ("discard;", "`discard`"),
        ("let slope = dpdx(1.0f);", "a derivative"),
        ("let any = subgroupAny(true);", "SUBGROUP"),
        ("subgroupBarrier();", "SUBGROUP"),
    ] {
        let wgsl = format!(
            "{ELEMENT}fn wait() {{ {statement} }}
            fn less(a: Element, b: Element) -> bool {{ wait(); return a.rank < b.rank; }}
            fn key(e: Element) -> u32 {{ wait(); return e.rank; }}"
        );
        for spec in
            [SortSpec::by_comparator(9, &wgsl), SortSpec::keys::<u32>(9).key_function(&wgsl)]
        {
            let outcome = DEFAULTS[1].sorter.scratch_size(&spec);
            let Err(SortError::Shader(message)) = outcome else {
                panic!("{statement}: {outcome:?}")
            };
            assert!(message.contains(cause), "{message}");
        }
    }
}
