//! What it takes to draw in one of Bevy's transparent passes, in 3D or 2D.

use bevy::{
    mesh::VertexBufferLayout,
    prelude::*,
    render::{
        render_phase::TrackedRenderPass,
        render_resource::{BindGroup, Buffer, IndexFormat, RenderPipeline},
        sync_world::MainEntity,
    },
};
use encase::ShaderType;

/// The bind groups that have a 3D mesh's record and its material.
pub(crate) const MESH_GROUP: usize = 2;
pub(crate) const MATERIAL_GROUP: usize = 3;

/// `Geometry` in `types.wgsl`: where a mesh's vertices or indices are.
#[derive(Clone, Copy, Debug, Default, PartialEq, ShaderType)]
pub(crate) struct Geometry {
    pub count: u32,
    pub first: u32,
    base_vertex: u32,
}

impl Geometry {
    const NO_INDICES: u32 = u32::MAX;

    pub const fn without_indices(count: u32, first: u32) -> Self {
        Self { count, first, base_vertex: Self::NO_INDICES }
    }

    pub const fn indexed(count: u32, first: u32, base_vertex: u32) -> Self {
        Self { count, first, base_vertex }
    }

    /// `None` if the mesh has no indices.
    pub fn base_vertex(&self) -> Option<u32> {
        (self.base_vertex != Self::NO_INDICES).then_some(self.base_vertex)
    }
}

/// All that a pass needs for a draw, besides the view.
#[derive(Clone)]
pub(crate) struct Paint {
    pub pipeline: RenderPipeline,
    /// Takes the place of Bevy's mesh bind group.
    pub elements: BindGroup,
    pub material: Option<BindGroup>,
    pub vertices: Option<Buffer>,
    pub indices: Option<(Buffer, IndexFormat)>,
}

/// Remembers which paint a pass has.
#[derive(Default)]
pub(crate) struct Painter<'w>(Option<&'w Paint>);

impl<'w> Painter<'w> {
    /// Returns whether there is anything to draw with.
    pub fn set(&mut self, pass: &mut TrackedRenderPass<'w>, paint: &'w Option<Paint>) -> bool {
        let Some(paint) = paint else { return false };
        if !self.0.replace(paint).is_some_and(|before| std::ptr::eq(before, paint)) {
            paint.set(pass);
        }
        true
    }
}

impl Paint {
    fn set<'w>(&'w self, pass: &mut TrackedRenderPass<'w>) {
        pass.set_render_pipeline(&self.pipeline);
        pass.set_bind_group(MESH_GROUP, &self.elements, &[]);
        if let Some(material) = &self.material {
            pass.set_bind_group(MATERIAL_GROUP, material, &[]);
        }
        if let Some(vertices) = &self.vertices {
            pass.set_vertex_buffer(0, vertices.slice(..));
        }
        if let Some((indices, format)) = &self.indices {
            pass.set_index_buffer(indices.slice(..), *format);
        }
    }
}

/// The second vertex buffer of particles that are meshes. It has the place of a draw's first particle, since not
/// every device can start at a later instance.
pub(crate) fn first_place_layout() -> VertexBufferLayout {
    let mut layout = VertexBufferLayout::from_vertex_formats(
        wgpu::VertexStepMode::Instance,
        [wgpu::VertexFormat::Uint32],
    );
    (layout.array_stride, layout.attributes[0].shader_location) = (0, 10);
    layout
}

/// The main entity of an item that stands for the plugin's own draws. Bevy's batching leaves an item alone
/// if that is no mesh. A phase hashes only that entity, so each has its own, from the far end of the indices.
pub(crate) fn proxy_entity(number: u32) -> MainEntity {
    Entity::from_raw_u32(Entity::PLACEHOLDER.index_u32() - 1 - number)
        .expect("a valid index")
        .into()
}

#[test]
fn structs_match_their_twins() {
    use crate::twins::assert_twins;
    assert_twins!(
        encase Geometry { count, first, base_vertex } == "Geometry" in "kernels/draw/draws.wgsl"
    );
}
