//! Decides which draw groups the GPU orders, and how. Without depth slices that changes only the cost.

use bevy::platform::collections::HashMap;

use crate::plugin::lanes::{
    groups::GroupSize,
    lane::{Shape, WORDS_PER_COMMAND},
    pieces::Fit,
};

/// Up to this many cuts cost too little to weigh.
pub(super) const FEW_CUTS: u64 = 16;
/// One indirect draw takes about as much CPU time as sorting this many entities.
const ENTITIES_PER_CUT: u64 = 32;
/// Or as writing this many triangles of a mixed lane takes a modest GPU.
const TRIANGLES_PER_CUT: u64 = 4_096;
/// A multi-draw's commands lie at an offset that the CPU picks, so every part needs room for all
/// that it might hold. This many words are allowed, or room for 8 parts if that is more.
const COMMAND_BUDGET: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub groups: &'a [GroupSize],
    /// Transparent items that Bevy draws.
    pub bevy_items: u32,
    /// Whether there are particles or loose triangles, which only the GPU can order.
    pub has_pieces: bool,
    /// The mixed lane that they could all be in, and how many triangles that would add to it.
    pub fit: (Fit, u64),
    /// How many more triangles a mixed lane can take.
    pub room: u64,
    /// Whether a group can have a lane of its own.
    pub can_instance: bool,
    pub depth_slices: Option<u32>,
    /// How many entities have an id.
    pub entities: u32,
    /// The most words that a buffer can hold.
    pub max_words: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Strategy {
    /// The groups that the GPU orders, in ascending order.
    pub groups: Vec<usize>,
    /// Whether they join the mixed lane. Otherwise each has its own.
    pub joins: bool,
    /// How many parts lie between two cutters.
    pub slices: u32,
}

impl Default for Strategy {
    fn default() -> Self {
        Self { groups: Vec::new(), joins: false, slices: 1 }
    }
}

impl Strategy {
    pub fn has(&self, group: usize) -> bool {
        self.groups.binary_search(&group).is_ok()
    }
}

impl Scene<'_> {
    pub fn strategy(&self) -> Strategy {
        let cheapest =
            self.instanced().into_iter().chain(self.joined()).min_by_key(|&(cost, _)| cost);
        match cheapest {
            Some((_, exact)) if exact.joins && self.cuts(&exact.groups) <= FEW_CUTS => exact,
            _ => self.sliced().or(cheapest.map(|(_, exact)| exact)).unwrap_or_default(),
        }
    }

    /// Of the lanes that the strategy's groups have.
    pub fn shapes(&self, strategy: &Strategy) -> Vec<Shape> {
        let shape = |GroupSize { members, is_varied, .. }| match is_varied {
            true => Shape::Runs {
                commands_per_part: members.min(self.entities.div_ceil(strategy.slices)),
            },
            false => Shape::Instances,
        };
        strategy
            .groups
            .iter()
            .filter(|_| !strategy.joins)
            .map(|&group| shape(self.groups[group]))
            .collect()
    }

    /// How many things cut the lanes if the GPU orders these groups.
    fn cuts(&self, groups: &[usize]) -> u64 {
        let picked: u64 = groups.iter().map(|&group| u64::from(self.groups[group].members)).sum();
        self.members() - picked + u64::from(self.bevy_items)
    }

    fn members(&self) -> u64 {
        self.groups.iter().map(|group| u64::from(group.members)).sum()
    }

    /// Those that may have a lane, with their indices.
    fn ungrouped(&self) -> impl Iterator<Item = (usize, &GroupSize)> {
        self.groups.iter().enumerate().filter(|(_, group)| !group.is_grouped)
    }

    /// Every group has a lane that may.
    fn sliced(&self) -> Option<Strategy> {
        let groups = Vec::from_iter(self.ungrouped().map(|(index, _)| index));
        let lanes = groups.len() + usize::from(self.has_pieces);
        let wanted =
            self.depth_slices.filter(|_| self.can_instance && lanes > 1 && !groups.is_empty())?;
        let gaps = self.cuts(&groups) as u32 + 1;
        let strategy = Strategy { groups, joins: false, slices: (wanted / gaps).max(1) };
        let parts = u64::from(gaps * strategy.slices);
        let draws = parts * (self.groups.len() as u64 + 1);
        let is_worthwhile = parts <= wanted.into() || draws <= self.members() / 4;
        (is_worthwhile && draws * 8 <= self.max_words.into() && self.commands_fit(&strategy, parts))
            .then_some(strategy)
    }

    /// Two lanes cannot be interleaved exactly, so the largest group gets one only if there is no other.
    /// It comes with its cost, in cuts.
    fn instanced(&self) -> Option<(u64, Strategy)> {
        let (index, largest) = self.ungrouped().max_by_key(|(_, group)| group.members)?;
        let (cuts, strategy) =
            (self.cuts(&[index]), Strategy { groups: vec![index], ..Strategy::default() });
        // Ordered by the CPU, varied meshes take about a draw each.
        let saved =
            u64::from(largest.members) / if largest.is_varied { 2 } else { ENTITIES_PER_CUT };
        (self.can_instance
            && !self.has_pieces
            && cuts <= saved.max(FEW_CUTS)
            && self.commands_fit(&strategy, cuts + 1))
        .then_some((cuts, strategy))
    }

    /// For the same reason, meshes join a mixed lane only if all pieces are in it. The lightest go first.
    fn joined(&self) -> Option<(u64, Strategy)> {
        let is_light =
            |group: &GroupSize| group.triangles < u64::from(group.members) * TRIANGLES_PER_CUT;
        let mix_of = |group: &GroupSize| {
            group.mix.filter(|&mix| is_light(group) && self.fit.0.and(Fit::Only(mix)) != Fit::None)
        };
        let mut members = HashMap::new();
        self.groups
            .iter()
            .for_each(|group| *members.entry(mix_of(group)).or_insert(0) += group.members);
        let mix = self.groups.iter().filter_map(mix_of).max_by_key(|&mix| members[&Some(mix)])?;

        let mut groups = Vec::from_iter(
            (0..self.groups.len()).filter(|&group| mix_of(&self.groups[group]) == Some(mix)),
        );
        groups.sort_by_key(|&group| {
            self.groups[group].triangles / u64::from(self.groups[group].members)
        });
        let mut triangles = 0;
        groups.retain(|&group| {
            let fits = triangles + self.groups[group].triangles <= self.room;
            triangles += self.groups[group].triangles * u64::from(fits);
            fits
        });
        groups.sort_unstable();

        let cuts = self.cuts(&groups);
        let cost = FEW_CUTS + cuts + (triangles + self.fit.1) / TRIANGLES_PER_CUT;
        let is_uniform =
            !self.has_pieces && matches!(groups[..], [group] if !self.groups[group].is_varied);
        let saved = (self.cuts(&[]) - cuts) / if is_uniform { ENTITIES_PER_CUT } else { 1 };
        // Among pieces, the other meshes cut their lanes anyway.
        let spared = if self.has_pieces { cuts - u64::from(self.bevy_items) } else { 0 };
        (cost < saved + spared).then_some((cost, Strategy { groups, joins: true, slices: 1 }))
    }

    fn commands_fit(&self, strategy: &Strategy, parts: u64) -> bool {
        let words = |commands: u64| commands * u64::from(WORDS_PER_COMMAND);
        let each = self.shapes(strategy).into_iter().map(|shape| match shape {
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
    use crate::plugin::lanes::brushes::Mix;

    const fn group(members: u32, is_varied: bool) -> GroupSize {
        GroupSize { members, is_varied, is_grouped: false, mix: None, triangles: 0 }
    }

    const fn standard(members: u32, recipe: usize, triangles: u64) -> GroupSize {
        let mix = Some(Mix { recipe, material_group: None });
        GroupSize { mix, triangles: members as u64 * triangles, ..group(members, false) }
    }

    const SCENE: Scene = Scene {
        groups: &[group(10, false), group(3_200, false)],
        bevy_items: 0,
        has_pieces: false,
        fit: (Fit::Any, 0),
        room: 1 << 20,
        can_instance: true,
        depth_slices: None,
        entities: 100_000,
        max_words: 32 << 20,
    };

    #[track_caller]
    fn assert_strategy(scene: Scene, groups: &[usize], slices: u32) {
        assert_eq!(scene.strategy(), Strategy { groups: groups.into(), joins: false, slices });
    }

    #[test]
    fn the_largest_group_gets_a_lane_while_its_cuts_are_cheaper_than_sorting() {
        assert_strategy(Scene { bevy_items: 90, ..SCENE }, &[1], 1);
        assert_strategy(Scene { bevy_items: 91, ..SCENE }, &[], 1);
        assert_strategy(Scene { groups: &[group(3_200, true)], bevy_items: 900, ..SCENE }, &[0], 1);
    }

    #[test]
    fn without_slices_there_is_never_a_second_lane() {
        assert_strategy(Scene { has_pieces: true, ..SCENE }, &[], 1);
    }

    #[test]
    fn slices_are_shared_among_the_gaps_and_dropped_where_they_save_nothing() {
        let sliced = Scene { depth_slices: Some(64), has_pieces: true, ..SCENE };
        assert_strategy(sliced, &[0, 1], 64);
        assert_strategy(Scene { bevy_items: 3, ..sliced }, &[0, 1], 16);
        assert_strategy(Scene { bevy_items: 1_000, ..sliced }, &[], 1);
        assert_strategy(Scene { groups: &SCENE.groups[1..], has_pieces: false, ..sliced }, &[0], 1);
    }

    #[track_caller]
    fn assert_joins(scene: Scene, groups: &[usize]) {
        assert_eq!(scene.strategy(), Strategy { groups: groups.into(), joins: true, slices: 1 });
    }

    #[test]
    fn groups_of_one_mix_join_as_far_as_they_are_light_and_there_is_room() {
        const GROUPS: &[GroupSize] =
            &[standard(500, 0, 100), standard(900, 0, 2), standard(9, 1, 2), standard(9, 0, 5_000)];
        let scene = Scene { groups: GROUPS, ..SCENE };
        assert_joins(scene, &[0, 1]);
        assert_joins(Scene { room: 50_000, has_pieces: true, ..scene }, &[1]);
        assert_joins(Scene { groups: &GROUPS[..2], depth_slices: Some(8), ..scene }, &[0, 1]);
        assert_strategy(Scene { bevy_items: 2_000, ..scene }, &[], 1);
        assert_strategy(Scene { has_pieces: true, fit: (Fit::None, 0), ..scene }, &[], 1);
    }

    #[test]
    fn one_group_is_instanced_if_it_can_be_and_a_few_meshes_leave_many_particles_alone() {
        const GROUPS: &[GroupSize] = &[standard(1_000, 0, 2)];
        let scene = Scene { groups: GROUPS, ..SCENE };
        assert_strategy(scene, &[0], 1);
        assert_joins(Scene { can_instance: false, ..scene }, &[0]);
        assert_joins(Scene { has_pieces: true, fit: (Fit::Any, 200_000), ..scene }, &[0]);
        assert_strategy(Scene { has_pieces: true, fit: (Fit::Any, 8_000_000), ..scene }, &[], 1);
    }

    #[test]
    fn commands_must_fit_their_buffer() {
        const GROUPS: &[GroupSize] = &[group(100_000, true)];
        let mixed = Scene { groups: GROUPS, bevy_items: 10, ..SCENE };
        assert_strategy(mixed, &[0], 1);
        assert_strategy(Scene { max_words: 5_499_999, ..mixed }, &[], 1);
    }
}
