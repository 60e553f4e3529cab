//! A workload on the GPU: timing a sorter on it, and checking what that sorter made of it.

use bevy_gpu_sort::{
    SortSpec,
    gpu::{PreparedSort, SortBuffers, Sorter},
};
use lampshade::KeyValueSoaSorter;

use crate::{
    Args, Method, Output,
    gpu::Gpu,
    timer::{Timer, median},
    workload::Workload,
};

const REPEATS: usize = 7;

struct Frame {
    input: wgpu::Buffer,
    keys: wgpu::Buffer,
    values: wgpu::Buffer,
    count: wgpu::Buffer,
}

pub struct Frames<'a> {
    gpu: &'a Gpu,
    args: &'a Args,
    timer: &'a Timer,
    workload: &'a Workload,
    frames: Vec<Frame>,
    /// The values of pairs are their indices too, which lets one check serve both.
    indices: wgpu::Buffer,
    capacity: u32,
    /// Empty unless the sort is segmented.
    pub offsets: Vec<u32>,
}

impl<'a> Frames<'a> {
    pub fn new(gpu: &'a Gpu, timer: &'a Timer, args: &'a Args, workload: &'a Workload) -> Self {
        let longest = workload.frames.iter().map(Vec::len).max().unwrap() as u32;
        let capacity = args.capacity.map_or(longest, |size| size.0.max(longest));
        let usage = wgpu::BufferUsages::STORAGE
            | wgpu::BufferUsages::COPY_SRC
            | wgpu::BufferUsages::COPY_DST;
        let frame = |keys: &Vec<u32>| Frame {
            input: gpu.upload(keys),
            keys: gpu.buffer(4 * u64::from(capacity), usage),
            values: gpu.buffer(4 * u64::from(capacity), usage),
            count: gpu.upload(&[keys.len() as u32]),
        };
        Self {
            gpu,
            args,
            timer,
            workload,
            frames: workload.frames.iter().map(frame).collect(),
            indices: gpu.upload(&(0..capacity).collect::<Vec<_>>()),
            capacity,
            offsets: args.segments.map_or_else(Vec::new, |length| {
                (0..=capacity.div_ceil(length.0))
                    .map(|index| capacity.min(index * length.0))
                    .collect()
            }),
        }
    }

    pub fn prepare(&self, sorter: &Sorter) -> Vec<PreparedSort> {
        let spec = match (self.args.output, self.workload.floats) {
            (Output::Keys, false) => SortSpec::keys::<u32>,
            (Output::Keys, true) => SortSpec::keys::<f32>,
            (Output::Pairs, false) => SortSpec::pairs::<u32>,
            (Output::Pairs, true) => SortSpec::pairs::<f32>,
            (Output::Indices, false) => SortSpec::indices::<u32>,
            (Output::Indices, true) => SortSpec::indices::<f32>,
        }(self.capacity);
        let mut spec = spec.bits(0..self.args.bits);
        let offsets = self.args.segments.map(|_| self.gpu.upload(&self.offsets));
        if offsets.is_some() {
            spec = spec.segments(self.offsets.len() as u32 - 1);
        }
        let prepare = |frame: &Frame| {
            let mut buffers = SortBuffers::new(&frame.keys);
            if self.args.output != Output::Keys {
                buffers = buffers.values(&frame.values);
            }
            if self.args.capacity.is_some() {
                buffers = buffers.count(&frame.count, 0);
            }
            if let Some(offsets) = &offsets {
                buffers = buffers.offsets(offsets);
            }
            sorter.prepare(&spec, buffers).unwrap_or_else(|error| panic!("{error}"))
        };
        self.frames.iter().map(prepare).collect()
    }

    /// Times the first `dispatches` of each sort.
    pub fn time_ours(&self, sorts: &[PreparedSort], dispatches: usize) -> f64 {
        let record = |encoder: &mut wgpu::CommandEncoder, sorts: &[PreparedSort]| {
            let pass = &mut encoder.begin_compute_pass(&Default::default());
            for sort in sorts {
                sort.record_dispatches(pass, self.capacity, dispatches);
                // Larger sorts wait for each other anyway, since they share scratch.
                if sorts.len() > 1 && sort.kernels(self.capacity).len() == 1 {
                    self.timer.fence(pass);
                }
            }
        };
        match self.args.method {
            Method::Alone => {
                self.repeat(sorts.len(), |encoder, frame| record(encoder, &sorts[frame..=frame]))
            }
            Method::BackToBack => {
                self.repeat(1, |encoder, _| record(encoder, sorts)) / sorts.len() as f64
            }
        }
    }

    /// lampshade opens its own passes, so it can only be timed alone.
    pub fn time_lampshade(&self) -> f64 {
        let prepare = |frame: &Frame| {
            let mut sorter = KeyValueSoaSorter::new(&self.gpu.device, &self.gpu.queue);
            sorter.prepare_sort(&frame.keys, &frame.values, self.capacity).unwrap();
            sorter
        };
        let sorters: Vec<_> = self.frames.iter().map(prepare).collect();
        self.repeat(sorters.len(), |encoder, frame| {
            let Frame { keys, values, .. } = &self.frames[frame];
            sorters[frame].record_reserved_sort(encoder, keys, values, self.capacity).unwrap();
        })
    }

    fn repeat(&self, spans: usize, record: impl Fn(&mut wgpu::CommandEncoder, usize)) -> f64 {
        let once = |_| {
            self.restore();
            self.timer.time(spans as u32, &record)
        };
        self.timer.at_full_speed(|| median((0..=REPEATS).map(once).skip(1).flatten().collect()))
    }

    fn restore(&self) {
        self.gpu.run(|encoder| {
            for Frame { input, keys, values, .. } in &self.frames {
                encoder.copy_buffer_to_buffer(input, 0, keys, 0, input.size());
                match self.args.output {
                    Output::Pairs => {
                        encoder.copy_buffer_to_buffer(&self.indices, 0, values, 0, input.size())
                    }
                    _ => encoder.clear_buffer(values, 0, Some(input.size())),
                }
            }
        });
    }

    /// Panics unless every frame holds the stable sort of its input.
    pub fn check(&self, sorter: &str) {
        let mask = u32::MAX >> (32 - self.args.bits);
        let segment = self.args.segments.map_or(u32::MAX, |length| length.0);
        crate::in_parallel(self.frames.iter().zip(&self.workload.frames), |(frame, input)| {
            let keys = &self.gpu.download::<u32>(&frame.keys)[..input.len()];
            let is_right = if self.args.output == Output::Keys {
                let mut expected = input.clone();
                for keys in expected.chunks_mut(segment as usize) {
                    radsort::sort_by_key(keys, |key| key & mask);
                }
                keys == expected
            } else {
                // Pairs that strictly ascend and all come from the input can only be its stable sort.
                let values: Vec<u32> = self.gpu.download(&frame.values);
                let pairs = || keys.iter().zip(&values);
                pairs().all(|(key, &index)| input.get(index as usize) == Some(key))
                    && pairs()
                        .map(|(key, index)| (index / segment, key & mask, index))
                        .is_sorted_by(|a, b| a < b)
            };
            assert!(is_right, "{sorter} sorted {} keys wrongly", input.len());
        });
    }
}
