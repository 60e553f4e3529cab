//! Which meshes have their triangles sorted when not all can.

use crate::plugin::sources::{bounds::Bounds, cameras::View};

/// It serves only to compare meshes. One without bounds counts as large.
pub(super) fn size_on_screen(bounds: &Bounds, view: &View) -> f32 {
    if view.is_orthographic() {
        bounds.radius
    } else {
        bounds.radius / bounds.center_from(view.viewpoint.eye).length()
    }
}

/// Takes each mesh's size on screen and its triangles. The largest are chosen until one does not fit,
/// but one that could never fit is passed over.
pub(super) fn choose(meshes: &[(f32, u32)], budget: u32) -> Vec<bool> {
    let fits_all =
        meshes.iter().map(|&(_, triangles)| u64::from(triangles)).sum::<u64>() <= budget.into();
    let mut chosen = vec![fits_all; meshes.len()];
    if !fits_all {
        let mut by_size =
            Vec::from_iter((0..meshes.len()).filter(|&index| meshes[index].1 <= budget));
        by_size.sort_by(|&a, &b| meshes[b].0.total_cmp(&meshes[a].0));
        let mut left = budget;
        for index in by_size {
            let Some(rest) = left.checked_sub(meshes[index].1) else { break };
            (chosen[index], left) = (true, rest);
        }
    }
    chosen
}

#[test]
fn the_smallest_on_screen_give_way_and_so_does_one_that_could_never_fit() {
    let meshes = [(1.0, 10), (3.0, 50), (9.0, 101), (2.0, 60), (4.0, 40)];
    assert_eq!(choose(&meshes, 261), [true; 5]);
    assert_eq!(choose(&meshes, 260), [false, true, true, true, true]);
    assert_eq!(choose(&meshes, 100), [false, true, false, false, true]);
    assert_eq!(choose(&meshes, 0), [false; 5]);
}
