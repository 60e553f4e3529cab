//! Times the GPU sort beside its peers, and checks every result. docs/performance.md has the method.

#[path = "../../tests/support/cub.rs"]
mod cub;
mod frames;
#[path = "../../tests/support/gpu.rs"]
mod gpu;
#[path = "../../tests/support/hard_keys.rs"]
mod hard_keys;
#[path = "../../tests/support/timer.rs"]
mod timer;
mod variant;
mod workload;

use std::{io::Write, path::PathBuf, str::FromStr};

use argh::{FromArgValue, FromArgs};

use crate::{cub::Cub, frames::Frames, timer::Timer, workload::Workload};

/// Times the GPU sort beside its peers, in microseconds.
#[derive(FromArgs)]
struct Args {
    /// comma-separated counts, such as 1000,2^20
    #[argh(option, default = "SIZES.into()")]
    sizes: String,
    /// comma-separated kinds of keys (default: all)
    #[argh(option)]
    keys: Option<String>,
    /// a file of little-endian f32 xyz triples, whose depths are sorted too
    #[argh(option)]
    points: Option<PathBuf>,
    /// pairs (default), indices or keys
    #[argh(option, default = "Output::Pairs")]
    output: Output,
    /// sort by this many low bits
    #[argh(option, default = "32")]
    bits: u32,
    /// sort segments of this length, each by itself
    #[argh(option)]
    segments: Option<Size>,
    /// take the count from the GPU, in a sort of this capacity
    #[argh(option)]
    capacity: Option<Size>,
    /// with --capacity, cut every other frame to a hundredth of the count
    #[argh(switch)]
    jumps: bool,
    /// alone (default) or back_to_back
    #[argh(option, default = "Method::Alone")]
    method: Method,
    /// semicolon-separated: lampshade, or words that variant.rs explains
    #[argh(option, default = "\"default;radix;lampshade\".into()")]
    sorters: String,
    /// the program built from benches/cub.cu, which is timed back to back
    #[argh(option)]
    cub: Option<PathBuf>,
    /// also print what each dispatch adds
    #[argh(switch)]
    profile: bool,
    /// print tab-separated rows instead of a table
    #[argh(switch)]
    tsv: bool,
    /// passed by `cargo bench`
    #[argh(switch, long = "bench", hidden_help)]
    _bench: bool,
}

const SIZES: &str = "2^10,3001,2^12,2^14,40009,2^16,2^18,700001,2^20,3000017,2^22,2^24";

#[derive(Clone, Copy, Debug, PartialEq, FromArgValue)]
enum Output {
    Pairs,
    Indices,
    Keys,
}

#[derive(Clone, Copy, Debug, FromArgValue)]
enum Method {
    /// Timestamps around each sort in its own pass: what a frame pays.
    Alone,
    /// All frames in one pass, which is how a CUDA graph runs them.
    BackToBack,
}

#[derive(Clone, Copy)]
struct Size(u32);

impl FromStr for Size {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("2^") {
            Some(power) => power.parse().map(|power: u32| Self(1 << power)),
            None => text.parse().map(Self),
        }
    }
}

fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn main() {
    let args: Args = argh::from_env();
    let adapter = gpu::adapter();
    let gpu = Timer::device(&adapter);
    let timer = Timer::new(&gpu);
    let accelerated = lampshade::KeyValueSoaSorter::requirements(&adapter).accelerated;
    eprintln!("{}; lampshade's fast path: {accelerated}", adapter.get_info().name);

    let names: Vec<_> = args.sorters.split(';').map(str::trim).collect();
    let sorters = in_parallel(&names, |&name| {
        (name != "lampshade").then(|| variant::sorter(&gpu.device, name))
    });
    let mut cub = args.cub.as_deref().map(Cub::start);
    let points = args.points.as_deref().map(workload::read_points).unwrap_or_default();
    let kinds = args.keys.clone().unwrap_or_else(|| match args.points {
        Some(_) => [workload::NAMES, hard_keys::NAMES, workload::POINT_NAMES].join(","),
        None => [workload::NAMES, hard_keys::NAMES].join(","),
    });

    for kind in kinds.split(',') {
        let counts: Vec<usize> = match kind.starts_with("points") {
            true => vec![points.len()],
            false => {
                args.sizes.split(',').map(|size| size.parse::<Size>().unwrap().0 as usize).collect()
            }
        };
        for count in counts {
            let mut workload =
                Workload::new(kind, count, ((1 << 26) / count).clamp(4, 20), &points);
            if args.jumps {
                workload
                    .frames
                    .iter_mut()
                    .step_by(2)
                    .for_each(|keys| keys.truncate(count.div_ceil(100)));
            }
            let frames = Frames::new(&gpu, &timer, &args, &workload);
            let prepared = in_parallel(&sorters, |sorter| {
                sorter.as_ref().map(|sorter| frames.prepare(sorter))
            });
            let mut times = Vec::new();
            for (&name, sorts) in names.iter().zip(&prepared) {
                let time = match sorts {
                    Some(sorts) => frames.time_ours(sorts, usize::MAX),
                    None => frames.time_lampshade(),
                };
                frames.check(name);
                times.push((name.to_owned(), time));
                if let (true, Some(sorts)) = (args.profile, sorts) {
                    times.extend(profile(&frames, sorts, count as u32));
                }
            }
            times.extend(cub.iter_mut().flat_map(|cub| {
                cub.time(&workload.frames, args.bits, args.output != Output::Keys, &frames.offsets)
            }));
            report(&args, kind, count, &times);
        }
    }
}

/// How much longer the sorts take with each further dispatch.
fn profile(
    frames: &Frames,
    sorts: &[bevy_gpu_sort::gpu::PreparedSort],
    count: u32,
) -> Vec<(String, f64)> {
    let mut before = 0.0;
    let added = |(index, kernel): (usize, &str)| {
        let time = frames.time_ours(sorts, index + 1);
        let name = kernel.rsplit('/').next().unwrap().split(['_', '.']).next().unwrap();
        (format!("+{name}"), time - std::mem::replace(&mut before, time))
    };
    sorts[0].kernels(count).into_iter().enumerate().map(added).collect()
}

fn report(args: &Args, kind: &str, count: usize, times: &[(String, f64)]) {
    let mut out = std::io::stdout().lock();
    if args.tsv {
        for (sorter, time) in times {
            writeln!(
                out,
                "{kind}\t{count}\t{:?}\t{:?}\t{sorter}\t{time:.1}",
                args.output, args.method
            )
            .unwrap();
        }
    } else {
        let cells: String =
            times.iter().map(|(sorter, time)| format!("  {sorter} {time:8.1}")).collect();
        writeln!(out, "{kind:<12} {count:>9}{cells}").unwrap();
    }
}
