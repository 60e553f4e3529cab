//! Decides which draw groups get a lane. Without depth slices that changes only the cost.

use crate::plugin::lanes::{
    groups::GroupSize,
    lane::{Shape, WORDS_PER_COMMAND},
};

/// Up to this many cuts cost too little to weigh.
const FEW_CUTS: u64 = 16;
/// One indirect draw takes about as much CPU time as sorting this many entities.
const ENTITIES_PER_CUT: u64 = 32;
/// A multi-draw's commands lie at an offset that the CPU picks, so every part needs room for all
/// that it might hold. This many words are allowed, or room for 8 parts if that is more.
const COMMAND_BUDGET: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub groups: &'a [GroupSize],
    /// Transparent items that Bevy draws.
    pub bevy_items: u32,
    /// Lanes that only the GPU can order, such as particles.
    pub other_lanes: usize,
    pub depth_slices: Option<u32>,
    /// How many entities have an id.
    pub entities: u32,
    /// The most words that a buffer can hold.
    pub max_words: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Strategy {
    /// The groups that get a lane.
    pub groups: Vec<usize>,
    /// How many parts lie between two cutters.
    pub slices: u32,
}

impl Default for Strategy {
    fn default() -> Self {
        Self { groups: Vec::new(), slices: 1 }
    }
}

impl Scene<'_> {
    pub fn strategy(&self) -> Strategy {
        self.sliced().or_else(|| self.exact()).unwrap_or_default()
    }

    /// Each of the strategy's groups, and the shape of its lane.
    pub fn shapes(&self, strategy: &Strategy) -> Vec<(usize, Shape)> {
        let shape = |GroupSize { members, is_mixed }| match is_mixed {
            true => Shape::Runs {
                commands_per_part: members.min(self.entities.div_ceil(strategy.slices)),
            },
            false => Shape::Instances,
        };
        strategy.groups.iter().map(|&group| (group, shape(self.groups[group]))).collect()
    }

    fn members(&self) -> u64 {
        self.groups.iter().map(|group| u64::from(group.members)).sum()
    }

    /// Every group has a lane, and only Bevy's items cut them.
    fn sliced(&self) -> Option<Strategy> {
        let lanes = self.groups.len() + self.other_lanes;
        let wanted = self.depth_slices.filter(|_| lanes > 1 && !self.groups.is_empty())?;
        let gaps = self.bevy_items + 1;
        let strategy =
            Strategy { groups: (0..self.groups.len()).collect(), slices: (wanted / gaps).max(1) };
        let parts = u64::from(gaps * strategy.slices);
        let draws = parts * (self.groups.len() as u64 + 1);
        let is_worthwhile = parts <= wanted.into() || draws <= self.members() / 4;
        (is_worthwhile && draws * 8 <= self.max_words.into() && self.commands_fit(&strategy, parts))
            .then_some(strategy)
    }

    /// Two lanes cannot be interleaved exactly, so the largest group gets one only if there is no other.
    fn exact(&self) -> Option<Strategy> {
        let (index, largest) =
            self.groups.iter().enumerate().max_by_key(|(_, group)| group.members)?;
        let strategy = Strategy { groups: vec![index], slices: 1 };
        let cuts = self.members() - u64::from(largest.members) + u64::from(self.bevy_items);
        // Ordered by the CPU, mixed meshes take about a draw each.
        let saved =
            u64::from(largest.members) / if largest.is_mixed { 2 } else { ENTITIES_PER_CUT };
        (self.other_lanes == 0
            && cuts <= saved.max(FEW_CUTS)
            && self.commands_fit(&strategy, cuts + 1))
        .then_some(strategy)
    }

    fn commands_fit(&self, strategy: &Strategy, parts: u64) -> bool {
        let words = |commands: u64| commands * u64::from(WORDS_PER_COMMAND);
        let each = self.shapes(strategy).into_iter().map(|(_, shape)| match shape {
            Shape::Runs { commands_per_part } => u64::from(commands_per_part),
            _ => 0,
        });
        words(parts * each.sum::<u64>())
            <= COMMAND_BUDGET.max(words(8 * self.members())).min(self.max_words.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn group(members: u32, is_mixed: bool) -> GroupSize {
        GroupSize { members, is_mixed }
    }

    const SCENE: Scene = Scene {
        groups: &[group(10, false), group(3_200, false)],
        bevy_items: 0,
        other_lanes: 0,
        depth_slices: None,
        entities: 100_000,
        max_words: 32 << 20,
    };

    #[track_caller]
    fn assert_strategy(scene: Scene, groups: &[usize], slices: u32) {
        assert_eq!(scene.strategy(), Strategy { groups: groups.into(), slices });
    }

    #[test]
    fn the_largest_group_gets_a_lane_while_its_cuts_are_cheaper_than_sorting() {
        assert_strategy(Scene { bevy_items: 90, ..SCENE }, &[1], 1);
        assert_strategy(Scene { bevy_items: 91, ..SCENE }, &[], 1);
        assert_strategy(Scene { groups: &[group(3_200, true)], bevy_items: 900, ..SCENE }, &[0], 1);
    }

    #[test]
    fn without_slices_there_is_never_a_second_lane() {
        assert_strategy(Scene { other_lanes: 1, ..SCENE }, &[], 1);
    }

    #[test]
    fn slices_are_shared_among_the_gaps_and_dropped_where_they_save_nothing() {
        let sliced = Scene { depth_slices: Some(64), other_lanes: 1, ..SCENE };
        assert_strategy(sliced, &[0, 1], 64);
        assert_strategy(Scene { bevy_items: 3, ..sliced }, &[0, 1], 16);
        assert_strategy(Scene { bevy_items: 1_000, ..sliced }, &[], 1);
        assert_strategy(Scene { groups: &SCENE.groups[1..], other_lanes: 0, ..sliced }, &[0], 1);
    }

    #[test]
    fn commands_must_fit_their_buffer() {
        const GROUPS: &[GroupSize] = &[group(100_000, true)];
        let mixed = Scene { groups: GROUPS, bevy_items: 10, ..SCENE };
        assert_strategy(mixed, &[0], 1);
        assert_strategy(Scene { max_words: 5_499_999, ..mixed }, &[], 1);
    }
}
