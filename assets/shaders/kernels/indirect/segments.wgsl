// A segmented sort out of plain ones. Indices that are in the order of their keys are sorted once
// more, stably, by their segment. This makes the keys for that, and tidies up after it.

#import bevy_gpu_sort::kernels::request::{element_count, params}
#import bevy_gpu_sort::workgroup::thread::THREADS

@group(0) @binding(2) var<storage, read> offsets: array<u32>;
@group(0) @binding(3) var<storage, read_write> sort_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> order: array<u32>;

// 0 before the first segment, 1 within it, and so on. It never falls as `index` grows, even if the
// offsets go backwards.
fn offsets_up_to(index: u32) -> u32 {
    var passed = 0u;
    for (var step = 1u << firstLeadingBit(params.segments + 1u); step > 0u; step /= 2u) {
        let last = passed + step - 1u;
        passed += select(0u, step, (last <= params.segments) & (offsets[min(last, params.segments)] <= index));
    }
    return passed;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    for (var place = id.x; place < element_count(); place += workgroups.x * THREADS) {
#ifdef AFTER_SORT
        // Elements outside all segments stay where they are.
        let segment = sort_keys[place];
        if (segment == 0u) | (segment > params.segments) {
            order[place] = place;
        }
#else
        sort_keys[place] = offsets_up_to(order[place]);
#endif
    }
}
