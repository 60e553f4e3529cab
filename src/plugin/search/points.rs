//! A copy of some points, which gets a tree if it is searched often enough.

use std::sync::{
    Mutex, OnceLock,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use bevy::math::{Vec3, Vec4};

use super::{columns::Point, curve::Curve, lanes::WIDTH, score::Score, tree::Tree};

/// This many scans take about as long as building a tree.
const SCANS: u32 = 48;

/// Up to this many points, a tree saves nothing.
const FEW: usize = 512;

pub(crate) struct Points {
    /// 1 for each axis that searches will measure, and 0 for any other.
    pub axes: Vec3,
    list: Tree,
    /// `WIDTH` points from all over the list, to tell a search that a tree would not help.
    sample: Tree,
    tree: OnceLock<Tree>,
    /// Counted until it is clear that a tree pays.
    searches: AtomicU32,
    /// How many of them come before the tree.
    scans: u32,
    /// Memory to build it in, since touching new pages takes longer than the work.
    spare: Mutex<(Curve, Tree)>,
}

impl Points {
    pub fn new(axes: Vec3) -> Self {
        let (list, sample, tree, searches, spare) = Default::default();
        let mut points = Self { axes, list, sample, tree, searches, scans: SCANS, spare };
        points.replace(std::iter::empty());
        points
    }

    pub fn replace(&mut self, points: impl ExactSizeIterator<Item = Point>) {
        // A game asks about as much as in the last frame in which it asked.
        match std::mem::take(self.searches.get_mut()) {
            0 => {}
            searches => self.scans = if searches > SCANS { 0 } else { SCANS },
        }
        let (spare, count) = (self.spare.get_mut().unwrap(), points.len());
        self.tree.take().into_iter().for_each(|tree| spare.1 = tree);
        if spare.0.points.capacity() > 4 * count {
            *spare = Default::default();
        }
        self.list.points.fill(points);
        self.sample.points.fill((0..WIDTH).map(|lane| self.list.points.get(lane * count / WIDTH)));
    }

    /// Even those that are not finite, which no search finds.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Point> {
        self.list.points.iter()
    }

    /// See [`Tree::within`].
    #[inline(always)]
    pub fn within(
        &self,
        score: impl Score,
        limit: f32,
        is_wanted: Option<impl Fn(u64) -> bool>,
    ) -> impl Iterator<Item = (Point, f32)> {
        let sampled = self.sample.scores(0, score).that(|it| it.cmple(Vec4::splat(limit)));
        let finds_most = sampled.0.count_ones() as usize > WIDTH / 2;
        let tree = if finds_most { &self.list } else { self.for_search() };
        tree.within(score, limit, is_wanted)
    }

    /// See [`Tree::first`].
    pub fn first(
        &self,
        score: impl Score,
        count: usize,
        is_wanted: Option<impl Fn(u64) -> bool>,
    ) -> impl Iterator<Item = (Point, f32)> {
        self.for_search().first(score, count, is_wanted)
    }

    /// While one thread builds the tree, others go on scanning.
    fn for_search(&self) -> &Tree {
        let one_more = |searches| (searches <= SCANS).then_some(searches + 1);
        if self.list.points.len() > FEW
            && self.searches.try_update(Relaxed, Relaxed, one_more) == Ok(self.scans)
        {
            let (curve, spare) = &mut *self.spare.lock().unwrap();
            curve.lay(&self.list.points, self.axes);
            spare.rebuild(curve);
            _ = self.tree.set(std::mem::take(spare));
        }
        self.tree.get().unwrap_or(&self.list)
    }
}
