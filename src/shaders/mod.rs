//! All WGSL, embedded so that users copy no assets.

mod file;
#[cfg(feature = "bevy")]
pub(crate) mod plugin;

pub(crate) use file::ShaderFile;
use file::embed;

/// What the crate compiles itself. A module stands before those that import it.
pub(crate) const COMPUTE: &[&[ShaderFile]] = &[SHARED, SORT, PLUGIN];

#[cfg(feature = "bevy")]
pub(crate) const PLUGIN: &[ShaderFile] = plugin::KERNELS;
#[cfg(not(feature = "bevy"))]
pub(crate) const PLUGIN: &[ShaderFile] = &[];

/// The modules that users' shaders can import.
pub(crate) fn library() -> impl Iterator<Item = &'static ShaderFile> {
    SHARED.iter().chain(API)
}

const API: &[ShaderFile] = embed!["api/grid.wgsl", "api/sorted.wgsl", "api/workgroup_sort.wgsl",];

const SHARED: &[ShaderFile] = embed![
    "common/key.wgsl",
    "common/math.wgsl",
    "common/cell.wgsl",
    "common/view.wgsl",
    "common/particle.wgsl",
    "common/pool.wgsl",
    "common/mixed.wgsl",
    "workgroup/thread.wgsl",
    "workgroup/memory.wgsl",
    "workgroup/scan.wgsl",
    "workgroup/sort.wgsl",
];

const SORT: &[ShaderFile] = embed![
    "workgroup/rank.wgsl",
    "kernels/request.wgsl",
    "kernels/tile.wgsl",
    "kernels/in_place.wgsl",
    "kernels/small.wgsl",
    "kernels/radix/blocks.wgsl",
    "kernels/radix/count.wgsl",
    "kernels/radix/scan.wgsl",
    "kernels/radix/scatter.wgsl",
    "kernels/indirect/extract.wgsl",
    "kernels/indirect/segments.wgsl",
    "kernels/indirect/permute.wgsl",
    "kernels/merge/runs.wgsl",
    "kernels/merge/tiles.wgsl",
    "kernels/merge/pass.wgsl",
    "kernels/grid/points.wgsl",
    "kernels/grid/keys.wgsl",
    "kernels/grid/ranges.wgsl",
    "kernels/sample/picks.wgsl",
    "kernels/sample/segment.wgsl",
    "kernels/sample/table.wgsl",
    "kernels/sample/splitters.wgsl",
    "kernels/sample/tree.wgsl",
    "kernels/sample/gather.wgsl",
    "kernels/sample/opening.wgsl",
    "kernels/sample/chunks.wgsl",
    "kernels/sample/choose_first.wgsl",
    "kernels/sample/choose_second.wgsl",
    "kernels/sample/partition.wgsl",
    "kernels/sample/finish.wgsl",
    "kernels/sample/merge.wgsl",
    "kernels/ranked/tiles.wgsl",
    "kernels/ranked/join.wgsl",
    "kernels/segmented/stretches.wgsl",
];
