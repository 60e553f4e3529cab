//! Encodes long runs of dispatches a frame ahead, on another thread. wgpu cannot submit commands
//! twice, and thousands of emitters with buffers of their own take it milliseconds to encode.

use std::sync::Arc;

use bevy::{
    prelude::*,
    tasks::{AsyncComputeTaskPool, Task, futures::check_ready},
};

/// Fewer dispatches than this are not worth a pass of their own.
pub(super) const LONG_RUN: usize = 24;

#[derive(PartialEq)]
pub(super) struct Dispatch {
    pub pipeline: wgpu::ComputePipeline,
    pub bind_group: wgpu::BindGroup,
    pub workgroups: UVec2,
}

impl Dispatch {
    pub fn encode(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(self.workgroups.x, self.workgroups.y, 1);
    }
}

pub(super) fn begin_pass(encoder: &mut wgpu::CommandEncoder) -> wgpu::ComputePass<'_> {
    encoder
        .begin_compute_pass(&wgpu::ComputePassDescriptor { label: Some("gpu_sort"), ..default() })
}

struct Run {
    dispatches: Arc<[Dispatch]>,
    /// Only a run that has come twice is expected again.
    commands: Option<Task<wgpu::CommandBuffer>>,
}

/// The long runs of this frame, and those of the last that have not come again.
#[derive(Default)]
pub(super) struct Ahead([Vec<Run>; 2]);

impl Ahead {
    /// The commands for these dispatches, if they are ready.
    pub fn commands(
        &mut self,
        device: &wgpu::Device,
        dispatches: Arc<[Dispatch]>,
    ) -> Option<wgpu::CommandBuffer> {
        let [current, previous] = &mut self.0;
        let Some(known) = previous.iter().position(|run| run.dispatches == dispatches) else {
            current.push(Run { dispatches, commands: None });
            return None;
        };
        let mut run = previous.swap_remove(known);
        let ready = run.commands.as_mut().and_then(check_ready);
        if ready.is_some() || run.commands.is_none() {
            let device = device.clone();
            run.commands = Some(AsyncComputeTaskPool::get().spawn(async move {
                let mut encoder = device.create_command_encoder(&default());
                let mut pass = begin_pass(&mut encoder);
                dispatches.iter().for_each(|dispatch| dispatch.encode(&mut pass));
                drop(pass);
                encoder.finish()
            }));
        }
        current.push(run);
        ready
    }

    pub fn end_frame(&mut self) {
        self.0.swap(0, 1);
        self.0[0].clear();
    }
}
