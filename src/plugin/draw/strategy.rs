//! Decides which draw groups the GPU orders. Without depth slices that changes only the cost.

use super::groups::Group;

/// Up to this many cuts cost too little to weigh.
const FEW_CUTS: u64 = 16;
/// One indirect draw takes about as much CPU time as sorting this many entities.
const ENTITIES_PER_CUT: u64 = 32;
/// A multi-draw's commands lie at an offset that the CPU picks, so every part needs room for all
/// that it might hold. This many words are allowed, or room for 8 parts if that is more.
const COMMAND_BUDGET: u64 = 16 << 20;
pub(super) const WORDS_PER_COMMAND: u32 = 5;

pub(super) struct Scene<'a> {
    pub groups: &'a [Group],
    /// Transparent items that Bevy draws.
    pub bevy_items: u32,
    pub has_particles: bool,
    pub depth_slices: Option<u32>,
    /// How many entities have an id.
    pub entities: u32,
    /// The most words that a buffer can hold.
    pub max_words: u32,
}

#[derive(Clone, PartialEq)]
pub(super) struct Strategy {
    /// The groups that the GPU orders.
    pub streams: Vec<usize>,
    /// How many parts the stretch between two cutters is drawn in.
    pub slices: u32,
}

impl Default for Strategy {
    fn default() -> Self {
        Self { streams: Vec::new(), slices: 1 }
    }
}

impl Strategy {
    /// The most commands that one part of a group can have.
    pub fn commands_per_part(&self, group: &Group, entities: u32) -> u32 {
        if group.is_mixed { group.members.min(entities.div_ceil(self.slices)) } else { 0 }
    }
}

impl Scene<'_> {
    pub fn strategy(&self) -> Strategy {
        self.sliced().or_else(|| self.exact()).unwrap_or_default()
    }

    fn members(&self) -> u64 {
        self.groups.iter().map(|group| u64::from(group.members)).sum()
    }

    /// Every group is a stream, and only Bevy's items cut them.
    fn sliced(&self) -> Option<Strategy> {
        let wanted = self
            .depth_slices
            .filter(|_| self.groups.len() + usize::from(self.has_particles) > 1)?;
        let stretches = self.bevy_items + 1;
        let strategy = Strategy {
            streams: (0..self.groups.len()).collect(),
            slices: (wanted / stretches).max(1),
        };
        let parts = u64::from(stretches * strategy.slices);
        let draws = parts * (self.groups.len() as u64 + 1);
        let is_worthwhile = parts <= wanted.into() || draws <= self.members() / 4;
        (is_worthwhile && draws * 8 <= self.max_words.into() && self.commands_fit(&strategy, parts))
            .then_some(strategy)
    }

    /// Two streams cannot be interleaved exactly, so there is one: the particles, or the largest group.
    fn exact(&self) -> Option<Strategy> {
        let (index, largest) =
            self.groups.iter().enumerate().max_by_key(|(_, group)| group.members)?;
        let strategy = Strategy { streams: vec![index], slices: 1 };
        let cuts = self.members() - u64::from(largest.members) + u64::from(self.bevy_items);
        // Ordered by the CPU, mixed meshes take about a draw each.
        let saved =
            u64::from(largest.members) / if largest.is_mixed { 2 } else { ENTITIES_PER_CUT };
        (!self.has_particles
            && cuts <= saved.max(FEW_CUTS)
            && self.commands_fit(&strategy, cuts + 1))
        .then_some(strategy)
    }

    fn commands_fit(&self, strategy: &Strategy, parts: u64) -> bool {
        let words = |commands: u64| commands * u64::from(WORDS_PER_COMMAND);
        let each = strategy.streams.iter().map(|&group| {
            u64::from(strategy.commands_per_part(&self.groups[group], self.entities))
        });
        words(parts * each.sum::<u64>())
            <= COMMAND_BUDGET.max(words(8 * self.members())).min(self.max_words.into())
    }
}
