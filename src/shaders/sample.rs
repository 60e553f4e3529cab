//! The sample sort and the segmented sort.

use super::file::{ShaderFile, embed};

pub(super) const KERNELS: &[ShaderFile] = embed![
    "kernels/sample/picks.wgsl",
    "kernels/sample/segment.wgsl",
    "kernels/sample/splitters.wgsl",
    "kernels/sample/gather.wgsl",
    "kernels/sample/jobs.wgsl",
    "kernels/sample/output.wgsl",
    "kernels/sample/choose_first.wgsl",
    "kernels/sample/choose_second.wgsl",
    "kernels/sample/partition.wgsl",
    "kernels/sample/finish.wgsl",
    "kernels/segmented/clear.wgsl",
    "kernels/segmented/windows.wgsl",
];
