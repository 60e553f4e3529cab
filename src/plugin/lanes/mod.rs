//! A *lane* is a list in the GPU's order, with a way to draw any range of it.

pub(super) mod brushes;
pub(super) mod cuts;
pub(super) mod groups;
pub(super) mod lane;
pub(super) mod means;
pub(super) mod meshes;
pub(super) mod particles;
pub(super) mod pieces;
pub(super) mod reach;
pub(super) mod records;
pub(super) mod triangles;
