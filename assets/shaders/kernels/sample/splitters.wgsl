// Splitters are evenly spaced elements of a sample. As (key, low word, index) they split ties too.
#define_import_path bevy_gpu_sort::kernels::sample::splitters

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::request::params
#import bevy_gpu_sort::kernels::sample::segment::{Level, Segment, first_leaf, leaf_count}

// For each segment: the least sample of each leaf, then the greatest of all.
@group(0) @binding(6) var<storage, read_write> splitters: array<vec3<u32>>;

// Makes the sample of this `rank` the splitter of any leaf that starts with it.
fn offer_splitter(level: Level, segment: Segment, sample: vec3<u32>, rank: u32, samples: u32) {
    let leaves = leaf_count(level, segment);
    let end = div_ceil((rank + 1u) * leaves, samples) + u32(rank + 1u == samples);
    for (var leaf = div_ceil(rank * leaves, samples); leaf < end; leaf++) {
        splitters[first_leaf(level, segment) + leaf] = sample & vec3(params.splitter_mask);
    }
}
