//! The draw function of the proxy items.

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    prelude::*,
    render::render_phase::{Draw, DrawError, TrackedRenderPass},
};

use super::view::{AllLanesReadOnly, ViewDraw};
use crate::plugin::{adapter::set_view, draw::sequence::Step, lanes::lane::Lanes, paint::Paint};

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
        let mut current: Option<&Paint> = None;
        // Returns whether there is anything to draw with.
        let mut set = |pass: &mut TrackedRenderPass<'w>, paint: &'w Option<Paint>| {
            let Some(paint) = paint else { return false };
            if !current.replace(paint).is_some_and(|before| std::ptr::eq(before, paint)) {
                paint.set(pass);
            }
            true
        };

        for step in draw.sequence.steps_of(proxy.batch_range.start) {
            match step {
                Step::Listed(drawable, instances) => {
                    let geometry = drawable.geometry;
                    let elements = geometry.first..geometry.first + geometry.count;
                    if set(pass, &lanes.meshes.groups.all[drawable.group].paint) {
                        match geometry.base_vertex() {
                            Some(base) => {
                                pass.draw_indexed(elements, base as i32, instances.clone())
                            }
                            None => pass.draw(elements, instances.clone()),
                        }
                    }
                }
                Step::Parts(parts) => {
                    let rounds = parts.clone().flat_map(|part| {
                        let of_part = move |it: &'w Lanes| {
                            (part * it.rounds..(part + 1) * it.rounds).map(move |round| (it, round))
                        };
                        lanes.list().into_iter().flat_map(of_part)
                    });
                    for (lanes, round) in rounds {
                        for (index, lane) in lanes.all.iter().enumerate() {
                            if set(pass, &lane.paint) {
                                lanes.draw(pass, index, round);
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
