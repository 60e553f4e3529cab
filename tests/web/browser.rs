//! Getting a device and its results without blocking the page.

use std::sync::mpsc::{Receiver, channel};

use wgpu::{
    Backends, BufferUsages,
    rwh::{DisplayHandle, HandleError, HasDisplayHandle},
};

use crate::gpu::Gpu;

/// Waits for the GPU, and lets the browser deliver its results.
pub async fn finish(gpu: &Gpu) {
    let (sender, done) = channel();
    gpu.queue.on_submitted_work_done(move || sender.send(()).unwrap());
    wait_for(gpu, &done).await;
}

async fn wait_for<T>(gpu: &Gpu, receiver: &Receiver<T>) -> T {
    loop {
        #[cfg(target_family = "wasm")]
        gloo_timers::future::TimeoutFuture::new(1).await;
        gpu.device.poll(wgpu::PollType::Poll).unwrap();
        if let Ok(message) = receiver.try_recv() {
            return message;
        }
    }
}

#[derive(Debug)]
struct WebDisplay;

impl HasDisplayHandle for WebDisplay {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        Ok(DisplayHandle::web())
    }
}

/// With all that the adapter has, as Bevy asks for it.
pub async fn connect(backends: Backends) -> (wgpu::Instance, wgpu::Adapter, Gpu) {
    let descriptor = wgpu::InstanceDescriptor {
        backends: if cfg!(target_family = "wasm") { backends } else { Backends::PRIMARY },
        ..wgpu::InstanceDescriptor::new_with_display_handle(Box::new(WebDisplay))
    };
    let instance = wgpu::Instance::new(descriptor.with_env());
    // WebGL2 has no device without a canvas.
    #[cfg(target_family = "wasm")]
    let surface = web_sys::OffscreenCanvas::new(1, 1).map(|canvas| {
        instance.create_surface(wgpu::SurfaceTarget::OffscreenCanvas(canvas)).unwrap()
    });
    let options = wgpu::RequestAdapterOptions {
        #[cfg(target_family = "wasm")]
        compatible_surface: Some(&surface.unwrap()),
        ..Default::default()
    };
    let adapter = instance.request_adapter(&options).await.expect("an adapter");
    let descriptor = wgpu::DeviceDescriptor {
        required_features: adapter.features() - wgpu::Features::all_experimental_mask(),
        required_limits: adapter.limits(),
        ..Default::default()
    };
    let (device, queue) = adapter.request_device(&descriptor).await.unwrap();
    (instance, adapter, Gpu { device, queue })
}

/// Submits what `record` records in one pass, and returns what `buffers` then hold.
pub async fn run<const N: usize>(
    gpu: &Gpu,
    record: impl FnOnce(&mut wgpu::ComputePass),
    buffers: [&wgpu::Buffer; N],
) -> [Vec<u32>; N] {
    let (sender, mapped) = channel();
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    record(&mut encoder.begin_compute_pass(&Default::default()));
    let copies = buffers.map(|buffer| {
        let copy = gpu.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, None);
        let sender = sender.clone();
        encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., move |result| {
            sender.send(result).unwrap()
        });
        copy
    });
    gpu.queue.submit([encoder.finish()]);
    for _ in &copies {
        wait_for(gpu, &mapped).await.unwrap();
    }
    copies.map(|copy| bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..)))
}
