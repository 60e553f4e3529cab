//! Draw groups: the kinds of mesh that share a pipeline, a material bind group and mesh buffers.

use bevy::{platform::collections::HashMap, prelude::*};

use super::{
    brushes::{Mix, Mixing},
    lane::Drawable,
    means::Means,
};
use crate::plugin::{
    adapter::{Kind, Traits},
    engine::Engine,
    paint::{Geometry, Paint},
    sources::members::Members,
};

/// What deciding needs to know of a group.
#[derive(Clone, Copy, Default)]
pub(crate) struct GroupSize {
    pub members: u32,
    /// Whether it has meshes of several geometries.
    pub is_varied: bool,
    /// Whether its meshes are in `SortGroup`s. It then gets no lane.
    pub is_grouped: bool,
    /// The mixed lane that it could join, and its triangles there.
    pub mix: Option<Mix>,
    pub triangles: u64,
}

pub(crate) struct Group {
    /// Any one of its kinds, and that one's geometry.
    pub kind: Kind,
    pub geometry: Geometry,
    pub mixing: Option<Mixing>,
    pub size: GroupSize,
    pub paint: Option<Paint>,
}

#[derive(Default)]
pub(crate) struct Groups {
    pub all: Vec<Group>,
    /// By kind number. `None` if its mesh or material is not loaded.
    pub kinds: Vec<Option<Drawable>>,
    /// By kind number, if its group could join a mixed lane.
    pub traits: Vec<Traits>,
    /// In this frame.
    pub has_changed: bool,
}

/// Whether the GPU can say how many commands a multi-draw has. DX12 loses their first instance.
fn has_multi_draw(engine: &Engine) -> bool {
    engine.device.features().contains(wgpu::Features::MULTI_DRAW_INDIRECT_COUNT)
        && engine.backend != wgpu::Backend::Dx12
}

impl Groups {
    pub fn resolve(
        &mut self,
        engine: &Engine,
        camera: Entity,
        members: &Members,
        means: &mut Means,
    ) {
        self.has_changed =
            self.kinds.is_empty() || members.has_changed || means.assets.have_changed();
        if !self.has_changed {
            return;
        }
        let (all, shares_meshes) = (&mut self.all, has_multi_draw(engine));
        all.clear();
        let mut group_of = HashMap::new();
        let resolve = |&(kind, members): &(Kind, u32)| {
            let (geometry, key) = means.assets.locate(kind).filter(|_| members > 0)?;
            // The pool copies a mesh before shaders write to it, so such a one would show a frame late.
            let mixing = means
                .brushes
                .mesh_mixing(camera, kind)
                .filter(|_| !means.assets.meshes.is_writable(kind.mesh) && !kind.is_grouped);
            let mix = mixing.map(|it| it.mix);
            let group = *group_of
                .entry((key, mix, kind.is_grouped, (!shares_meshes).then_some(kind.mesh)))
                .or_insert_with(|| {
                    all.push(Group { kind, geometry, mixing, size: default(), paint: None });
                    all.len() - 1
                });
            all[group].size.is_varied |= all[group].geometry != geometry;
            all[group].size.is_grouped = kind.is_grouped;
            all[group].size.members += members;
            all[group].size.triangles += u64::from(members) * u64::from(geometry.count / 3);
            Some((Drawable { group, geometry }, mixing.map_or(default(), |it| it.traits)))
        };
        let kinds = [None].into_iter().chain(members.kinds.iter().map(resolve));
        (self.kinds, self.traits) = kinds
            .map(|kind| (kind.map(|it| it.0), kind.map_or(Traits::default(), |it| it.1)))
            .unzip();
    }
}
