//! Measures an app's frames.

use std::{
    path::PathBuf,
    sync::OnceLock,
    time::{Duration, Instant},
};

use bevy::{
    core_pipeline::{
        core_3d::{Transparent3d, TransparentSortingInfo3d},
        schedule::camera_driver,
    },
    diagnostic::{DiagnosticPath, DiagnosticsStore},
    prelude::*,
    render::{
        RenderApp,
        render_phase::ViewSortedRenderPhases,
        renderer::{RenderContext, RenderGraph, RenderGraphSystems},
        settings::WgpuSettings,
    },
};
use bevy_gpu_sort::{
    CustomSorter, GpuSortDiagnostics, SortError,
    gpu::{Sorter, tuning::Tuning},
    prelude::*,
};

use crate::{
    headless,
    timer::{Timer, median},
};

/// The least time for which each app is measured.
pub static SAMPLE_TIME: OnceLock<Duration> = OnceLock::new();

/// A folder with kernels to use in the place of the crate's.
pub static SHADERS: OnceLock<Option<PathBuf>> = OnceLock::new();

fn sorter(device: &wgpu::Device) -> Result<Sorter, SortError> {
    let edit = |path: &str, source: &str| {
        let own = SHADERS
            .wait()
            .as_ref()
            .and_then(|folder| std::fs::read_to_string(folder.join(path)).ok());
        own.unwrap_or_else(|| source.to_owned())
    };
    // SAFETY: whoever passes shaders to the benchmark vouches for them.
    unsafe { Sorter::customized(device, Tuning::for_device(device), edit) }
}

/// Times are medians, in milliseconds.
#[derive(Default)]
pub struct Measurement {
    pub cpu: f64,
    pub gpu: f64,
    pub sort: f64,
    /// In the transparent pass.
    pub draws: usize,
    /// The crate's GPU memory, where the backend reports it.
    pub bytes: Option<u64>,
}

#[derive(Deref, DerefMut)]
pub struct Probe {
    #[deref]
    app: App,
    timer: Timer,
}

#[derive(Resource)]
struct Stamps(wgpu::QuerySet, bool);

fn stamp<const INDEX: u32>(mut context: RenderContext, stamps: Res<Stamps>) {
    if stamps.1 {
        context.command_encoder().write_timestamp(&stamps.0, INDEX);
    }
}

impl Probe {
    pub fn new(settings: WgpuSettings, plugin: Option<GpuSortPlugin>) -> Self {
        Self::of(headless::app(settings, false), plugin)
    }

    pub fn of(mut app: App, plugin: Option<GpuSortPlugin>) -> Self {
        if let Some(plugin) = plugin {
            app.add_plugins(plugin).sub_app_mut(RenderApp).insert_resource(CustomSorter(sorter));
        }
        headless::start(&mut app);
        let [timer, frame_timer] = [(); 2].map(|()| Timer::new(&headless::gpu(app.world())));

        let warm_up = move |stamps: Res<Stamps>| _ = stamps.1.then(|| timer.warm_up());
        let stamps = (
            warm_up,
            stamp::<0>.before(GpuSortSystems::BuildGrids),
            stamp::<2>.in_set(GpuSortSystems::Simulate),
            stamp::<3>.in_set(GpuSortSystems::Consume).before(camera_driver),
            stamp::<1>.after(camera_driver),
        );
        app.sub_app_mut(RenderApp)
            .insert_resource(Stamps(frame_timer.queries.clone(), false))
            .add_systems(RenderGraph, stamps.chain().in_set(RenderGraphSystems::Render));
        Self { app, timer: frame_timer }
    }

    /// `change` runs before each frame, untimed. The CPU time ends when the frame is submitted.
    pub fn measure(&mut self, mut change: impl FnMut(&mut World)) -> Measurement {
        Self::measure_in_turns(std::slice::from_mut(self), |_, world| change(world)).remove(0)
    }

    /// A machine's speed drifts by more than some apps differ, so they take turns frame by frame.
    /// `change` also gets the app's index.
    pub fn measure_in_turns(
        probes: &mut [Self],
        mut change: impl FnMut(usize, &mut World),
    ) -> Vec<Measurement> {
        let at_least = *SAMPLE_TIME.wait() * probes.len() as u32;
        let gpu_times: Vec<_> = (probes.iter_mut().enumerate())
            .map(|(index, probe)| probe.gpu_times(|world| change(index, world)))
            .collect();
        let (start, mut cpu) = (Instant::now(), vec![Vec::new(); probes.len()]);
        while cpu[0].len() < 3 || start.elapsed() < at_least {
            for (index, probe) in probes.iter_mut().enumerate() {
                cpu[index].push(probe.frame(|world| change(index, world)));
            }
        }
        let measurement = |((probe, cpu), (gpu, sort)): ((&Self, _), _)| Measurement {
            cpu: median(cpu),
            gpu,
            sort,
            draws: probe.draws(),
            bytes: headless::gpu_memory(probe.world()),
        };
        probes.iter().zip(cpu).zip(gpu_times).map(measurement).collect()
    }

    /// Of a whole frame and of its sorting. Timestamps cost CPU time, so these frames are not timed on the CPU.
    fn gpu_times(&mut self, mut change: impl FnMut(&mut World)) -> (f64, f64) {
        self.sub_app_mut(RenderApp).world_mut().resource_mut::<Stamps>().1 = true;
        let spans = (0..3).map(|_| {
            self.frame(&mut change);
            self.timer.read(2)
        });
        let (gpu, sort) = spans.map(|spans| (spans[0] / 1e3, spans[1] / 1e3)).unzip();
        self.sub_app_mut(RenderApp).world_mut().resource_mut::<Stamps>().1 = false;
        (median(gpu), median(sort))
    }

    /// The milliseconds of CPU time that one frame takes, after `change`.
    fn frame(&mut self, change: impl FnOnce(&mut World)) -> f64 {
        change(self.world_mut());
        let start = Instant::now();
        self.update();
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        headless::gpu(self.world()).run(|_| ());
        milliseconds
    }

    /// Lets pipelines compile and a change of scene pass through.
    pub fn settle(&mut self) {
        (0..2).for_each(|_| self.update());
    }

    pub fn count(&self, path: DiagnosticPath) -> usize {
        let measurement = self.world().resource::<DiagnosticsStore>().get_measurement(&path);
        measurement.map_or(0, |count| count.value as usize)
    }

    fn draws(&self) -> usize {
        // A mesh that is sorted within itself is also among Bevy's items.
        let mut draws = self.count(GpuSortDiagnostics::DRAWS)
            - self.count(GpuSortDiagnostics::MESHES_SORTED_WITHIN);
        for phase in self
            .sub_app(RenderApp)
            .world()
            .resource::<ViewSortedRenderPhases<Transparent3d>>()
            .values()
        {
            let mut index = 0;
            while let Some((_, item)) = phase.items.get_index(index) {
                draws += usize::from(matches!(
                    item.sorting_info,
                    TransparentSortingInfo3d::Sorted { .. }
                ));
                index += item.batch_range.len().max(1);
            }
        }
        draws
    }
}
