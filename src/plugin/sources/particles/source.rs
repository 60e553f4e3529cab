//! The components that describe particles.

use std::ops::Range;

use bevy::{
    prelude::*,
    render::{
        render_asset::RenderAssets,
        storage::{GpuShaderBuffer, ShaderBuffer},
    },
};

use crate::{
    Order,
    plugin::{
        errors::need_plugin,
        ruler::Metric,
        sources::assets::{loaded, loaded_with_word},
        status::Status,
    },
};

/// An emitter: particles in a storage buffer that are culled and sorted for each camera.
///
/// The buffer can be resized, written by the CPU or by a pass in
/// [`GpuSortSystems::Simulate`](crate::GpuSortSystems::Simulate), or swapped by changing this
/// component. Add a [`ParticleLook`](crate::ParticleLook) or [`Billboards`](crate::Billboards) to have
/// the particles drawn.
///
/// `Visibility`, `RenderLayers` and `VisibilityRange` apply, and a hidden emitter has all that it
/// would use compiled. An `Aabb` around all its particles has it culled as a whole, and saves draws.
///
/// ```
/// # use {bevy::prelude::*, bevy_gpu_sort::prelude::*, std::mem::offset_of};
/// #[repr(C)]
/// struct Puff { age: f32, position: [f32; 3] }
///
/// # let (buffer, counter) = (Handle::default(), Handle::default());
/// let source = ParticleSource::new::<Puff>(buffer).position(offset_of!(Puff, position)).count(counter, 0);
/// ```
#[derive(Component, Clone, Debug, Reflect)]
#[reflect(Component, Clone)]
#[type_path = "bevy_gpu_sort::plugin::particles::source"]
#[component(on_add = need_plugin)]
#[require(Transform, Visibility)]
pub struct ParticleSource {
    /// The particles.
    pub buffer: Handle<ShaderBuffer>,
    /// The bytes from one particle to the next.
    pub stride: usize,
    /// Where in a particle its three `f32` coordinates are, in bytes.
    pub position: usize,
    /// Which particles of the buffer belong to this emitter. `None` is as many as fit.
    pub range: Option<Range<u32>>,
    /// A list of the live particles, and the word at which it starts. Its entries are `u32` indices
    /// from the start of `range`, in any order; those past its end are ignored.
    pub alive: Option<(Handle<ShaderBuffer>, u32)>,
    /// The word that says how many entries of the alive list count, or without a list how many
    /// particles. It is clamped to what there is.
    pub count: Option<(Handle<ShaderBuffer>, u32)>,
    /// Whether positions are in world space, and not relative to this entity.
    pub world_space: bool,
    /// What to sort by.
    pub key: ParticleKey,
    /// The direction. The default is descending, which is back to front.
    pub order: Order,
    /// Sorts the particles as if they were this much nearer the camera.
    pub bias: f32,
    /// For particles that are not drawn as quads, the radius in world units to cull by. `None` never culls.
    pub cull_radius: Option<f32>,
}

/// What an emitter's particles are sorted by.
///
/// All emitters with the default key and direction merge into one order. Any other is sorted within
/// itself, and takes its place in that order as a whole, at its entity's origin.
#[derive(Clone, Debug, Default, PartialEq, Reflect)]
#[reflect(Default, Clone)]
#[type_path = "bevy_gpu_sort::plugin::particles::source"]
pub enum ParticleKey {
    /// The camera's own [`SortCamera::metric`](crate::SortCamera::metric).
    #[default]
    Camera,
    /// This metric, from the camera.
    Metric(Metric),
    /// The `f32` this many bytes into a particle, such as its age.
    Field(usize),
    /// Your own function, in plain WGSL without imports. Changes to the asset take effect.
    ///
    /// ```wgsl
    /// struct Element { position: vec3<f32>, age: f32 }    // Laid out as the particles are.
    ///
    /// fn key(particle: Element, view: SortView) -> SortKey {
    ///     let position = (view.world_from_local * vec4(particle.position, 1.0)).xyz;
    ///     return SortKey(distance(position, view.position) + particle.age, particle.age < 5.0);
    /// }
    /// ```
    ///
    /// `SortView` has the emitter's `world_from_local`, and the camera's `clip_from_world`, `position`
    /// and `forward`. `SortKey` has the `value` to sort by, and whether to `keep` the particle.
    Function(Handle<Shader>),
}

impl ParticleSource {
    /// Particles laid out as `P`, which starts with their position in this entity's space.
    pub fn new<P>(buffer: Handle<ShaderBuffer>) -> Self {
        Self {
            buffer,
            stride: size_of::<P>(),
            position: 0,
            range: None,
            alive: None,
            count: None,
            world_space: false,
            key: ParticleKey::Camera,
            order: Order::Descending,
            bias: 0.0,
            cull_radius: None,
        }
    }

    /// Sets [`position`](Self#structfield.position).
    pub fn position(self, position: usize) -> Self {
        Self { position, ..self }
    }

    /// Sets [`range`](Self#structfield.range), so that emitters can share a buffer.
    pub fn range(self, range: Range<u32>) -> Self {
        Self { range: Some(range), ..self }
    }

    /// Sets [`alive`](Self#structfield.alive).
    pub fn alive(self, list: Handle<ShaderBuffer>, first_word: u32) -> Self {
        Self { alive: Some((list, first_word)), ..self }
    }

    /// Sets [`count`](Self#structfield.count).
    pub fn count(self, buffer: Handle<ShaderBuffer>, word: u32) -> Self {
        Self { count: Some((buffer, word)), ..self }
    }

    /// Says that positions are in world space.
    pub fn world_space(self) -> Self {
        Self { world_space: true, ..self }
    }

    /// Sets the key and the direction.
    pub fn sort_by(self, key: ParticleKey, order: Order) -> Self {
        Self { key, order, ..self }
    }

    /// Sets [`bias`](Self#structfield.bias).
    pub fn bias(self, bias: f32) -> Self {
        Self { bias, ..self }
    }

    /// The particles, then the alive list and the count with their words.
    pub(crate) fn buffers<'a>(
        &self,
        assets: &'a RenderAssets<GpuShaderBuffer>,
    ) -> Status<(&'a wgpu::Buffer, [Option<(&'a wgpu::Buffer, u32)>; 2])> {
        let with_word = |input| loaded_with_word(assets, input);
        Ok((loaded(assets, &self.buffer)?, [with_word(&self.alive)?, with_word(&self.count)?]))
    }

    pub(crate) fn range_in(&self, buffer: &wgpu::Buffer) -> Range<u32> {
        self.range
            .clone()
            .unwrap_or(0..(buffer.size() / self.stride.max(1) as u64).min(u32::MAX.into()) as u32)
    }

    pub(crate) fn merges(&self) -> bool {
        self.key == ParticleKey::Camera && self.order == Order::Descending
    }
}
