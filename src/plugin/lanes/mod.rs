//! A *lane* is a list in the GPU's order, with a way to draw any range of it.

pub(super) mod bindings;
#[cfg(feature = "draw")]
pub(super) mod brushes;
pub(super) mod cuts;
#[cfg(feature = "draw")]
pub(super) mod groups;
pub(super) mod lane;
#[cfg(feature = "draw")]
pub(super) mod means;
#[cfg(feature = "draw")]
pub(super) mod meshes;
pub(super) mod particles;
#[cfg(feature = "draw")]
pub(super) mod pieces;
pub(super) mod reach;
#[cfg(feature = "draw")]
pub(super) mod records;
pub(super) mod rounds;
#[cfg(feature = "draw")]
pub(super) mod triangles;
