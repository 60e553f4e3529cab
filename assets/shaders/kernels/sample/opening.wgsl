// What the workgroup that samples a segment leaves for the later steps.
#define_import_path bevy_gpu_sort::kernels::sample::opening

#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::sample::picks::{Picks, sample_of}
#import bevy_gpu_sort::kernels::sample::segment::{Jobs, LAST, Segment, leaf_count, whole_input}
#import bevy_gpu_sort::kernels::sample::splitters::offer_splitter
#import bevy_gpu_sort::kernels::sample::table::clear_cell_starts
#import bevy_gpu_sort::kernels::tile::{Tile, gathered_elements, low_word}
#import bevy_gpu_sort::workgroup::sort::{find_places, own_places}
#import bevy_gpu_sort::workgroup::thread::{TILE, holds}

const SAMPLES_PER_LEAF: u32 = #{SAMPLES_PER_LEAF}u;

@group(0) @binding(10) var<storage, read_write> jobs: Jobs;

fn sample_for(segment: Segment) -> Picks {
    return sample_of(segment.count, min(leaf_count(LAST, segment) * SAMPLES_PER_LEAF, TILE));
}

// Makes a segment ready to be partitioned.
fn open_segment(segment: Segment, samples: Tile, count: u32) {
    clear_cell_starts(LAST, segment);
    let ranks = own_places(find_places(gathered_elements(samples, count, whole_input().count)));
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let sample = vec3(ordered(samples.keys[item]), low_word(samples.values[item]), samples.indices[item]);
        offer_splitter(LAST, segment, sample, ranks[item], count);
    }
}
