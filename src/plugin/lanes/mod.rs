//! A *lane* is a list in the GPU's order, with a way to draw any range of it.

pub(super) mod cuts;
pub(super) mod groups;
pub(super) mod lane;
pub(super) mod meshes;
pub(super) mod particles;
pub(super) mod reach;
mod records;
