//! Draw groups: the kinds of mesh that share a pipeline, a material bind group and mesh buffers.

use bevy::platform::collections::HashMap;

use crate::plugin::{
    adapter::{Geometry, Kind, MeshAssets, Paint},
    engine::Engine,
    sources::members::Members,
};

/// How to draw one kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Drawable {
    pub group: usize,
    pub geometry: Geometry,
}

/// What deciding needs to know of a group.
#[derive(Clone, Copy, Default)]
pub(crate) struct GroupSize {
    pub members: u32,
    /// Whether it has meshes of several geometries.
    pub is_mixed: bool,
}

pub(crate) struct Group {
    /// Any one of its kinds, and that one's geometry.
    pub kind: Kind,
    pub geometry: Geometry,
    pub size: GroupSize,
    pub paint: Option<Paint>,
}

#[derive(Default)]
pub(crate) struct Groups {
    pub all: Vec<Group>,
    /// By kind number. `None` if its mesh or material is not loaded.
    pub kinds: Vec<Option<Drawable>>,
    /// In this frame.
    pub has_changed: bool,
}

/// Whether the GPU can say how many commands a multi-draw has. DX12 loses their first instance.
fn has_multi_draw(engine: &Engine) -> bool {
    engine.device.features().contains(wgpu::Features::MULTI_DRAW_INDIRECT_COUNT)
        && engine.backend != wgpu::Backend::Dx12
}

impl Groups {
    pub fn resolve(&mut self, engine: &Engine, members: &Members, assets: &MeshAssets) {
        self.has_changed = members.has_changed || assets.have_changed();
        if !self.has_changed {
            return;
        }
        let (all, mixes_meshes) = (&mut self.all, has_multi_draw(engine));
        all.clear();
        let mut group_of = HashMap::new();
        let drawable = |&(kind, members): &(Kind, u32)| {
            let (geometry, key) = assets.locate(kind).filter(|_| members > 0)?;
            let group =
                *group_of.entry((key, (!mixes_meshes).then_some(kind.mesh))).or_insert_with(|| {
                    all.push(Group { kind, geometry, size: GroupSize::default(), paint: None });
                    all.len() - 1
                });
            all[group].size.is_mixed |= all[group].geometry != geometry;
            all[group].size.members += members;
            Some(Drawable { group, geometry })
        };
        self.kinds = [None].into_iter().chain(members.kinds.iter().map(drawable)).collect();
    }
}
