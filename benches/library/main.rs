//! Times the other kinds of sort, grids and the CPU engine beside their peers, and checks the sorts.
//! docs/performance.md has the method.

mod calls;
mod cpu;
#[path = "../../tests/support/cub.rs"]
mod cub;
#[path = "../../tests/support/gpu.rs"]
mod gpu;
mod grid;
mod layouts;
mod sorts;
#[path = "../../tests/support/timer.rs"]
mod timer;
#[path = "../../tests/support/user_shader.rs"]
mod user_shader;
#[path = "../sort/variant.rs"]
mod variant;

use bevy_gpu_sort::gpu::Sorter;

use crate::{cub::Cub, gpu::Gpu, timer::Timer};

/// Prints tab-separated rows of job, count, sorter and microseconds.
#[derive(argh::FromArgs)]
struct Args {
    /// comma-separated: kinds, comparator, segments, layouts, grid, calls, cpu (default: all)
    #[argh(option, default = "\"kinds,comparator,segments,layouts,grid,calls,cpu\".into()")]
    jobs: String,
    /// comma-separated powers of two, for the counts
    #[argh(option, default = "\"14,16,18,20,22\".into()")]
    powers: String,
    /// words that benches/sort/variant.rs explains
    #[argh(option, default = "\"default\".into()")]
    sorter: String,
    /// the program built from benches/cub.cu
    #[argh(option)]
    cub: Option<std::path::PathBuf>,
    /// passed by `cargo bench`
    #[argh(switch, long = "bench", hidden_help)]
    _bench: bool,
}

struct Bench {
    gpu: Gpu,
    sorter: Sorter,
    timer: Timer,
    cub: Option<Cub>,
}

impl Bench {
    /// One of `frames` calls of `record`, back to back. `restore` comes before, and is not timed.
    fn time(
        &self,
        frames: usize,
        restore: impl Fn(&mut wgpu::CommandEncoder),
        record: impl Fn(&mut wgpu::ComputePass, usize),
    ) -> f64 {
        let once = |_| {
            self.gpu.run(&restore);
            self.timer.time(1, |encoder, _| {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                for frame in 0..frames {
                    self.timer.fence(&mut pass);
                    record(&mut pass, frame);
                }
            })[0]
        };
        self.timer.at_full_speed(|| timer::median((0..5).map(once).collect())) / frames as f64
    }
}

fn report<S: AsRef<str>>(job: &str, count: usize, times: impl IntoIterator<Item = (S, f64)>) {
    times
        .into_iter()
        .for_each(|(sorter, time)| println!("{job}\t{count}\t{}\t{time:.1}", sorter.as_ref()));
}

fn main() {
    let args: Args = argh::from_env();
    let adapter = gpu::adapter();
    eprintln!("{}", adapter.get_info().name);
    let gpu = Timer::device(&adapter);
    let (sorter, timer) = (variant::sorter(&gpu.device, &args.sorter), Timer::new(&gpu));
    let mut bench = Bench { gpu, sorter, timer, cub: args.cub.as_deref().map(Cub::start) };
    for job in args.jobs.split(',') {
        for count in args.powers.split(',').map(|power| 1 << power.parse::<u32>().expect("a power"))
        {
            match job {
                "kinds" => sorts::kinds(&mut bench, count),
                "comparator" => sorts::comparator(&mut bench, count),
                "segments" => sorts::segments(&mut bench, count),
                "layouts" => layouts::run(&bench, count),
                "calls" => calls::run(&bench, count),
                "grid" => grid::run(&mut bench, count),
                "cpu" => cpu::run(count),
                _ => panic!("no job is called `{job}`; see --help"),
            }
        }
    }
}
