//! Copies all emitters' live particles into buffers that all views share. Only emitters that have
//! changed are looked at.

use bevy::{
    prelude::*,
    render::{render_asset::RenderAssets, storage::GpuShaderBuffer, texture::GpuImage},
};

use super::{
    batches::{Batches, gather_kernel},
    emitter::{Checked, Emitter, Stance},
    roster::{GATHERED_SIZE, Roster},
};
use crate::plugin::{
    engine::{Buffers, Engine, GpuArray, PagedArray, Recording},
    errors::Problems,
    followers::Follower,
    status::{Status, Unready},
};

/// What came of an emitter's last check.
#[derive(Component, Default)]
pub(super) struct Admission {
    checked: Option<Checked>,
    /// Its place in the roster.
    index: Option<usize>,
}

#[derive(Resource, Default)]
pub(crate) struct Particles {
    pub roster: Roster,
    /// Of the roster's emitters, side by side since views go through them all.
    pub stances: Vec<Stance>,
    /// The places in the roster of those that are new or different in this frame.
    pub changed: Vec<usize>,
    /// Whether a visible emitter is left out only because a kernel is compiling.
    pub is_incomplete: bool,
    pub is_gathered: bool,
    /// By id: the emitter's number, a sphere in the emitter's space, and a `Look`. After the looks
    /// come the `Detail`s, the first one last.
    pub owners: GpuArray,
    pub spheres: GpuArray,
    pub looks: GpuArray,
    /// By number, each emitter's `world_from_local`.
    pub transforms: PagedArray<Mat4>,
    batches: Batches,
    /// How many followers there were, and those that are checked again in the next frame.
    followers: usize,
    unready: Vec<Entity>,
    /// From here on, `owners` is zero.
    owners_written: u32,
    clears_owners: bool,
}

type Emitters<'w, 's> =
    Query<'w, 's, (Entity, &'static Follower, &'static Emitter, &'static mut Admission)>;

pub(super) fn prepare(
    engine: If<ResMut<Engine>>,
    particles: ResMut<Particles>,
    mut problems: ResMut<Problems>,
    (mut emitters, changed): (Emitters, Query<Entity, Changed<Emitter>>),
    (buffers, images): (Res<RenderAssets<GpuShaderBuffer>>, Res<RenderAssets<GpuImage>>),
) {
    let (engine, particles) = (engine.into_inner().into_inner(), particles.into_inner());
    if emitters.is_empty() {
        *particles = default();
        return;
    }
    let mut outdated = std::mem::take(&mut particles.unready);
    outdated.extend(changed);
    if buffers.is_changed() {
        outdated.extend(emitters.iter().filter_map(|(follower, _, emitter, admission)| {
            (!emitter.reads(admission.checked.as_ref()?, &buffers)).then_some(follower)
        }));
    }
    outdated.sort_unstable();
    outdated.dedup();

    let followers = emitters.iter().len();
    let mut must_renumber = std::mem::replace(&mut particles.followers, followers) != followers;
    particles.is_incomplete = false;
    particles.changed.clear();
    let mut outdated = emitters.iter_many_mut(outdated);
    while let Some((follower, source, emitter, mut admission)) = outdated.fetch_next() {
        let checked =
            problems.note(source.0, "ParticleSource", emitter.check(engine, &buffers, &images));
        if let Err(unready) = &checked {
            particles.unready.push(follower);
            particles.is_incomplete |= *unready == Unready::Compiling && !emitter.is_hidden;
        }
        let [old, new] = [admission.checked.as_ref(), checked.as_ref().ok()]
            .map(|it| it.map(|it| &it.footprint));
        must_renumber |= admission.is_added() || old != new;
        admission.checked = checked.ok();
        particles.changed.extend(admission.index);
    }
    drop(outdated);
    if must_renumber {
        particles.renumber(engine, &mut emitters);
    }
    particles.describe_changed(&emitters);
    for (source, error) in &particles.roster.refused {
        problems.report(*source, "ParticleSource", error.clone());
    }

    let kernel = engine.require(gather_kernel(engine));
    particles.report(&mut problems, &kernel);
    particles.is_gathered = kernel.is_ok() && !particles.roster.emitters.is_empty();
    if particles.is_gathered {
        particles.upload(engine);
    } else {
        (particles.owners, particles.spheres, particles.looks) = default();
    }
}

impl Particles {
    fn renumber(&mut self, engine: &Engine, emitters: &mut Emitters) {
        let checked = emitters.iter().filter_map(|(follower, source, _, admission)| {
            Some((follower, source.0, &admission.checked.as_ref()?.footprint))
        });
        let (roster, seating) = Roster::new(engine, checked.collect());
        self.batches.adopt(engine, seating);
        emitters.iter_mut().for_each(|(.., mut admission)| admission.index = None);
        for (index, admitted) in roster.emitters.iter().enumerate() {
            emitters.get_mut(admitted.follower).expect("a follower").3.index = Some(index);
        }
        self.changed = (0..roster.emitters.len()).collect();
        (self.roster, self.stances) = (roster, Vec::with_capacity(self.changed.len()));
    }

    fn describe_changed(&mut self, emitters: &Emitters) {
        for &index in &self.changed {
            let admitted = &mut self.roster.emitters[index];
            let (_, _, emitter, admission) = emitters.get(admitted.follower).expect("a follower");
            let mut gpu = admission.checked.as_ref().expect("a checked emitter").gpu;
            (gpu.number, gpu.first_id, gpu.first_detail) =
                (index as u32 + 1, admitted.ids.start, admitted.first_detail);
            admitted.first_index = gpu.first_word / gpu.stride;
            admitted.seats.into_iter().flatten().for_each(|seat| self.batches.fill(seat, gpu));
            self.transforms.set(gpu.number, emitter.stance.world_from_local.into());
            match self.stances.get_mut(index) {
                Some(stance) => *stance = emitter.stance.clone(),
                None => self.stances.push(emitter.stance.clone()),
            }
        }
    }

    fn upload(&mut self, engine: &Engine) {
        let Roster { lengths, details, may_have_dead, ref emitters, .. } = self.roster;
        self.owners.fit(engine, lengths.all, size_of::<u32>());
        self.spheres.fit(engine, lengths.all, GATHERED_SIZE);
        self.looks.fit(engine, lengths.all + details, GATHERED_SIZE);
        self.transforms.upload(engine, emitters.len() as u32 + 1);
        self.batches.upload(engine);
        // The kernel writes only the live particles' owners.
        self.clears_owners =
            std::mem::replace(&mut self.owners_written, lengths.all) > lengths.all || may_have_dead;
    }

    /// For a failure of something that all emitters need.
    pub fn report(&self, problems: &mut Problems, status: &Status) {
        if let Err(Unready::Failed(error)) = status {
            self.roster
                .ids
                .keys()
                .for_each(|&source| problems.report(source, "ParticleSource", error.clone()));
        }
    }

    pub fn record<'a>(&'a self, recording: &mut Recording<'a>) {
        if !self.is_gathered {
            return;
        }
        if self.clears_owners {
            recording.before_pass(|encoder| encoder.clear_buffer(self.owners.buffer(), 0, None));
        }
        let outputs =
            [("owners", &self.owners), ("spheres", &self.spheres), ("looks", &self.looks)];
        self.batches.record(
            recording,
            false,
            outputs.map(|(name, it)| (name, it.binding())).into(),
        );
    }

    /// Asks the emitters' key functions. `buffers` has the view's part of what they read and write.
    pub fn record_key_functions<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        mut buffers: Buffers<'a>,
    ) {
        buffers
            .extend([("owners", self.owners.binding()), ("transforms", self.transforms.binding())]);
        self.batches.record(recording, true, buffers);
    }
}
