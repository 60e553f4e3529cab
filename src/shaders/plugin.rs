//! The plugin's own shaders.

use super::file::{ShaderFile, embed};

pub(super) const KERNELS: &[ShaderFile] = embed![
    "kernels/order/candidates.wgsl",
    "kernels/order/compact.wgsl",
    "kernels/particles/inputs.wgsl",
    "kernels/particles/gather.wgsl",
    "kernels/particles/keys.wgsl",
    "kernels/particles/custom_keys.wgsl",
    "kernels/entities/view_keys.wgsl",
    "kernels/entities/origin_keys.wgsl",
    "kernels/draw/types.wgsl",
    "kernels/draw/stream_keys.wgsl",
    "kernels/draw/run_keys.wgsl",
    "kernels/draw/cuts.wgsl",
    "kernels/draw/draws.wgsl",
    "kernels/draw/commands.wgsl",
    "kernels/draw/records.wgsl",
];

#[cfg(feature = "draw")]
pub(crate) const BILLBOARD: ShaderFile = (embed!["render/billboard.wgsl",])[0];
