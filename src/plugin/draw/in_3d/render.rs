//! The draw function of the proxy items.

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    prelude::*,
    render::render_phase::{Draw, DrawError, TrackedRenderPass},
};

use super::view::{AllLanesReadOnly, ViewDraw};
use crate::plugin::{adapter::set_view, draw::sequence::Step, paint::Painter};

pub(super) struct DrawSorted;

impl Draw<Transparent3d> for DrawSorted {
    fn draw<'w>(
        &mut self,
        world: &'w World,
        pass: &mut TrackedRenderPass<'w>,
        camera: Entity,
        proxy: &Transparent3d,
    ) -> Result<(), DrawError> {
        let view = world.get_entity(proxy.entity.0).map_err(|_| DrawError::ViewEntityNotFound)?;
        let (draw, lanes) = view
            .get_components::<(&ViewDraw, AllLanesReadOnly)>()
            .map_err(|_| DrawError::InvalidViewQuery)?;
        set_view(pass, world, camera).ok_or(DrawError::InvalidViewQuery)?;
        let mut painter = Painter::default();
        for step in draw.sequence.steps_of(proxy.batch_range.start) {
            match step {
                Step::Listed(drawable, instances) => {
                    let geometry = drawable.geometry;
                    let elements = geometry.first..geometry.first + geometry.count;
                    if painter.set(pass, &lanes.meshes.groups.all[drawable.group].paint) {
                        match geometry.base_vertex() {
                            Some(base) => {
                                pass.draw_indexed(elements, base as i32, instances.clone())
                            }
                            None => pass.draw(elements, instances.clone()),
                        }
                    }
                }
                Step::Parts(parts) => {
                    for part in parts.clone() {
                        lanes.meshes.lanes.draw_part(pass, &mut painter, part);
                        lanes.pieces.lanes.draw_part(pass, &mut painter, part);
                    }
                }
            }
        }
        Ok(())
    }
}
