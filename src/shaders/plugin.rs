//! The plugin's own shaders.

use super::file::ShaderFile;

/// A file that defines `key_of` becomes a kernel by having `candidates.wgsl` appended, so that the
/// code of an order need not know its callers.
macro_rules! kernels {
    ($($path:literal $(+ $tail:literal)?,)*) => {
        &[$(ShaderFile {
            path: $path,
            source: concat!(
                include_str!(concat!("../../assets/shaders/", $path)),
                $(include_str!(concat!("../../assets/shaders/", $tail)))?
            ),
        },)*]
    };
}

pub(super) const KERNELS: &[ShaderFile] = kernels![
    "kernels/order/compact.wgsl",
    "kernels/entities/bounds.wgsl",
    "kernels/particles/inputs.wgsl",
    "kernels/particles/gather.wgsl",
    "kernels/particles/custom_keys.wgsl",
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
pub(crate) const PARTICLES: &[ShaderFile] = super::file::embed![
    "api/particle.wgsl",
    "render/bindings.wgsl",
    "render/finish.wgsl",
    "render/vertex.wgsl",
    "render/billboard.wgsl",
    "render/standard.wgsl",
    "render/atlas_copy.wgsl",
];
