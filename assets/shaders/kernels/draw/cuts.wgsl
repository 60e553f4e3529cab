// Finds the (key, id) at which each part of a view's lanes starts. The order here is that of its entities.

#import bevy_gpu_sort::common::key::comes_before
#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::common::view::{Viewpoint, depth_key}
#import bevy_gpu_sort::kernels::draw::order::{ALL, END, START, element, ranks_of}
#import bevy_gpu_sort::workgroup::thread::THREADS

struct Params {
    cutters: u32,
    // How many parts lie between two cutters.
    slices: u32,
}

// Something that the CPU has ordered. Its key is made here, to round as those of the lanes do.
struct Cutter {
    offset: vec3<f32>,
    bias: f32,
    id: u32,
    // Unless it is 0, it stands in for the key of `offset` and `bias`.
    key: u32,
}

@group(0) @binding(0) var<uniform> view: Viewpoint;
@group(0) @binding(1) var<uniform> params: Params;
@group(0) @binding(2) var<storage, read> cutters: array<Cutter>;
// One for each part, and one for the end.
@group(0) @binding(3) var<storage, read_write> cuts: array<vec2<u32>>;

var<workgroup> batch: array<vec2<u32>, THREADS>;

fn later(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, comes_before(a, b));
}

// The CPU may round two cutters into the other order. A running maximum keeps the cuts from going
// backwards, which would draw something twice.
fn cut_at_cutters(thread: u32) {
    var latest = START;
    for (var first = 0u; first < params.cutters; first += THREADS) {
        let index = min(first + thread, params.cutters - 1u);
        let cutter = cutters[index];
        let key = select(cutter.key, depth_key(view.ruler, cutter.offset, cutter.bias), cutter.key == 0u);
        var cut = later(latest, vec2(key, cutter.id));
        for (var reach = 1u; reach <= THREADS; reach *= 2u) {
            workgroupBarrier();
            batch[thread] = cut;
            workgroupBarrier();
            cut = later(cut, batch[thread - min(reach, thread)]);
        }
        latest = batch[THREADS - 1u];
        if first + thread < params.cutters {
            cuts[(index + 1u) * params.slices] = cut;
        }
    }
}

// The slices between two cutters hold equally many entities.
fn cut_at_slice(part: u32) -> vec2<u32> {
    let slice = part % params.slices;
    let next_cutter = cuts[part - slice + params.slices];
    let ranks = ranks_of(cuts[part - slice], next_cutter, ALL);
    let rank = ranks.x + slice * div_ceil(ranks.y - ranks.x, params.slices);
    return select(next_cutter, element(rank, ALL), rank < ranks.y);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let parts = (params.cutters + 1u) * params.slices;
    if thread == 0u {
        cuts[0] = START;
        cuts[parts] = END;
    }
    cut_at_cutters(thread);
    storageBarrier();
    for (var part = thread; part < parts; part += THREADS) {
        if part % params.slices != 0u {
            cuts[part] = cut_at_slice(part);
        }
    }
}
