//! How each emitter is sorted in one view.

use bevy::{
    prelude::*,
    tasks::{ComputeTaskPool, ParallelSliceMut},
};
use bytemuck::{Pod, Zeroable};

use super::layers::Layers;
use crate::{
    key::KeyType,
    plugin::{
        engine::{Engine, Mirror},
        keyed_id::KeyedId,
        ruler::Ruler,
        sources::{
            cameras::View,
            particles::{DrawKind, ParticleKey, Particles, Stance},
        },
    },
};

/// How many emitters are worth waking a thread for.
const CHUNK: usize = 1_536;

/// As in `keys.wgsl`.
const BY_CAMERA: u32 = 1;
const BY_RULER: u32 = 2;
const BY_FIELD: u32 = 3;
const BY_FUNCTION: u32 = 4;

/// The `origin_key` of an emitter that merges, or of a block until it has its number. No place has this key.
const UNPLACED: u32 = 0;

/// `Placement` in `keys.wgsl`. The default is hidden.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Placement {
    ruler: Ruler,
    anchor: Vec3,
    mode: u32,
    anchor_offset: Vec3,
    flip: u32,
    bias: f32,
    origin_key: u32,
    layer_start: u32,
    layer_shift: u32,
}

/// A point in an emitter's space that is next to the eye, and its offset from the eye. Measured from
/// there, particles near the eye keep their precision, wherever the emitter is.
fn anchor(emitter: &Stance, eye: Vec3) -> (Vec3, Vec3) {
    let space = emitter.world_from_local;
    let to_eye = Vec3A::from(eye) - space.translation;
    let anchor = emitter.local_from_world * to_eye;
    // In a flattened emitter that point is far out, where it would cost more precision than it saves.
    let helps = (space.matrix3.abs() * anchor.abs()).length() <= 8.0 * to_eye.length();
    let anchor = if helps && anchor.is_finite() { anchor.into() } else { Vec3::ZERO };
    (anchor, (space.as_daffine3().transform_point3(anchor.as_dvec3()) - eye.as_dvec3()).as_vec3())
}

/// A 3D view orders emitters that it does not draw too, for `SortedIndices`.
fn belongs_in(view: &View, kind: Option<&DrawKind>) -> bool {
    match view.flat {
        Some(_) => kind.is_some_and(|kind| kind.texture().is_some()),
        None => !kind.is_some_and(|kind| kind.is_flat()),
    }
}

impl Placement {
    fn new(emitter: &Stance, kind: Option<&DrawKind>, view: &View, layers: &Layers) -> Self {
        let (camera, eye) = (view.viewpoint.ruler, view.viewpoint.eye);
        let is_seen =
            emitter.is_seen_by(&view.viewpoint, view.transform.translation(), &view.layers);
        let (mode, ruler) = match emitter.key {
            _ if !(is_seen && belongs_in(view, kind)) => return default(),
            _ if emitter.merges => (BY_CAMERA, camera),
            ParticleKey::Camera => (BY_RULER, camera),
            ParticleKey::Metric(metric) => (BY_RULER, view.ruler(metric)),
            ParticleKey::Field(_) => (BY_FIELD, camera),
            ParticleKey::Function(_) => (BY_FUNCTION, camera),
        };
        let (anchor, anchor_offset) = anchor(emitter, eye);
        let is_block = emitter.is_grouped && kind.is_some() && cfg!(feature = "any_draw");
        let has_place = !emitter.merges && !is_block;
        Self {
            ruler,
            anchor,
            mode,
            anchor_offset,
            flip: KeyType::Float.flip(emitter.order),
            bias: emitter.spot.bias,
            origin_key: if has_place { layers.key(view.place(&emitter.spot)) } else { UNPLACED },
            layer_start: layers.start(view.layer(emitter.spot.layer)),
            layer_shift: layers.shift(),
        }
    }
}

/// By emitter number.
#[derive(Default)]
pub(crate) struct Placements {
    all: Vec<Placement>,
    pub layers: Layers,
    /// The drawn emitters that are in groups, by their entities in the main world. Their particles come
    /// first in the order, with keys from 1 on, to be drawn when their groups' turns come.
    pub blocks: Vec<Entity>,
    gpu: Mirror,
}

impl Placements {
    pub(super) fn prepare(
        &mut self,
        engine: &Engine,
        Particles { roster, stances, .. }: &Particles,
        view: &View,
    ) {
        let kind = |index: usize| roster.emitters[index].kind.map(|kind| &roster.kinds[kind].0);
        let layered = (0..stances.len()).take_while(|_| view.has_layers());
        let layered = layered.filter(|&index| belongs_in(view, kind(index)));
        self.layers = Layers::new(layered.map(|index| view.layer(stances[index].spot.layer)));
        self.all.resize(stances.len() + 1, default());
        self.all.shrink_to(4 * self.all.len());
        let place = |chunk: usize, placements: &mut [Placement]| {
            for (index, placement) in (chunk * CHUNK..).zip(placements) {
                *placement = Placement::new(&stances[index], kind(index), view, &self.layers);
            }
        };
        match &mut self.all[1..] {
            few if few.len() <= CHUNK => place(0, few),
            mut many => _ = many.par_chunk_map_mut(ComputeTaskPool::get(), CHUNK, place),
        }

        let mut whole = Vec::new();
        self.blocks = Vec::new();
        for (number, placement) in (0..).zip(&mut self.all).filter(|(_, it)| it.mode > BY_CAMERA) {
            if placement.origin_key == UNPLACED {
                self.blocks.push(stances[number as usize - 1].entity);
                placement.origin_key = self.blocks.len() as u32;
            } else {
                whole.push(KeyedId::new(placement.origin_key, number));
            }
        }
        // Emitters at one depth must not share a key, or the sort would leave them mixed.
        KeyedId::sort(&mut whole);
        let (mut least, greatest) = (0, u32::MAX - whole.len() as u32);
        for placed in whole {
            let key = placed.key().min(greatest).max(least);
            (self.all[placed.id() as usize].origin_key, least) = (key, key + 1);
        }
        self.gpu.set_slice(engine, &self.all);
    }

    /// Leaves these emitters of the roster out of the order after all.
    pub fn hide(&mut self, engine: &Engine, emitters: &[usize]) {
        emitters.iter().for_each(|index| self.all[index + 1] = default());
        self.gpu.set_slice(engine, &self.all);
    }

    /// For each emitter of the roster, whether the view sees it.
    pub fn are_seen(&self) -> impl Iterator<Item = bool> {
        self.all.iter().skip(1).map(|placement| placement.mode >= BY_CAMERA)
    }

    pub(super) fn binding(&self) -> wgpu::BufferBinding<'_> {
        self.gpu.binding()
    }
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        pod Placement { ruler, anchor, mode, anchor_offset, flip, bias, origin_key, layer_start, layer_shift } == "Placement"
            in "kernels/particles/keys.wgsl"
    );
}
