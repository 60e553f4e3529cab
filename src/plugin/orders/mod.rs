//! Each view's entities and particles, culled and sorted on the GPU.

mod custom_keys;
mod entities;
pub(super) mod layers;
mod particles;
mod placement;
pub(crate) mod sorted_indices;
mod view;

pub(super) use view::ViewOrders;
pub(super) use view::{finish, prepare};
