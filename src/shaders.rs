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
    SORT,
    #[cfg(feature = "bevy")]
    PLUGIN,
];

const SORT: &[ShaderFile] = embed![
    "common/key.wgsl",
    "common/math.wgsl",
    "workgroup/thread.wgsl",
    "workgroup/memory.wgsl",
    "workgroup/scan.wgsl",
    "workgroup/rank.wgsl",
    "workgroup/sort.wgsl",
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
    "kernels/sample/output.wgsl",
    "kernels/sample/choose_first.wgsl",
    "kernels/sample/choose_second.wgsl",
    "kernels/sample/partition.wgsl",
    "kernels/sample/finish.wgsl",
];

#[cfg(feature = "bevy")]
const PLUGIN: &[ShaderFile] = embed![
    "common/view.wgsl",
    "common/particle.wgsl",
    "kernels/order/candidates.wgsl",
    "kernels/order/compact.wgsl",
    "kernels/particles/gather.wgsl",
    "kernels/particles/keys.wgsl",
    "kernels/entities/view_keys.wgsl",
    "kernels/entities/origin_keys.wgsl",
    "kernels/draw/types.wgsl",
    "kernels/draw/stream_keys.wgsl",
    "kernels/draw/cuts.wgsl",
    "kernels/draw/draws.wgsl",
    "kernels/draw/commands.wgsl",
    "kernels/draw/records.wgsl",
];

/// The modules that shaders compiled by Bevy can import.
#[cfg(feature = "bevy")]
pub(crate) const LIBRARY: &[ShaderFile] =
    embed!["common/key.wgsl", "common/view.wgsl", "common/particle.wgsl", "api/sorted.wgsl",];

#[cfg(feature = "draw")]
pub(crate) const BILLBOARD: ShaderFile = (embed!["render/billboard.wgsl",])[0];
