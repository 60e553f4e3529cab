//! What there is to sort and who looks at it, as the main world and Bevy's queue give it.

pub(crate) mod assets;
pub(crate) mod bounds;
pub(crate) mod cameras;
pub(crate) mod control;
#[cfg(feature = "draw")]
pub(crate) mod cpu_meshes;
pub(crate) mod ids;
pub(crate) mod marks;
#[cfg(feature = "draw")]
pub(crate) mod members;
pub(crate) mod particles;
#[cfg(feature = "draw")]
pub(crate) mod pool;
pub(crate) mod roll;
pub(crate) mod sort_groups;
pub(crate) mod table;
