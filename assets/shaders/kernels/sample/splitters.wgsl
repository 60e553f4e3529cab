// Splitters are evenly spaced elements of a sample. As (key, index) pairs they split ties too.
#define_import_path bevy_gpu_sort::kernels::sample::splitters

#import bevy_gpu_sort::common::math::div_ceil

// The least element of each bucket.
@group(0) @binding(6) var<storage, read_write> splitters: array<vec2<u32>>;

// Makes the sample of this `rank` the splitter of any bucket that starts with it.
fn offer_splitter(sample: vec2<u32>, rank: u32, samples: u32, first_bucket: u32, buckets: u32) {
    for (var bucket = div_ceil(rank * buckets, samples); bucket * samples < (rank + 1u) * buckets; bucket++) {
        splitters[first_bucket + bucket] = sample;
    }
}
