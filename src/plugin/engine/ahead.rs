//! Encodes what repeats from frame to frame a frame ahead, on another thread. wgpu cannot submit
//! commands twice, and encoding them is most of what the plugin costs the render thread.

use std::{ops::Range, sync::Arc};

use bevy::{prelude::*, render::renderer::RenderContext};

use super::errand::Errand;
use crate::gpu::PreparedSort;

/// Fewer dispatches than this are not worth a pass of their own, unless they are all.
const LONG_RUN: usize = 24;

#[derive(PartialEq)]
pub(crate) struct Dispatch {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) bind_group: Arc<wgpu::BindGroup>,
    pub(super) workgroups: UVec2,
}

pub(super) enum Job {
    Dispatch(Dispatch),
    Series(Arc<[Dispatch]>),
    /// With a count that is within its capacity.
    Sort(Arc<PreparedSort>, u32),
}

impl Job {
    fn repeats(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Dispatch(a), Self::Dispatch(b)) => a == b,
            (Self::Series(a), Self::Series(b)) => Arc::ptr_eq(a, b),
            (Self::Sort(a, m), Self::Sort(b, n)) => Arc::ptr_eq(a, b) && m == n,
            _ => false,
        }
    }

    fn dispatches(&self) -> &[Dispatch] {
        match self {
            Self::Dispatch(dispatch) => std::slice::from_ref(dispatch),
            Self::Series(series) => series,
            Self::Sort(..) => &[],
        }
    }
}

fn encode_pass(encoder: &mut wgpu::CommandEncoder, jobs: &[Job]) {
    let descriptor = wgpu::ComputePassDescriptor { label: Some("gpu_sort"), ..default() };
    let mut pass = encoder.begin_compute_pass(&descriptor);
    for job in jobs {
        for Dispatch { pipeline, bind_group, workgroups } in job.dispatches() {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &**bind_group, &[]);
            pass.dispatch_workgroups(workgroups.x, workgroups.y, 1);
        }
        if let Job::Sort(sort, count) = job {
            sort.record_first(&mut pass, *count).expect("a count within the capacity");
        }
    }
}

/// The longest run of `jobs` that is as in `earlier`, if it is worth encoding by itself.
fn repeated(jobs: &[Job], earlier: &[Job]) -> Option<Range<usize>> {
    let (mut start, mut length, mut longest) = (0, 0, (0, 0..0));
    for (index, (job, earlier)) in jobs.iter().zip(earlier).enumerate() {
        if !job.repeats(earlier) {
            (start, length) = (index + 1, 0);
            continue;
        }
        length += job.dispatches().len().max(1);
        if length > longest.0 {
            longest = (length, start..index + 1);
        }
    }
    let (length, run) = longest;
    (length >= LONG_RUN || length > 0 && run.len() == jobs.len()).then_some(run)
}

#[derive(Default)]
pub(super) struct Ahead {
    /// The latest.
    jobs: Arc<[Job]>,
    /// For those of them that have come twice.
    commands: Option<(Range<usize>, Errand<wgpu::CommandBuffer>)>,
    /// In this frame.
    is_used: bool,
}

impl Ahead {
    pub fn encode(&mut self, jobs: Vec<Job>, context: &mut RenderContext) {
        let device = context.render_device().wgpu_device().clone();
        let ready = self.exchange(jobs, device);
        let (run, commands) = ready.map_or((0..0, None), |(run, it)| (run, Some(it)));
        let encode_now = |jobs: &[Job], context: &mut RenderContext| {
            if !jobs.is_empty() {
                encode_pass(context.command_encoder(), jobs);
            }
        };
        encode_now(&self.jobs[..run.start], context);
        commands.into_iter().for_each(|commands| context.add_command_buffer(commands));
        encode_now(&self.jobs[run.end..], context);
    }

    /// Returns the commands that are ready for some of these jobs, and starts on the next frame's.
    fn exchange(
        &mut self,
        jobs: Vec<Job>,
        device: wgpu::Device,
    ) -> Option<(Range<usize>, wgpu::CommandBuffer)> {
        let run = repeated(&jobs, &self.jobs);
        (self.jobs, self.is_used) = (jobs.into(), true);
        self.commands.take_if(|(known, _)| Some(&*known) != run.as_ref());
        let run = run?;
        let ready = self.commands.as_mut().and_then(|(_, errand)| errand.take_outcome());
        if ready.is_some() || self.commands.is_none() {
            let (jobs, own) = (self.jobs.clone(), run.clone());
            let errand = Errand::start(move || {
                let mut encoder = device.create_command_encoder(&default());
                encode_pass(&mut encoder, &jobs[own]);
                encoder.finish()
            });
            self.commands = Some((run.clone(), errand));
        }
        Some((run, ready?))
    }

    pub fn end_frame(&mut self) {
        if !std::mem::take(&mut self.is_used) && !self.jobs.is_empty() {
            *self = default();
        }
    }
}
