// Sample sort, step 1: takes evenly spaced elements of a sample of the input as splitters.
//
// One workgroup sorting the sample would leave the rest of the GPU idle. Instead every workgroup
// loads all of it, and ranks a few of its elements by comparing them with all the others.

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::in_place::{keys, sort_in_place}
#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::sample::picks::{Picks, pick, sample_of}
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, SMALL_COUNT, bucket_count, whole_input}
#import bevy_gpu_sort::kernels::sample::splitters::offer_splitter
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, enter, thread}

const SAMPLES_PER_BUCKET: u32 = #{SAMPLES_PER_BUCKET}u;
const MAX_SAMPLES: u32 = #{MAX_SAMPLES}u;
const QUADS: u32 = MAX_SAMPLES / 4u;
// The samples that a workgroup ranks, and the threads that share the work for each.
const CANDIDATES: u32 = 32u;
const SHARES: u32 = THREADS / CANDIDATES;

var<workgroup> samples: array<vec4<u32>, QUADS>;
var<workgroup> ranks: array<atomic<u32>, CANDIDATES>;

fn load_samples(picks: Picks) {
    for (var quad = thread; quad < div_ceil(picks.count, 4u); quad += THREADS) {
        var loaded: vec4<u32>;
        for (var slot = 0u; slot < 4u; slot++) {
            let sample = 4u * quad + slot;
            loaded[slot] = select(LAST_KEY, ordered(keys[pick(picks, min(sample, picks.count - 1u))]), sample < picks.count);
        }
        samples[quad] = loaded;
    }
}

// This thread's share of the samples that come before `candidate`.
fn count_before(candidate: u32, key: u32, sample_count: u32) -> u32 {
    // Samples are in input order, so those before the candidate win ties and those after lose them.
    var counts = vec4(0u);
    var quad = thread / CANDIDATES;
    for (; quad < candidate / 4u; quad += SHARES) {
        counts += vec4<u32>(samples[quad] <= vec4(key));
    }
    if quad == candidate / 4u {
        let earlier = vec4(0u, 1u, 2u, 3u) < vec4(candidate % 4u);
        counts += vec4<u32>(earlier & (samples[quad] == vec4(key)));
    }
    for (; quad < div_ceil(sample_count, 4u); quad += SHARES) {
        counts += vec4<u32>(samples[quad] < vec4(key));
    }
    return counts.x + counts.y + counts.z + counts.w;
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    let input = whole_input();
    if input.count <= SMALL_COUNT {
        if workgroup.x == 0u {
            sort_in_place(input.count);
        }
        return;
    }
    let buckets = bucket_count(FIRST, input);
    let picks = sample_of(input.count, min(buckets * SAMPLES_PER_BUCKET, MAX_SAMPLES));
    if workgroup.x * CANDIDATES >= picks.count {
        return;
    }
    load_samples(picks);
    if thread < CANDIDATES {
        atomicStore(&ranks[thread], 0u);
    }
    workgroupBarrier();

    let candidate = workgroup.x * CANDIDATES + thread % CANDIDATES;
    let key = samples[candidate / 4u][candidate % 4u];
    atomicAdd(&ranks[thread % CANDIDATES], count_before(candidate, key, picks.count));
    workgroupBarrier();

    if thread < CANDIDATES && candidate < picks.count {
        offer_splitter(vec2(key, pick(picks, candidate)), atomicLoad(&ranks[thread]), picks.count, 0u, buckets);
    }
}
