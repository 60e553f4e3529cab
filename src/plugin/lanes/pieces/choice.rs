//! Decides which mixed lanes a view needs. It knows no device.

use bevy::platform::collections::HashMap;

use crate::plugin::lanes::brushes::Mix;

/// Which mixed lanes something can be drawn in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fit {
    None,
    Only(Mix),
    Any,
}

impl Fit {
    /// Where both can be.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Any, fit) | (fit, Self::Any) => fit,
            _ if self == other => self,
            _ => Self::None,
        }
    }
}

/// Takes each sort of piece with the lane that it has by itself, if any. A mixed lane costs memory
/// and time, so there is one only for what has no other, or where it takes the place of several.
pub(super) fn needed_mixes<Lane: PartialEq>(
    pieces: impl IntoIterator<Item = (Fit, Option<Lane>)>,
) -> Vec<Mix> {
    let (mut needed, mut own_lanes, mut first, mut any_fit) =
        (Vec::new(), HashMap::new(), None, false);
    for (fit, own_lane) in pieces {
        any_fit |= fit == Fit::Any;
        let Fit::Only(mix) = fit else { continue };
        first.get_or_insert(mix);
        let is_needed =
            own_lane.is_none() || own_lanes.get(&mix).is_some_and(|known| *known != own_lane);
        if is_needed && !needed.contains(&mix) {
            needed.push(mix);
        }
        own_lanes.insert(mix, own_lane);
    }
    if needed.is_empty() && any_fit {
        needed.extend(first);
    }
    needed
}

#[test]
fn lanes_are_mixed_only_where_that_makes_them_fewer() {
    let [a, b] = [0, 1].map(|recipe| Mix { recipe, material_group: None });
    let (smoke, embers, glow) =
        ((Fit::Only(a), Some(1)), (Fit::Only(a), Some(2)), (Fit::Only(b), Some(3)));
    let (billboards, splats, leaves) =
        ((Fit::Any, Some(4)), (Fit::None, Some(5)), (Fit::Only(b), None));
    assert_eq!(needed_mixes([smoke, smoke, glow, splats]), []);
    assert_eq!(needed_mixes([billboards, splats]), []);
    assert_eq!(needed_mixes([smoke, glow, embers]), [a]);
    assert_eq!(needed_mixes([billboards, glow, smoke]), [b]);
    assert_eq!(needed_mixes([smoke, billboards, leaves]), [b]);
}
