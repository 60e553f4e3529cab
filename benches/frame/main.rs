//! Times whole frames of a headless app. docs/performance.md has the method.

mod buffers;
mod controls;
mod first_frames;
mod gameplay;
#[path = "../../tests/support/gpu.rs"]
mod gpu;
#[path = "../../tests/support/headless.rs"]
mod headless;
mod looks;
mod meshes;
mod particles;
mod probe;
mod sprites;
#[expect(dead_code, reason = "Bevy makes the device here, and its graph writes the timestamps")]
#[path = "../../tests/support/timer.rs"]
mod timer;
mod triangles;

use bevy::prelude::*;
use fastrand::Rng;

use crate::probe::Measurement;

/// Times whole frames, and prints tab-separated rows in milliseconds.
#[derive(argh::FromArgs)]
struct Args {
    /// comma-separated: meshes, gpu-culled, mixes (or its parts: groups, among-particles, no-multi-draw), triangles, particles (or just one-emitter), looks, controls, sprites, buffers, gameplay, origins, first-frames (default: all)
    #[argh(option)]
    scenes: Option<String>,
    /// comma-separated counts of entities or particles, ascending
    #[argh(option, default = "\"100,1000,10000,100000,1000000\".into()")]
    sizes: String,
    /// the least time for which each app is measured in each scene (default: 0.25)
    #[argh(option, default = "0.25")]
    seconds: f64,
    /// a folder whose files replace the kernels at the same paths under assets/shaders
    #[argh(option)]
    shaders: Option<std::path::PathBuf>,
    /// passed by `cargo bench`
    #[argh(switch, long = "bench", hidden_help)]
    _bench: bool,
}

fn main() {
    let args: Args = argh::from_env();
    probe::SAMPLE_TIME.get_or_init(|| std::time::Duration::from_secs_f64(args.seconds));
    probe::SHADERS.get_or_init(|| args.shaders);
    let sizes: Vec<usize> =
        args.sizes.split(',').map(|size| size.parse().expect("a count")).collect();
    let at_most = |count: usize| count.min(sizes[sizes.len() - 1]);
    eprintln!("{}", gpu::adapter().get_info().name);
    println!("scene\tcount\tcase\tcpu\tgpu\tsort\tdraws\tbytes");
    for scene in args
        .scenes
        .as_deref()
        .unwrap_or(
            "meshes,gpu-culled,mixes,triangles,particles,looks,controls,sprites,buffers,gameplay,origins,first-frames",
        )
        .replace("mixes", "groups,among-particles,no-multi-draw")
        .split(',')
    {
        match scene {
            "meshes" => meshes::one_group(&sizes, false),
            "gpu-culled" => meshes::one_group(&sizes, true),
            "groups" => meshes::several_groups(at_most(100_000)),
            "among-particles" => meshes::among_particles(),
            "no-multi-draw" => meshes::without_multi_draw(at_most(100_000)),
            "triangles" => triangles::run(at_most(1_000_000)),
            "particles" => particles::run(&sizes),
            "one-emitter" => particles::one_emitter(at_most(1_000_000)),
            "looks" => looks::run(),
            "controls" => controls::run(at_most(100_000)),
            "sprites" => sprites::run(&sizes),
            "buffers" => buffers::run(&sizes),
            "gameplay" => gameplay::run(&sizes),
            "origins" => gameplay::many_origins(&sizes),
            "first-frames" => first_frames::run(),
            _ => panic!("no scene is called `{scene}`"),
        }
    }
}

fn report(
    scene: &str,
    count: usize,
    case: &str,
    Measurement { cpu, gpu, sort, draws, bytes }: &Measurement,
) {
    let bytes = bytes.map(|bytes| bytes.to_string()).unwrap_or_default();
    println!("{scene}\t{count}\t{case}\t{cpu:.3}\t{gpu:.3}\t{sort:.3}\t{draws}\t{bytes}");
}

/// Within a cube that [`eye`] sees whole from any side.
fn random_point(rng: &mut Rng) -> Vec3 {
    Vec3::from_array([(); 3].map(|()| 2.0 * rng.f32() - 1.0))
}

fn eye() -> Transform {
    Transform::from_xyz(0.0, 0.0, 5.0)
}

fn orbit(world: &mut World) {
    for mut camera in world.query_filtered::<&mut Transform, With<Camera>>().iter_mut(world) {
        camera.rotate_around(Vec3::ZERO, Quat::from_rotation_y(0.002));
    }
}
