//! Numbers all emitters' particles, and copies the live ones into buffers that all views share.

use std::ops::Range;

use bevy::{
    prelude::*,
    render::{render_asset::RenderAssets, storage::GpuShaderBuffer, texture::GpuImage},
};
use wgpu::BufferBinding;

use super::{
    batches::{self, Batch, Batches},
    emitter::{Checked, CustomKey, Emitter},
    look::ParticleLook,
};
use crate::{
    SortError,
    plugin::{
        engine::{Engine, GpuArray, Mirror, Recording, SHAPE, max_elements},
        errors::Problems,
        followers::Follower,
        status::{Status, Unready},
    },
};

/// The size of a bounding sphere, of a `Look` and of a `Detail`.
const RECORD_SIZE: usize = 16;

/// An emitter that is sorted in this frame.
pub(crate) struct Admitted {
    /// The entity that has its [`Emitter`].
    pub follower: Entity,
    pub ids: Range<u32>,
    /// Where in the buffer its first particle is, and which detail is that one's.
    #[cfg_attr(not(feature = "draw"), expect(dead_code, reason = "for lanes"))]
    pub first_index_and_detail: [u32; 2],
    pub custom_key: Option<CustomKey>,
}

/// How many ids there are.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Lengths {
    pub all: u32,
    /// The first ones belong to emitters with a key of their own.
    pub own_key: u32,
}

#[derive(Resource, Default)]
pub(crate) struct Particles {
    /// In the order of their ids. An emitter's number is its place here, counted from 1.
    pub emitters: Vec<Admitted>,
    pub lengths: Lengths,
    /// What the lengths would be with the hidden emitters, if there are any.
    pub lengths_to_warm: Option<Lengths>,
    /// Whether a visible emitter is left out only because a kernel is compiling.
    pub is_incomplete: bool,
    /// The hidden emitters that could be drawn, by their entities here.
    pub to_warm: Vec<Entity>,
    /// How many particles have a `Detail`. Those lie at the end of `looks`, the first one last.
    details: u32,
    pub is_gathered: bool,
    /// By id: the emitter's number, a sphere in the emitter's space, and a `Look`.
    pub owners: GpuArray,
    pub spheres: GpuArray,
    pub looks: GpuArray,
    /// By number, each emitter's `world_from_local`.
    pub transforms: Mirror,
    /// From here on, `owners` is zero.
    owners_written: u32,
    clears_owners: bool,
    batches: Vec<Batch>,
    emitter_table: Mirror,
    batch_table: Mirror,
}

pub(super) fn prepare(
    engine: If<ResMut<Engine>>,
    particles: ResMut<Particles>,
    mut problems: ResMut<Problems>,
    emitters: Query<(Entity, &Follower, &Emitter)>,
    buffers: Res<RenderAssets<GpuShaderBuffer>>,
    images: Res<RenderAssets<GpuImage>>,
) {
    let (engine, particles) = (engine.into_inner().into_inner(), particles.into_inner());
    let mut emitters = Vec::from_iter(emitters);
    // Ids decide ties, so they must not follow the order of a query.
    emitters.sort_by_key(|(_, follower, emitter)| {
        (emitter.is_hidden, emitter.source.merges(), follower.0.index())
    });
    particles.emitters.clear();
    particles.to_warm.clear();
    (particles.lengths, particles.lengths_to_warm, particles.is_incomplete, particles.details) =
        default();

    let (mut batches, mut transforms, mut has_dead) =
        (Batches::new(engine), vec![Mat4::ZERO], false);
    for (follower, &Follower(entity), emitter) in emitters {
        let admitted = emitter.check(engine, &buffers, &images).and_then(|mut checked| {
            particles.admit(engine, follower, emitter, &mut checked)?;
            Ok(checked)
        });
        match problems.note(entity, "ParticleSource", admitted) {
            _ if emitter.is_hidden => {}
            Ok(Checked { gpu, inputs, .. }) => {
                transforms.push(emitter.world_from_local().into());
                has_dead |= emitter.source.may_have_dead();
                if gpu.max_count > 0 {
                    batches.push(gpu, inputs);
                }
            }
            Err(unready) => particles.is_incomplete |= unready == Unready::Compiling,
        }
    }
    particles.batches = batches.all;
    particles.is_gathered =
        engine.require(batches::kernel(engine)).is_ok() && !particles.emitters.is_empty();
    if particles.is_gathered {
        particles.transforms.set_bytes(engine, bytemuck::cast_slice(&transforms));
        particles.upload(engine, has_dead);
    } else {
        (particles.owners, particles.spheres, particles.looks) = default();
    }
}

impl Particles {
    /// Gives an emitter its ids and its number, unless it is hidden. Those come last.
    fn admit(
        &mut self,
        engine: &Engine,
        follower: Entity,
        emitter: &Emitter,
        checked: &mut Checked,
    ) -> Status {
        let (gpu, before) = (&mut checked.gpu, self.lengths);
        let end = u64::from(before.all) + u64::from(gpu.capacity);
        let most = u64::from(max_elements(engine, RECORD_SIZE));
        let has_details = emitter.look().is_some_and(ParticleLook::has_details);
        let records =
            end + u64::from(self.details) + u64::from(gpu.capacity) * u64::from(has_details);
        if records > most {
            let [needed, limit] = [records, most].map(|particles| particles * RECORD_SIZE as u64);
            return Err(
                SortError::PastDeviceLimit { buffer: "gathered particles", needed, limit }.into()
            );
        }
        let own_key = before.own_key + if emitter.source.merges() { 0 } else { gpu.capacity };
        let after = Lengths { all: end as u32, own_key };
        if emitter.is_hidden {
            let warm = self.lengths_to_warm.get_or_insert(after);
            *warm = Lengths { all: warm.all.max(after.all), own_key: warm.own_key.max(own_key) };
            self.to_warm.push(follower);
            return Ok(());
        }
        if has_details {
            gpu.first_detail = self.details;
            self.details += gpu.capacity;
        }
        let first_index_and_detail = [gpu.first_word / gpu.stride, gpu.first_detail];
        let custom_key = checked.custom_key.take().filter(|_| gpu.capacity > 0);
        self.emitters.push(Admitted {
            follower,
            ids: before.all..after.all,
            first_index_and_detail,
            custom_key,
        });
        (gpu.first_id, gpu.number, self.lengths) = (before.all, self.emitters.len() as u32, after);
        Ok(())
    }

    fn upload(&mut self, engine: &Engine, has_dead: bool) {
        let length = self.lengths.all;
        self.owners.fit(engine, length, size_of::<u32>());
        self.spheres.fit(engine, length, RECORD_SIZE);
        self.looks.fit(engine, length + self.details, RECORD_SIZE);
        // The kernel writes only the live particles' owners.
        self.clears_owners =
            std::mem::replace(&mut self.owners_written, length) > length || has_dead;

        let stride = batch_stride(engine) as usize / 4;
        let (mut emitters, mut ranges) = (Vec::new(), vec![0; self.batches.len() * stride]);
        for (batch, range) in self.batches.iter().zip(ranges.chunks_mut(stride)) {
            range[0] = emitters.len() as u32;
            emitters.extend_from_slice(&batch.emitters);
            range[1] = emitters.len() as u32;
        }
        self.emitter_table.set(engine, &emitters);
        self.batch_table.set_bytes(engine, bytemuck::cast_slice(&ranges));
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>) {
        if !self.is_gathered {
            return;
        }
        let engine = recording.engine;
        if self.clears_owners {
            recording.before_pass(|encoder| encoder.clear_buffer(self.owners.buffer(), 0, None));
        }
        for (index, batch) in (0..).zip(&self.batches) {
            let (offset, size) = (index * batch_stride(engine), wgpu::BufferSize::new(16));
            let mut buffers = vec![
                ("batch", BufferBinding { offset, size, ..self.batch_table.binding() }),
                ("emitters", self.emitter_table.binding()),
                ("owners", self.owners.binding()),
                ("spheres", self.spheres.binding()),
                ("looks", self.looks.binding()),
            ];
            buffers.extend(batch.buffers(engine));
            recording.dispatch(batches::kernel(engine), &buffers, batch.workgroups * SHAPE.threads);
        }
    }
}

/// The bytes from one batch's range of emitters to the next.
fn batch_stride(engine: &Engine) -> u64 {
    engine.limits.min_uniform_buffer_offset_alignment.into()
}

pub(super) fn free(mut particles: ResMut<Particles>, emitters: Query<(), With<Emitter>>) {
    if emitters.is_empty() {
        *particles = default();
    }
}
