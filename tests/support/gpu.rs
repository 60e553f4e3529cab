//! A plain wgpu device for tests and benchmarks.

use bytemuck::Pod;
use wgpu::{BufferUsages, util::DeviceExt};

#[derive(Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

pub fn adapter() -> wgpu::Adapter {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let options = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    pollster::block_on(instance.request_adapter(&options))
        .expect("no GPU adapter: run scripts/test.sh, which installs a software one")
}

impl Gpu {
    /// wgpu panics on any validation error on this device. It goes without subgroups on a backend that
    /// has none, which are GL and DX12 with FXC.
    pub fn new(
        adapter: &wgpu::Adapter,
        mut features: wgpu::Features,
        limits: wgpu::Limits,
    ) -> Self {
        if matches!(adapter.get_info().backend, wgpu::Backend::Gl | wgpu::Backend::Dx12) {
            features.remove(wgpu::Features::SUBGROUP.difference(adapter.features()));
        }
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: features,
            required_limits: limits,
            ..Default::default()
        }))
        .expect("the adapter lacks a feature or limit that this run needs");
        Self { device, queue }
    }

    pub fn upload<T: Pod>(&self, data: &[T]) -> wgpu::Buffer {
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(data),
            usage: BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        })
    }

    pub fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn download<T: Pod>(&self, buffer: &wgpu::Buffer) -> Vec<T> {
        if buffer.size() == 0 {
            return Vec::new();
        }
        let staging = self.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        self.run(|encoder| {
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, None);
            encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., Result::unwrap);
        });
        bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..))
    }

    /// Submits what `record` records, and waits for it.
    pub fn run(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    }
}
