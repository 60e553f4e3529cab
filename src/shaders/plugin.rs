//! The plugin's own shaders.

use super::file::{ShaderFile, embed};

pub(super) const KERNELS: &[ShaderFile] = embed![
    "kernels/order/tiles.wgsl",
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
    "kernels/draw/owner_lanes.wgsl",
    "kernels/draw/picked_ids.wgsl",
    "kernels/draw/rounds.wgsl",
    "kernels/draw/pose.wgsl",
    "kernels/pieces/arrays.wgsl",
    "kernels/pieces/meshes.wgsl",
    "kernels/pieces/triangles.wgsl",
    "kernels/pieces/particles.wgsl",
    "kernels/pieces/sizes.wgsl",
    "kernels/pieces/offsets.wgsl",
    "kernels/pieces/indices.wgsl",
    "kernels/pieces/own_indices.wgsl",
    "kernels/pieces/keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/entities/view_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/entities/origin_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/particles/keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/lane_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/piece_lane_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/turn_keys.wgsl" + "kernels/order/candidates.wgsl",
    "kernels/draw/run_keys.wgsl" + "kernels/order/candidates.wgsl",
];

/// What Bevy compiles for drawing.
#[cfg(feature = "draw")]
pub(crate) const RENDER: &[ShaderFile] = embed![
    "api/particle.wgsl",
    "render/bindings.wgsl",
    "render/finish.wgsl",
    "render/corners.wgsl",
    "render/vertex.wgsl",
    "render/mixed.wgsl",
    "render/atlas.wgsl",
    "render/billboard.wgsl",
    "render/standard.wgsl",
    "render/atlas_copy.wgsl",
];
