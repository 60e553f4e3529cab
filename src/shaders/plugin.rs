//! The plugin's own shaders.

use super::file::{ShaderFile, embed};

pub(super) const KERNELS: &[ShaderFile] = embed![
    "kernels/order/compact.wgsl",
    "kernels/buffers/history.wgsl",
    "kernels/entities/bounds.wgsl",
    "kernels/particles/gather.wgsl" + "kernels/particles/batch.wgsl",
    "kernels/particles/custom_keys.wgsl" + "kernels/particles/batch.wgsl",
    "kernels/draw/types.wgsl",
    "kernels/draw/order.wgsl",
    "kernels/draw/cuts.wgsl",
    "kernels/draw/draws.wgsl",
    "kernels/draw/commands.wgsl",
    "kernels/draw/records.wgsl",
    "kernels/draw/emitter_lanes.wgsl",
    "kernels/draw/picked_ids.wgsl",
    "kernels/draw/rounds.wgsl",
    "kernels/entities/view_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/entities/origin_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/particles/keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/lane_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/particle_lane_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/turn_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/run_keys.wgsl" + "kernels/order/candidates.wgsl",
];

/// What Bevy compiles for drawing particles.
#[cfg(feature = "draw")]
pub(crate) const PARTICLES: &[ShaderFile] = embed![
    "api/particle.wgsl",
    "render/bindings.wgsl",
    "render/finish.wgsl",
    "render/vertex.wgsl",
    "render/billboard.wgsl",
    "render/standard.wgsl",
    "render/atlas_copy.wgsl",
];
