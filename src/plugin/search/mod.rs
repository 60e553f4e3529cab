//! Searches among points on the CPU, for `Nearby` and for origins with a limit.
//!
//! Sixteen points are measured at once. The first searches scan all of them, and once that has cost
//! about as much as a tree of boxes, one is built. So neither few searches nor many are slow.

mod columns;
mod curve;
mod first;
mod lanes;
mod points;
mod score;
mod tree;
mod within;

pub(super) use columns::Point;
pub(super) use points::Points;
pub(super) use score::{Along, Distance, Score, SquaredDistance};
