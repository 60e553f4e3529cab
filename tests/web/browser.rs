//! Getting a device and its results without blocking the page.

use std::sync::mpsc::channel;

use wgpu::{Backends, BufferUsages};

use crate::gpu::Gpu;

/// Lets the browser deliver what the GPU has finished.
pub async fn pause() {
    #[cfg(target_family = "wasm")]
    gloo_timers::future::TimeoutFuture::new(5).await;
}

/// With all that the adapter has, as Bevy asks for it.
pub async fn connect(backends: Backends) -> (wgpu::Instance, wgpu::Adapter, Gpu) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: if cfg!(target_family = "wasm") { backends } else { Backends::PRIMARY },
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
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
    let mut left = N;
    while left > 0 {
        gpu.device.poll(wgpu::PollType::Poll).unwrap();
        pause().await;
        left -= mapped.try_iter().map(Result::unwrap).count();
    }
    copies.map(|copy| bytemuck::pod_collect_to_vec(&copy.get_mapped_range(..)))
}
