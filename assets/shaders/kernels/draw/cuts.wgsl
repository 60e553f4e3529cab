// Finds where each thing that the CPU has ordered cuts the sorted entities and the sorted particles.

#import bevy_gpu_sort::common::key::comes_before
#import bevy_gpu_sort::common::view::{Viewpoint, depth_key}
#import bevy_gpu_sort::kernels::draw::types::Params
#import bevy_gpu_sort::workgroup::thread::THREADS

struct Cutter {
    center: vec3<f32>,
    bias: f32,
    // Decides ties with entities.
    id: u32,
}

@group(0) @binding(0) var<uniform> view: Viewpoint;
@group(0) @binding(1) var<uniform> params: Params;
@group(0) @binding(2) var<storage, read> cutters: array<Cutter>;
@group(0) @binding(3) var<storage, read> entity_keys: array<u32>;
@group(0) @binding(4) var<storage, read> entity_ids: array<u32>;
@group(0) @binding(5) var<storage, read> entity_args: vec2<u32>;
@group(0) @binding(6) var<storage, read> particle_keys: array<u32>;
@group(0) @binding(7) var<storage, read> particle_args: vec2<u32>;
// The (entities, particles) behind each cutter, between a cut at the start and one at the end.
@group(0) @binding(8) var<storage, read_write> cuts: array<vec2<u32>>;

var<workgroup> batch: array<vec2<u32>, THREADS>;

fn find_cut(cutter: Cutter) -> vec2<u32> {
    let key = depth_key(view.ruler, cutter.center, cutter.bias);
    var low = vec2(0u);
    var high = vec2(entity_args.y, particle_args.y);
    while any(low < high) {
        let middle = low + (high - low) / 2u;
        let behind = (low < high) & vec2(
            comes_before(vec2(entity_keys[middle.x], entity_ids[middle.x]), vec2(key, cutter.id)),
            particle_keys[middle.y] < key,
        );
        low = select(low, middle + 1u, behind);
        high = select(middle, high, behind);
    }
    return low;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0u {
        cuts[0] = vec2(0u);
        cuts[params.cutters + 1u] = vec2(entity_args.y, particle_args.y);
    }
    // The CPU may round two cutters into the other order. A running maximum keeps the cuts from
    // going backwards, which would draw something twice.
    var highest = vec2(0u);
    for (var first = 0u; first < params.cutters; first += THREADS) {
        let index = min(first + thread, params.cutters - 1u);
        var cut = max(highest, find_cut(cutters[index]));
        for (var reach = 1u; reach <= THREADS; reach *= 2u) {
            workgroupBarrier();
            batch[thread] = cut;
            workgroupBarrier();
            cut = max(cut, batch[thread - min(reach, thread)]);
        }
        highest = batch[THREADS - 1u];
        if first + thread < params.cutters {
            cuts[index + 1u] = cut;
        }
    }
}
