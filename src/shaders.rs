//! All WGSL, embedded so that users copy no assets.

/// A file under `assets/shaders`.
#[derive(Clone, Copy)]
pub(crate) struct ShaderFile {
    pub path: &'static str,
    pub source: &'static str,
}

macro_rules! embed {
    ($($path:literal,)*) => {
        &[$(ShaderFile {
            path: $path,
            source: include_str!(concat!("../assets/shaders/", $path)),
        },)*]
    };
}

/// What the crate compiles itself. A module stands before those that import it.
pub(crate) const COMPUTE: &[&[ShaderFile]] = &[
    SHARED,
    SORT,
    #[cfg(feature = "bevy")]
    PLUGIN,
];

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
    "kernels/indirect/extract.wgsl",
    "kernels/indirect/permute.wgsl",
    "kernels/merge/runs.wgsl",
    "kernels/merge/tiles.wgsl",
    "kernels/merge/pass.wgsl",
    "kernels/grid/points.wgsl",
    "kernels/grid/keys.wgsl",
    "kernels/grid/ranges.wgsl",
];

#[cfg(feature = "bevy")]
const PLUGIN: &[ShaderFile] = embed![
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
