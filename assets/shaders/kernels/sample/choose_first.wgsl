// Sample sort, step 1: takes evenly spaced elements of a sample of the input as splitters.
//
// One workgroup sorting the sample would leave the rest of the GPU idle. Instead every workgroup
// loads all of it, and ranks a few of its elements by comparing them with all the others.

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::kernels::in_place::{keys, sort_in_place, values}
#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::sample::chunks::clear_chunks
#import bevy_gpu_sort::kernels::sample::picks::{Picks, pick, sample_of}
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, SMALL_COUNT, leaf_count, whole_input}
#import bevy_gpu_sort::kernels::sample::splitters::offer_splitter
#import bevy_gpu_sort::kernels::sample::table::clear_cell_starts
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, enter, thread}

const SAMPLES_PER_LEAF: u32 = #{SAMPLES_PER_LEAF}u;
const MAX_SAMPLES: u32 = #{MAX_SAMPLES}u;
// The samples that a workgroup ranks, and the threads that share the work for each.
const CANDIDATES: u32 = #{CANDIDATES}u;
const SHARES: u32 = THREADS / CANDIDATES;
// Samples are taken in clumps of neighbours, which cost no more to load than one.
const CLUMP: u32 = 4u;
// The samples that the threads of one candidate compare at a time.
const STEP: u32 = SHARES * CLUMP;

var<workgroup> samples: array<u32, MAX_SAMPLES>;
var<workgroup> ranks: array<atomic<u32>, CANDIDATES>;

fn sampled_index(clumps: Picks, sample: u32) -> u32 {
    return pick(clumps, min(sample / CLUMP, clumps.count - 1u)) * CLUMP + sample % CLUMP;
}

fn load_samples(clumps: Picks) {
    for (var first = 0u; first < MAX_SAMPLES; first += THREADS) {
        let sample = min(first + thread, MAX_SAMPLES - 1u);
        samples[sample] = select(LAST_KEY, ordered(keys[sampled_index(clumps, sample)]), sample / CLUMP < clumps.count);
    }
}

// The clump that this thread compares with its candidate in a `step`.
fn clump_at(step: u32) -> vec4<u32> {
    let first = (step * SHARES + thread / CANDIDATES) * CLUMP;
    return vec4(samples[first], samples[first + 1u], samples[first + 2u], samples[first + 3u]);
}

// This thread's share of the samples that come before `candidate`.
#ifdef SORT_TWO_WORDS
fn count_before(clumps: Picks, candidate: u32, own_step: u32) -> u32 {
    let key = vec4(samples[candidate]);
    let low = vec4(values[sampled_index(clumps, candidate)]);
    var counts = vec4(0u);
    for (var step = 0u; step < MAX_SAMPLES / STEP; step++) {
        let clump = step * SHARES + thread / CANDIDATES;
        let is_tied = clump_at(step) == key;
        counts += vec4<u32>(clump_at(step) < key);
        // Memory has no room for the low words.
        if any(is_tied) & (clump < clumps.count) {
            let first = sampled_index(clumps, clump * CLUMP);
            let lows = vec4(values[first], values[first + 1u], values[first + 2u], values[first + 3u]);
            let is_earlier = clump * CLUMP + vec4(0u, 1u, 2u, 3u) < vec4(candidate);
            counts += vec4<u32>(is_tied & ((lows < low) | ((lows == low) & is_earlier)));
        }
    }
    return counts.x + counts.y + counts.z + counts.w;
}
#else
fn count_before(clumps: Picks, candidate: u32, own_step: u32) -> u32 {
    // Samples are in input order, so those before the candidate win ties and those after lose them.
    let key = vec4(samples[candidate]);
    let is_earlier = (own_step * SHARES + thread / CANDIDATES) * CLUMP + vec4(0u, 1u, 2u, 3u) < vec4(candidate);
    var counts = vec4<u32>(is_earlier & (clump_at(own_step) == key));
    for (var step = 0u; step < own_step; step++) {
        counts += vec4<u32>(clump_at(step) <= key);
    }
    for (var step = own_step; step < MAX_SAMPLES / STEP; step++) {
        counts += vec4<u32>(clump_at(step) < key);
    }
    return counts.x + counts.y + counts.z + counts.w;
}
#endif

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if workgroup.x == 0u && thread == 0u {
        clear_chunks();
    }
    if input.count <= SMALL_COUNT {
        if workgroup.x == 0u {
            sort_in_place(input.count);
        }
        return;
    }
    if workgroup.x == 0u {
        clear_cell_starts(FIRST, input);
    }
    let clumps = sample_of(input.count / CLUMP, min(leaf_count(FIRST, input) * SAMPLES_PER_LEAF, MAX_SAMPLES) / CLUMP);
    let sample_count = clumps.count * CLUMP;
    if workgroup.x * CANDIDATES >= sample_count {
        return;
    }
    load_samples(clumps);
    if thread < CANDIDATES {
        atomicStore(&ranks[thread], 0u);
    }
    workgroupBarrier();

    let candidate = workgroup.x * CANDIDATES + thread % CANDIDATES;
    atomicAdd(&ranks[thread % CANDIDATES], count_before(clumps, candidate, workgroup.x * CANDIDATES / STEP));
    workgroupBarrier();

    if thread < CANDIDATES && candidate < sample_count {
        var sample = vec3(samples[candidate], 0u, sampled_index(clumps, candidate));
#ifdef SORT_TWO_WORDS
        sample.y = values[sample.z];
#endif
        offer_splitter(FIRST, input, sample, atomicLoad(&ranks[thread]), sample_count);
    }
}
