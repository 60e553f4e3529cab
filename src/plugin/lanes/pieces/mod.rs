//! The lanes of a view's *pieces*, which only the GPU orders: particles, loose triangles, and whole
//! meshes that have joined them.

mod choice;
mod mixed;
pub(super) mod order;
mod tenants;
mod view;

pub(crate) use choice::Fit;
pub(crate) use mixed::{Owner, TRIANGLE_SIZE, max_triangles, mixed_brush};
pub(crate) use tenants::{Joined, Loose, Tenants};
pub(crate) use view::PieceLanes;
