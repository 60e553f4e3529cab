//! The draw function of the proxy items.

use std::ops::Range;

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    pbr::{MATERIAL_BIND_GROUP_INDEX, MeshViewBindGroup},
    prelude::*,
    render::render_phase::{Draw, DrawError, TrackedRenderPass},
};

use super::{
    ViewDraw, ViewDraws,
    groups::Drawable,
    sequence::Step,
    strategy::WORDS_PER_COMMAND,
    streams::{DRAW_COUNT_OFFSET, DRAW_SIZE},
};
use crate::gpu::buffers::WORD;

pub(super) const MESH_GROUP: usize = 2;

pub(super) struct DrawSorted;

impl Draw<Transparent3d> for DrawSorted {
    fn draw<'w>(
        &mut self,
        world: &'w World,
        pass: &mut TrackedRenderPass<'w>,
        view: Entity,
        item: &Transparent3d,
    ) -> Result<(), DrawError> {
        let draw = world.resource::<ViewDraws>().get(&view).ok_or(DrawError::ViewEntityNotFound)?;
        let view = world.get::<MeshViewBindGroup>(view).ok_or(DrawError::InvalidViewQuery)?;
        let sequence = &draw.sequence;
        let mut painter = Painter { pass, draw, view, bound: None };
        for step in &sequence.steps[sequence.proxies[item.batch_range.start as usize].clone()] {
            match step {
                Step::Meshes(drawable, instances) => {
                    painter.listed(drawable, instances.clone());
                }
                Step::Stretch(stretch) => {
                    let slices = sequence.strategy.slices;
                    (stretch * slices..(stretch + 1) * slices).for_each(|part| painter.part(part));
                }
            }
        }
        Ok(())
    }
}

/// Its methods return `None` where something is not ready and nothing was drawn, as Bevy skips an item.
struct Painter<'a, 'w> {
    pass: &'a mut TrackedRenderPass<'w>,
    draw: &'w ViewDraw,
    view: &'w MeshViewBindGroup,
    /// The group that the pass is set up for.
    bound: Option<usize>,
}

impl Painter<'_, '_> {
    fn bind(&mut self, group: usize) -> Option<()> {
        if self.bound == Some(group) {
            return Some(());
        }
        let bindings = self.draw.groups.all[group].bindings.as_ref()?;
        self.pass.set_render_pipeline(&bindings.pipeline);
        if self.bound.is_none() {
            self.pass.set_bind_group(0, &self.view.main, &self.view.main_offsets);
            self.pass.set_bind_group(1, &self.view.binding_array, &[]);
            self.pass.set_bind_group(MESH_GROUP, self.draw.records.bind_group.as_ref()?, &[]);
        }
        self.pass.set_bind_group(MATERIAL_BIND_GROUP_INDEX, &bindings.material, &[]);
        self.pass.set_vertex_buffer(0, bindings.vertices.slice(..));
        if let Some((indices, format)) = &bindings.indices {
            self.pass.set_index_buffer(indices.slice(..), *format);
        }
        self.bound = Some(group);
        Some(())
    }

    fn listed(
        &mut self,
        &Drawable { group, geometry }: &Drawable,
        instances: Range<u32>,
    ) -> Option<()> {
        self.bind(group)?;
        let elements = geometry.first..geometry.first + geometry.count;
        match geometry.base_vertex() {
            Some(base_vertex) => self.pass.draw_indexed(elements, base_vertex as i32, instances),
            None => self.pass.draw(elements, instances),
        }
        Some(())
    }

    fn part(&mut self, part: u32) {
        for stream in 0..self.draw.sequence.strategy.streams.len() {
            self.stream(stream, part);
        }
        if self.draw.sequence.has_particles {
            self.particles(part);
        }
    }

    fn draw_offset(&self, stream: usize, part: u32) -> u64 {
        (stream as u64 * u64::from(self.draw.sequence.parts()) + u64::from(part)) * DRAW_SIZE
    }

    fn stream(&mut self, index: usize, part: u32) -> Option<()> {
        let group = self.draw.sequence.strategy.streams[index];
        self.bind(group)?;
        let [draws, commands] = self.draw.streams.indirect.as_ref()?;
        let (stream, offset) = (self.draw.streams.streams[index], self.draw_offset(index, part));
        let first_command = u64::from(stream.commands + part * stream.words_per_part) * WORD;
        let (count, most) = (offset + DRAW_COUNT_OFFSET, stream.words_per_part / WORDS_PER_COMMAND);
        let group = &self.draw.groups.all[group];
        match (group.is_mixed, group.geometry.base_vertex().is_some()) {
            (false, true) => self.pass.draw_indexed_indirect(draws, offset),
            (false, false) => self.pass.draw_indirect(draws, offset),
            (true, true) => self.pass.multi_draw_indexed_indirect_count(
                commands,
                first_command,
                draws,
                count,
                most,
            ),
            (true, false) => {
                self.pass.multi_draw_indirect_count(commands, first_command, draws, count, most)
            }
        }
        Some(())
    }

    fn particles(&mut self, part: u32) -> Option<()> {
        let billboards = self.draw.billboards.as_ref()?;
        let [draws, _] = self.draw.streams.indirect.as_ref()?;
        self.bound = None;
        self.pass.set_render_pipeline(&billboards.pipeline);
        self.pass.set_bind_group(0, &self.view.main, &self.view.main_offsets);
        self.pass.set_bind_group(1, &billboards.bind_group, &[]);
        self.pass.draw_indirect(
            draws,
            self.draw_offset(self.draw.sequence.strategy.streams.len(), part),
        );
        Some(())
    }
}
