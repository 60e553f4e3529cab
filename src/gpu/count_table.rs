//! Passes a count, and the number of the run, to the kernels as part of the recorded commands.
//!
//! A count written with `Queue::write_buffer` would land before the whole submission, so a sort
//! recorded twice would see only the later one; and baseline WebGPU has no immediates. Instead a
//! constant table holds every byte value, and dynamic offsets into it spell out the numbers.

use wgpu::util::DeviceExt;

use super::buffers::WORD;

pub(super) struct CountTable {
    pub layout: wgpu::BindGroupLayout,
    bind_group: wgpu::BindGroup,
    stride: u32,
}

impl CountTable {
    pub const GROUP: u32 = 1;

    pub fn new(device: &wgpu::Device) -> Self {
        let label = Some("gpu_sort count table");
        let stride = device.limits().min_uniform_buffer_offset_alignment;
        let mut contents = vec![0; 256 * stride as usize];
        for byte in 0..=u8::MAX {
            contents[usize::from(byte) * stride as usize] = byte;
        }
        let table = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label,
            contents: &contents,
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let bindings = [0, 1, 2, 3, 4, 5];
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &bindings.map(|binding| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty: wgpu::BufferBindingType::Uniform,
                    has_dynamic_offset: true,
                    min_binding_size: None,
                },
                count: None,
            }),
        });
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &layout,
            entries: &bindings.map(|binding| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: &table,
                    offset: 0,
                    size: wgpu::BufferSize::new(4 * WORD),
                }),
            }),
        });
        Self { layout, bind_group, stride }
    }

    pub fn set(&self, pass: &mut wgpu::ComputePass, count: u32, run: u16) {
        let ([a, b, c, d], [e, f]) = (count.to_le_bytes(), run.to_le_bytes());
        let offsets = [a, b, c, d, e, f].map(|byte| u32::from(byte) * self.stride);
        pass.set_bind_group(Self::GROUP, &self.bind_group, &offsets);
    }
}
