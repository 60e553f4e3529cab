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

/// What Bevy compiles for drawing. These import nothing of `bevy_pbr` or `bevy_sprite`.
#[cfg(feature = "any_draw")]
pub(crate) const RENDER: &[ShaderFile] = embed![
    "render/bindings.wgsl",
    "render/quads.wgsl",
    "render/atlas.wgsl",
    "render/atlas_copy.wgsl",
];

#[cfg(feature = "draw")]
pub(crate) const RENDER_3D: &[ShaderFile] = embed![
    "api/particle.wgsl",
    "render/finish.wgsl",
    "render/corners.wgsl",
    "render/vertex.wgsl",
    "render/mixed.wgsl",
    "render/billboard_surface.wgsl",
    "render/billboard.wgsl",
    "render/standard.wgsl",
];

#[cfg(feature = "draw_2d")]
pub(crate) const RENDER_2D: &[ShaderFile] = embed!["render/flat.wgsl",];
