//! Merges what the CPU orders with the lanes, and draws both in Bevy's transparent passes.

#[cfg(feature = "draw_2d")]
pub(super) mod in_2d;
#[cfg(feature = "draw")]
pub(super) mod in_3d;
mod proxies;
mod ranks;
mod sequence;
