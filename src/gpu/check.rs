//! Trusts no driver: runs a plan's kernels on known inputs before they sort anyone's data.

use std::{
    collections::{HashMap, hash_map::Entry},
    future::poll_fn,
    sync::{Arc, Mutex},
    task::{Poll, Waker, ready},
};

use wgpu::{BufferUsages, Queue, util::DeviceExt};

use super::{
    buffers::{SortBuffers, WORD, create_storage},
    error_scope::catch,
    known::{Known, OFFSETS},
    plan::Plan,
    sorter::{PreparedSort, Sorter},
    variant::Variant,
};
use crate::{SortError, SortSpec, spec::Values};

impl Sorter {
    /// [`prepare`](Self::prepare), after a check that this device runs the sort's kernels rightly.
    ///
    /// They sort known inputs of up to 30,011 elements, with ties, crowded keys, outliers and a
    /// useless sample, in buffers of their own that are at most the capacity or 1 MiB. If a result is
    /// wrong or the driver refuses a kernel, radix passes take over, then those without subgroups, and
    /// [`fallback_cause`](PreparedSort::fallback_cause) says why. If those fail too, the error is that
    /// cause: sort on the [`cpu`](crate::cpu).
    ///
    /// It submits to `queue`. Outside a browser it blocks until that is done.
    ///
    /// ```no_run
    /// # use bevy_gpu_sort::{SortError, SortSpec, gpu::{SortBuffers, Sorter}};
    /// # async fn start(device: &wgpu::Device, queue: &wgpu::Queue, depths: &wgpu::Buffer) -> Result<(), SortError> {
    /// let spec = SortSpec::keys::<f32>(1_000_000);
    /// let sort = Sorter::new(device)?.prepare_checked(queue, &spec, SortBuffers::new(depths)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn prepare_checked(
        &self,
        queue: &Queue,
        spec: &SortSpec,
        buffers: SortBuffers<'_>,
    ) -> Result<PreparedSort, SortError> {
        let plan = |sorter: &Self| Ok(sorter.plan_sort(spec, buffers, sorter.tuning())?.0);
        self.until_right(queue, plan).await?.prepare(spec, buffers)
    }

    /// Falls back until the `plan` passes its check.
    pub(super) async fn until_right(
        &self,
        queue: &Queue,
        plan: impl Fn(&Self) -> Result<Plan, SortError>,
    ) -> Result<Self, SortError> {
        let (mut sorter, mut checker) = (self.clone(), Checker::default());
        loop {
            let plan = plan(&sorter)?;
            sorter.compiler().compile_together(plan.variants());
            let verdict = poll_fn(|context| {
                let verdict = checker.poll(&sorter, queue, &plan, context.waker(), |_| true);
                if verdict.is_pending() {
                    // A failure here fails the readback too.
                    _ = sorter.device().poll(wgpu::PollType::wait_indefinitely());
                }
                verdict
            });
            match verdict.await {
                Ok(()) => return Ok(sorter),
                Err(fault) => sorter = sorter.fall_back(fault)?,
            }
        }
    }
}

/// Checks each set of kernels once on one device, and never waits for it.
#[derive(Default)]
pub(crate) struct Checker(HashMap<Vec<Variant>, Check>);

enum Check {
    Running(Trial),
    Done(Result<(), SortError>),
}

impl Checker {
    /// Whether `plan`, of a sort or a grid and of any tuning, sorts rightly. A frame loop calls this
    /// with `Waker::noop()` before it instantiates a plan, and again each frame while it is pending.
    /// Any later submission brings the verdict; to have it at once, wait for the device and call again.
    ///
    /// `is_compiled` is asked about each kernel that the check needs, which includes the plan's own. If
    /// it says no, it should start compiling that kernel in the background; if it says yes too early,
    /// the kernel compiles here. A path that has been checked costs some planning and a lookup.
    ///
    /// An error goes to [`Sorter::fall_back`], and the sorter from that makes the next plan.
    pub fn poll(
        &mut self,
        sorter: &Sorter,
        queue: &Queue,
        plan: &Plan,
        waker: &Waker,
        mut is_compiled: impl FnMut(&Variant) -> bool,
    ) -> Poll<Result<(), SortError>> {
        let limits = sorter.context(false).limits;
        let checkable = plan.checkable(plan.spec.capacity, limits)?;
        for variant in plan.variants().chain(checkable.variants()) {
            if !is_compiled(variant) {
                return Poll::Pending;
            }
            sorter.compiler().kernel(variant)?;
        }
        let check = match self.0.entry(checkable.variants().cloned().collect()) {
            Entry::Occupied(check) => check.into_mut(),
            Entry::Vacant(_) if plan.spec.capacity == 0 => return Poll::Ready(Ok(())),
            Entry::Vacant(check) => {
                let plan = checkable.resized_for_check(limits);
                // Whatever goes wrong shows in the results.
                let (trial, _) = catch(sorter.device(), || Trial::start(sorter, queue, &plan));
                check.insert(Check::Running(trial?))
            }
        };
        let verdict = match check {
            Check::Running(trial) => ready!(trial.poll(sorter.device(), queue, waker)),
            Check::Done(verdict) => verdict.clone(),
        };
        *check = Check::Done(verdict.clone());
        Poll::Ready(verdict)
    }
}

/// Known inputs on their way through the GPU.
struct Trial {
    known: Vec<Known>,
    /// The keys and the values of each in turn.
    results: wgpu::Buffer,
    /// Any small buffer that can be written.
    count: wgpu::Buffer,
    mapping: Arc<Mutex<Mapping>>,
}

enum Mapping {
    Pending(Waker),
    Ended { is_mapped: bool },
}

impl Trial {
    fn start(sorter: &Sorter, queue: &Queue, plan: &Plan) -> Result<Self, SortError> {
        let (device, spec, label) = (sorter.device(), &plan.spec, "gpu_sort check");
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let upload = |words: &[u32]| {
            let (contents, usage) = (bytemuck::cast_slice(words), BufferUsages::STORAGE | copies);
            device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: Some(label),
                contents,
                usage,
            })
        };
        let sorted = [plan.element_size, spec.values.size()].map(|size| {
            create_storage(device, label, u64::from(size) * u64::from(spec.capacity), copies)
        });
        let (offsets, count) = (upload(&OFFSETS), upload(&[0]));
        let mut buffers = SortBuffers::new(&sorted[0]);
        if spec.values != Values::None {
            buffers = buffers.values(&sorted[1]);
        }
        if spec.segments.is_some() {
            buffers = buffers.offsets(&offsets);
        }
        if plan.has_gpu_count {
            buffers = buffers.count(&count, 0);
        }
        let limits = device.limits();
        let bindings = buffers.check(spec, plan.element_size, &limits)?;
        let sort = sorter.instantiate(plan, &bindings)?;
        let blind_sort = sorter.instantiate(&plan.blind(&limits)?, &bindings)?;

        let known = plan.known_inputs();
        let inputs =
            upload(&known.iter().flat_map(|known| known.input.concat()).collect::<Vec<_>>());
        let results = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size: inputs.size(),
            usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut start = 0;
        for Known { is_blind, cpu_count, gpu_count, input, .. } in &known {
            let sort = if *is_blind { &blind_sort } else { &sort };
            let [keys, values] = input.each_ref().map(|words| words.len() as u64 * WORD);
            let parts = [(&sorted[0], start, keys), (&sorted[1], start + keys, values)];
            let parts = parts.iter().filter(|(.., size)| *size > 0);
            encoder.copy_buffer_to_buffer(&upload(&[*gpu_count]), 0, &count, 0, WORD);
            for &(buffer, start, size) in parts.clone() {
                encoder.copy_buffer_to_buffer(&inputs, start, buffer, 0, size);
            }
            sort.record_first(&mut encoder.begin_compute_pass(&Default::default()), *cpu_count)?;
            for &(buffer, start, size) in parts {
                encoder.copy_buffer_to_buffer(buffer, 0, &results, start, size);
            }
            start += keys + values;
        }
        queue.submit([encoder.finish()]);

        let mapping = Arc::new(Mutex::new(Mapping::Pending(Waker::noop().clone())));
        let shared = mapping.clone();
        results.map_async(wgpu::MapMode::Read, .., move |outcome| {
            let ended = Mapping::Ended { is_mapped: outcome.is_ok() };
            let before = std::mem::replace(&mut *shared.lock().unwrap(), ended);
            if let Mapping::Pending(waker) = before {
                waker.wake();
            }
        });
        Ok(Self { known, results, count, mapping })
    }

    fn poll(
        &self,
        device: &wgpu::Device,
        queue: &Queue,
        waker: &Waker,
    ) -> Poll<Result<(), SortError>> {
        let is_mapped = match &mut *self.mapping.lock().unwrap() {
            Mapping::Pending(waiting) => {
                waiting.clone_from(waker);
                return Poll::Pending;
            }
            Mapping::Ended { is_mapped } => *is_mapped,
        };
        let failure = |input| SortError::FailedCheck { adapter: device.adapter_info().name, input };
        // wgpu panics on reading a buffer that went with its device, but a write fails quietly.
        let size = wgpu::BufferSize::new(WORD).expect("not zero");
        let (is_alive, _) =
            catch(device, || queue.write_buffer_with(&self.count, 0, size).is_some());
        if !is_mapped || !is_alive {
            return Poll::Ready(Err(failure("anything")));
        }
        let results: Vec<u32> = bytemuck::pod_collect_to_vec(&self.results.get_mapped_range(..));
        let mut rest = &results[..];
        let mut is_next = |words: &Vec<u32>| rest.split_off(..words.len()) == Some(words);
        let wrong = self.known.iter().find(|known| !known.expected.iter().all(&mut is_next));
        Poll::Ready(wrong.map_or(Ok(()), |known| Err(failure(known.name))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::test_gpu::{Gpu, adapter};

    /// A device, and what a frame loop asks about a sort of some capacity on it.
    fn frame_loop() -> (Gpu, impl FnMut(u32, bool) -> Poll<Result<(), SortError>>) {
        let gpu = Gpu::new(&adapter(), wgpu::Features::empty(), wgpu::Limits::default());
        let (sorter, queue) = (Sorter::new(&gpu.device).unwrap(), gpu.queue.clone());
        let (mut checker, tuning) = (Checker::default(), sorter.tuning().radix_only());
        let keys = gpu.buffer(1 << 20, BufferUsages::STORAGE);
        let poll = move |capacity, is_compiled| {
            let spec = SortSpec::keys::<u32>(capacity);
            let (plan, _) = sorter.plan_sort(&spec, SortBuffers::new(&keys), &tuning).unwrap();
            checker.poll(&sorter, &queue, &plan, Waker::noop(), |_| is_compiled)
        };
        (gpu, poll)
    }

    #[test]
    fn a_path_is_checked_once_and_the_verdict_comes_in_a_later_frame() {
        let (gpu, mut poll) = frame_loop();
        for is_compiled in [false, false, true] {
            assert_eq!(poll(100, is_compiled), Poll::Pending);
            gpu.run(|_| ());
        }
        assert_eq!(poll(100, true), Poll::Ready(Ok(())));
        assert_eq!(poll(200_000, true), Poll::Ready(Ok(())));
    }

    #[test]
    fn losing_the_device_during_a_check_is_no_panic() {
        let (gpu, mut poll) = frame_loop();
        assert_eq!(poll(100, true), Poll::Pending);
        gpu.device.destroy();
        _ = gpu.device.poll(wgpu::PollType::wait_indefinitely());
        assert!(matches!(poll(100, true), Poll::Ready(Err(SortError::FailedCheck { .. }))));
    }
}
