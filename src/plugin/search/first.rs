//! The points with the least scores.

use std::ops::Range;

use bevy::math::Vec4;

use super::{
    columns::Point,
    lanes::{LaneSet, Lanes, WIDTH},
    score::Score,
    tree::Tree,
};
use crate::{Order, key::Encoding};

/// When no more than this many are asked for, each that is kept raises the bar at once.
const FEW: usize = 32;

/// A point's score, name and index, which compare in that order without branches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u128);

impl Rank {
    #[inline]
    fn new(score: f32, name: u64, index: u32) -> Self {
        let key = score.encode(Order::Ascending);
        Self(u128::from(key) << 96 | u128::from(name) << 32 | u128::from(index))
    }

    #[inline]
    fn score(self) -> f32 {
        f32::decode((self.0 >> 96) as u32, Order::Ascending)
    }

    #[inline]
    fn name(self) -> u64 {
        (self.0 >> 32) as u64
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

struct Search<'a, S, W> {
    tree: &'a Tree,
    score: S,
    is_wanted: Option<W>,
    count: usize,
    /// The first `count` so far, among others.
    kept: Vec<Rank>,
    /// The least scores so far, in order, if few are asked for.
    least: [f32; FEW],
    /// The score and name to beat.
    bar: (f32, u64),
}

impl Tree {
    /// The first `count` that are wanted, in order and with their scores. None has a score of NaN.
    pub fn first(
        &self,
        score: impl Score,
        count: usize,
        is_wanted: Option<impl Fn(u64) -> bool>,
    ) -> impl Iterator<Item = (Point, f32)> {
        let count = count.min(self.points.len());
        let kept = Vec::with_capacity(self.points.len().min(2 * (count + FEW)));
        let (least, bar) = ([f32::INFINITY; _], (f32::INFINITY, u64::MAX));
        let mut search = Search { tree: self, score, is_wanted, count, kept, least, bar };
        match self.levels.len() {
            _ if count == 0 => {}
            0 => search.scan(),
            levels => search.visit_boxes(levels - 1, self.top()),
        }
        search.trim();
        search.kept.sort_unstable();
        search.kept.into_iter().map(|rank| (self.points.get(rank.index()), rank.score()))
    }
}

impl<S: Score, W: Fn(u64) -> bool> Search<'_, S, W> {
    /// A sample of the blocks goes first. Otherwise each point of a row that leads here would beat the one before.
    fn scan(&mut self) {
        let count = self.tree.points.len();
        let step = WIDTH * count.div_ceil(WIDTH).isqrt();
        for start in (0..count).step_by(step) {
            self.visit_points(start..count);
        }
        for sampled in (0..count).step_by(step) {
            for start in (sampled + WIDTH..count.min(sampled + step)).step_by(WIDTH) {
                self.visit_points(start..count);
            }
        }
    }

    /// No more than `WIDTH` of them.
    #[inline(always)]
    fn visit_points(&mut self, block: Range<usize>) {
        let scores = self.tree.scores(block.start, self.score);
        let lanes = scores.that(|it| it.cmple(Vec4::splat(self.bar.0)));
        if lanes.0 != 0 {
            self.offer(block.start, &scores, lanes & LaneSet::first(block.len()));
        }
    }

    /// The most promising goes first, since it rules out most others.
    fn visit_boxes(&mut self, level: usize, block: Range<usize>) {
        let (boxes, mut left) = (&self.tree.levels[level], LaneSet::first(block.len()));
        let scores = boxes.scores(block.start, self.score);
        let names = boxes.low.window::<WIDTH>(block.start).names;
        let mut next = best_of(&scores, names, left).or(Some(0));
        while let Some(lane) = next {
            match level.checked_sub(1) {
                _ if self.rules_out(scores.each()[lane], names[lane]) => {}
                Some(below) => self.visit_boxes(below, boxes.block(block.start + lane)),
                None => self.visit_points(boxes.block(block.start + lane)),
            }
            left.0 &= !(1 << lane | scores.that(|it| it.cmpgt(Vec4::splat(self.bar.0))).0);
            next = left.next();
        }
    }

    #[inline(always)]
    fn rules_out(&self, score: f32, name: u64) -> bool {
        (score > self.bar.0) | (score == self.bar.0) & (name > self.bar.1)
    }

    fn offer(&mut self, start: usize, scores: &Lanes, lanes: LaneSet) {
        let points = self.tree.points.window::<WIDTH>(start);
        // Where all points tie, every block gets this far.
        let ties = lanes & scores.that(|it| it.cmpeq(Vec4::splat(self.bar.0)));
        if ties.0 == lanes.0 && points.names.iter().all(|&name| name > self.bar.1) {
            return;
        }
        // If one is asked for, only a block's best can be it.
        if self.count == 1
            && self.is_wanted.is_none()
            && let Some(lane) = best_of(scores, points.names, lanes)
            && let (score, name) = (scores.each()[lane], points.names[lane])
            && score.is_finite()
        {
            if !self.rules_out(score, name) {
                let rank = Rank::new(score, name, (start + lane) as u32);
                self.kept.retain(|&kept| kept < rank);
                self.kept.push(rank);
                self.bar = (score, name);
            }
            return;
        }
        for lane in lanes {
            let (mut score, name) = (scores.each()[lane], points.names[lane]);
            if !self.rules_out(score, name)
                && (score.is_finite() || points.get(lane).position.is_finite())
                && self.is_wanted.as_ref().is_none_or(|is_wanted| is_wanted(name))
            {
                self.kept.push(Rank::new(score, name, (start + lane) as u32));
                for least in self.least.get_mut(..self.count).unwrap_or_default() {
                    // Unlike `f32::min` and `max`, these take one instruction each.
                    let lesser = if score < *least { score } else { *least };
                    score = if score > *least { score } else { *least };
                    *least = lesser;
                }
            }
        }
        if let Some(&last) = self.least.get(self.count - 1) {
            self.bar = if last < self.bar.0 { (last, u64::MAX) } else { self.bar };
        }
        if self.kept.len() > 2 * self.count + FEW {
            self.trim();
        }
    }

    /// Keeps no more than the first `count`.
    fn trim(&mut self) {
        // `retain` would branch on each.
        let (bar, mut length) = (Rank::new(self.bar.0, u64::MAX, u32::MAX), 0);
        for index in 0..self.kept.len() {
            let rank = self.kept[index];
            self.kept[length] = rank;
            length += usize::from(rank <= bar);
        }
        if length > self.count {
            let last = *self.kept[..length].select_nth_unstable(self.count - 1).1;
            self.bar = (last.score(), last.name());
        }
        self.kept.truncate(length.min(self.count));
    }
}

/// By score and then by name. None has a score of NaN.
#[inline(always)]
fn best_of(scores: &Lanes, names: &[u64; WIDTH], lanes: LaneSet) -> Option<usize> {
    let least = Vec4::splat(scores.least(lanes.end()));
    (lanes & scores.that(|it| it.cmpeq(least))).min_by_key(|&lane| names[lane % WIDTH])
}
