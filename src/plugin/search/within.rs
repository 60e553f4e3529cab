//! All points whose score is within a limit.

use std::ops::Range;

use bevy::math::Vec4;

use super::{
    columns::{MAX_WINDOW, Point, Window},
    lanes::{LaneSet, Lanes, WIDTH},
    score::Score,
    tree::{MAX_LEVELS, Tree},
};

/// The points that are measured before any is handed out. The end of each batch is a branch that
/// cannot be predicted.
type Batch<'a> = Window<'a, MAX_WINDOW>;

struct Search<'a, S, W> {
    tree: &'a Tree,
    score: S,
    limit: f32,
    is_wanted: Option<W>,
    /// What is left of the top level.
    top: Range<usize>,
    /// The level that it is at, and for each the boxes that it has yet to enter, counted from which.
    level: usize,
    pending: [(LaneSet, usize); MAX_LEVELS],
    /// Of points: the first that is in no batch yet.
    block: Option<Range<usize>>,
    /// Of the latest batch.
    scores: [f32; MAX_WINDOW],
}

impl Tree {
    /// Those that are wanted, with their scores and in no particular order. No box's score may be NaN.
    #[inline(always)]
    pub fn within(
        &self,
        score: impl Score,
        limit: f32,
        is_wanted: Option<impl Fn(u64) -> bool>,
    ) -> impl Iterator<Item = (Point, f32)> {
        let (top, level) = (self.top(), self.levels.len());
        let (pending, block, scores) = (Default::default(), None, [0.0; _]);
        // In a box of its own, it lets the caller's loop keep the batch in registers.
        let mut search = Box::new(Search {
            tree: self,
            score,
            limit,
            is_wanted,
            top,
            level,
            pending,
            block,
            scores,
        });
        let (mut batch, mut near) = (self.points.window(0), LaneSet(0));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                while near.0 == 0 {
                    (batch, near) = search.next_batch()?;
                }
                near.next().map(|lane| (batch.get(lane), search.scores[lane]))
            },
        )
    }
}

impl<'a, S: Score, W: Fn(u64) -> bool> Search<'a, S, W> {
    #[inline(never)]
    fn next_batch(&mut self) -> Option<(Batch<'a>, LaneSet)> {
        let mut next = self.block.take().or_else(|| self.next_block());
        let (start, mut near) = (next.as_ref()?.start, LaneSet(0));
        while let Some(block) = next.take_if(|block| block.start - start <= MAX_WINDOW - WIDTH) {
            let (scores, offset) = (self.tree.scores(block.start, self.score), block.start - start);
            self.scores[offset..][..WIDTH].copy_from_slice(scores.each());
            near.0 |= self.near(&scores, block.len()).0 << offset;
            next = self.next_block();
        }
        self.block = next;
        let batch: Batch = self.tree.points.window(start);
        if self.limit == f32::INFINITY {
            near = near & batch.finite();
        }
        if let Some(is_wanted) = &self.is_wanted {
            near.0 =
                near.fold(0, |bits, lane| bits | u64::from(is_wanted(batch.names[lane])) << lane);
        }
        Some((batch, near))
    }

    #[inline(always)]
    fn near(&self, scores: &Lanes, count: usize) -> LaneSet {
        LaneSet::first(count) & scores.that(|scores| scores.cmple(Vec4::splat(self.limit)))
    }

    /// Of points, in their order.
    #[inline(always)]
    fn next_block(&mut self) -> Option<Range<usize>> {
        let levels = &self.tree.levels;
        loop {
            let block = if let Some(level) = levels.get(self.level) {
                let (lanes, start) = &mut self.pending[self.level];
                let Some(lane) = lanes.next() else {
                    self.level += 1;
                    continue;
                };
                level.block(*start + lane)
            } else {
                let start = self.top.next()?;
                self.top.start = self.top.end.min(start + WIDTH);
                start..self.top.start
            };
            let Some(below) = self.level.checked_sub(1) else { return Some(block) };
            let near = self.near(&levels[below].scores(block.start, self.score), block.len());
            (self.level, self.pending[below]) = (below, (near, block.start));
        }
    }
}

impl Batch<'_> {
    fn finite(self) -> LaneSet {
        let is_finite = |quad| {
            let [x, y, z] = self.quad(quad);
            u64::from((x.is_finite_mask() & y.is_finite_mask() & z.is_finite_mask()).bitmask())
        };
        LaneSet((0..MAX_WINDOW / 4).fold(0, |bits, quad| bits | is_finite(quad) << (4 * quad)))
    }
}
