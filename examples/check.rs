//! Runs every kind of sort on each adapter of this machine, and prints a table for a bug report.
//!
//! `cargo run --release --example check`. `WGPU_BACKEND=dx12` or the like narrows it down.

#[expect(dead_code, reason = "shared with the tests")]
#[path = "../tests/support/gpu.rs"]
mod gpu;
#[path = "../tests/support/user_shader.rs"]
mod user_shader;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use bevy_gpu_sort::{
    CellSize, SortError, SortSpec,
    gpu::{GridBuffers, GridSpec, SortBuffers, Sorter},
    wgsl::WorkgroupSort,
};
use gpu::Gpu;
use pollster::block_on;
use user_shader::UserShader;

const LENGTH: u32 = 100_000;
const OFFSETS: [u32; 5] = [0, 10, 900, 30_000, LENGTH];
const KEY: &str = "alias Element = vec2<u32>; fn key(e: Element) -> u32 { return e.y; }";
const LESS: &str = "alias Element = u32; fn less(a: u32, b: u32) -> bool { return a < b; }";

struct Outcome {
    is_right: bool,
    /// Why the fastest path was not taken.
    fault: Option<SortError>,
    /// To compile and to check.
    start: Duration,
    /// From submitting to the end of the wait.
    run: Duration,
}

fn main() -> ExitCode {
    let descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    let adapters =
        block_on(wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::all()));
    println!(
        "bevy_gpu_sort {} on {}: {} adapters",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        adapters.len()
    );
    let failures = adapters.iter().filter(|adapter| !check(adapter)).count();
    ExitCode::from(u8::from(failures > 0 || adapters.is_empty()))
}

/// Prints the adapter's table, and returns whether no result was wrong or missing.
fn check(adapter: &wgpu::Adapter) -> bool {
    let wgpu::AdapterInfo { name, backend, driver, driver_info, .. } = adapter.get_info();
    println!("\n{name}, {backend}, {driver} {driver_info}");
    let gpu = &Gpu::new(adapter, adapter.features() & wgpu::Features::SUBGROUP, adapter.limits());
    let Ok(sorter) = &Sorter::new(&gpu.device).inspect_err(|error| println!("{error}")) else {
        return true;
    };
    println!("{:<16}{:>9}{:>11}{:>10}  Result", "Sort", "Elements", "Start, ms", "Run, ms");
    let mut all_right = true;
    let mut report = |name: &str, length: u32, outcome: Result<Outcome, SortError>| {
        all_right &= outcome.as_ref().is_ok_and(|outcome| outcome.is_right);
        print!("{name:<16}{length:>9}");
        match outcome {
            Ok(Outcome { is_right, fault, start, run }) => println!(
                "{:>11}{:>10.2}  {}{}",
                start.as_millis(),
                run.as_secs_f64() * 1e3,
                if is_right { "right" } else { "WRONG" },
                fault.map_or(String::new(), |fault| format!(", on a slower path since {fault}")),
            ),
            Err(error) => println!("{:>21}  FAILED: {error}", ""),
        }
    };

    type Describe = fn(u32) -> SortSpec;
    // With the words of an element. Read as one little-endian number, those from `key` on are its key.
    let kinds: [(&str, u32, Describe, usize, usize); 9] = [
        ("small", 1_000, SortSpec::keys::<u32>, 1, 0),
        ("medium", LENGTH, SortSpec::keys::<f32>, 1, 0),
        ("large", 1_000_000, SortSpec::keys::<u32>, 1, 0),
        ("radix passes", LENGTH, |length| SortSpec::keys::<u32>(length).bits(22..30), 1, 0),
        ("segments", LENGTH, |length| SortSpec::keys::<u32>(length).segments(4), 1, 0),
        ("64-bit keys", LENGTH, SortSpec::keys::<u64>, 2, 0),
        ("records", LENGTH, |length| SortSpec::keys::<u32>(length).in_records(12, 8), 3, 2),
        ("key function", LENGTH, |length| SortSpec::keys::<u32>(length).key_function(KEY), 2, 1),
        ("comparator", LENGTH, |length| SortSpec::by_comparator(length, LESS), 1, 0),
    ];
    for (name, length, describe, width, key) in kinds {
        let words = random_words(length as usize * width);
        let ignored_bits = if name == "radix passes" { 22 } else { 0 };
        let number = |element: &[u32]| {
            element[key..].iter().rfold(0, |high, &low| high << 32 | u64::from(low))
        };
        let keys = words.chunks(width).map(|element| number(element) >> ignored_bits);
        let offsets = (name == "segments").then_some(&OFFSETS[..]);
        report(name, length, sort(gpu, sorter, describe(length), &words, keys.collect(), offsets));
    }
    report("grid", 10_000, grid(gpu, sorter));
    report("in a workgroup", 256, workgroup_sort(gpu));
    all_right
}

/// Of 30 bits, so that they are in the same order as floats.
fn random_words(length: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..length).map(|_| rng.u32(..1 << 30)).collect()
}

fn timed(gpu: &Gpu, record: impl FnOnce(&mut wgpu::ComputePass)) -> Duration {
    // Uploads are not part of it.
    gpu.run(|_| ());
    let start = Instant::now();
    gpu.run(|encoder| record(&mut encoder.begin_compute_pass(&Default::default())));
    start.elapsed()
}

fn sort(
    gpu: &Gpu,
    sorter: &Sorter,
    spec: SortSpec,
    words: &[u32],
    keys: Vec<u64>,
    offsets: Option<&[u32]>,
) -> Result<Outcome, SortError> {
    let mut expected = Vec::from_iter(0..keys.len() as u32);
    let [elements, indices, offset_buffer] =
        [words, &expected, &OFFSETS].map(|words| gpu.upload(words));
    for ends in offsets.unwrap_or(&[0, keys.len() as u32]).windows(2) {
        expected[ends[0] as usize..ends[1] as usize].sort_by_key(|&index| keys[index as usize]);
    }
    let buffers = SortBuffers::new(&elements).values(&indices);
    let buffers = if offsets.is_some() { buffers.offsets(&offset_buffer) } else { buffers };

    let start = Instant::now();
    let sort = block_on(sorter.prepare_checked(&gpu.queue, &spec.with_indices(), buffers))?;
    let (start, run) = (start.elapsed(), timed(gpu, |pass| sort.record(pass)));
    let is_right = gpu.download::<u32>(&indices) == expected;
    Ok(Outcome { is_right, fault: sort.fallback_cause().cloned(), start, run })
}

/// Points in a row, each of which sums the indices of its neighbours.
fn grid(gpu: &Gpu, sorter: &Sorter) -> Result<Outcome, SortError> {
    let shader = "
        #import bevy_gpu_sort::api::grid::{neighbours_begin, neighbours_next}
        @group(0) @binding(0) var<storage, read_write> sums: array<u32>;

        @compute @workgroup_size(100)
        fn main(@builtin(global_invocation_id) id: vec3<u32>) {
            var query = neighbours_begin(vec3(0.0, f32(id.x), 0.0), 20.5);
            while neighbours_next(&query) { sums[id.x] += query.index; }
        }";
    let points = gpu.upload(&Vec::from_iter((0..10_000).map(|y| [0.0, y as f32, 0.0])));
    let (spec, sums) =
        (GridSpec::new::<[f32; 3]>(10_000, CellSize::new(20.0)?), gpu.upload(&[0u32; 10_000]));

    let start = Instant::now();
    let grid = block_on(sorter.prepare_grid_checked(&gpu.queue, &spec, GridBuffers::new(&points)))?;
    let shader = UserShader::new(gpu, shader, &[], &[&sums], Some(&grid));
    let start = start.elapsed();
    let run = timed(gpu, |pass| {
        grid.record(pass);
        shader.record(pass, 100);
    });
    let expected =
        (0..10_000u32).map(|y| (y.saturating_sub(20)..(y + 21).min(10_000)).sum::<u32>());
    let is_right = expected.eq(gpu.download::<u32>(&sums));
    Ok(Outcome { is_right, fault: grid.fallback_cause().cloned(), start, run })
}

fn workgroup_sort(gpu: &Gpu) -> Result<Outcome, SortError> {
    let shader = "
        #import bevy_gpu_sort::api::workgroup_sort::{sort_load, sort_store, workgroup_sort}
        #import bevy_gpu_sort::workgroup::thread::Invocation
        @group(0) @binding(0) var<storage, read_write> words: array<u32>;

        @compute @workgroup_size(256)
        fn main(invocation: Invocation, @builtin(global_invocation_id) id: vec3<u32>) {
            sort_store(id.x, words[id.x], 0u);
            workgroup_sort(invocation, 256u, 0u, 8u);
            words[id.x] = sort_load(id.x).x;
        }";
    let mut expected = random_words(256);
    let words = gpu.upload(&expected);
    expected.sort_by_key(|word| word % 256);

    let start = Instant::now();
    let defs = WorkgroupSort::new(&gpu.device, 256, 256)?.shader_defs();
    let shader = UserShader::new(gpu, shader, &defs, &[&words], None);
    let (start, run) = (start.elapsed(), timed(gpu, |pass| shader.record(pass, 1)));
    Ok(Outcome { is_right: gpu.download::<u32>(&words) == expected, fault: None, start, run })
}
