//! The sample sort, the ranked merge and the segmented sort.

use super::file::{ShaderFile, embed};

pub(super) const KERNELS: &[ShaderFile] = embed![
    "kernels/sample/picks.wgsl",
    "kernels/sample/segment.wgsl",
    "kernels/sample/table.wgsl",
    "kernels/sample/splitters.wgsl",
    "kernels/sample/tree.wgsl",
    "kernels/sample/gather.wgsl",
    "kernels/sample/rows.wgsl",
    "kernels/sample/places.wgsl",
    "kernels/sample/opening.wgsl",
    "kernels/sample/chunks.wgsl",
    "kernels/sample/output.wgsl",
    "kernels/sample/choose_first.wgsl",
    "kernels/sample/choose_second.wgsl",
    "kernels/sample/partition.wgsl",
    "kernels/sample/finish.wgsl",
    "kernels/sample/merge.wgsl",
    "kernels/ranked/tiles.wgsl",
    "kernels/ranked/join.wgsl",
    "kernels/segmented/stretches.wgsl",
];
