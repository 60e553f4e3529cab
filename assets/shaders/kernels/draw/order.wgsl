// An order by depth, and where a cut falls in it.
#define_import_path bevy_gpu_sort::kernels::draw::order

#import bevy_gpu_sort::common::key::{LAST_KEY, comes_before}

@group(0) @binding(10) var<storage, read> order_keys: array<u32>;
@group(0) @binding(11) var<storage, read> order_ids: array<u32>;
@group(0) @binding(12) var<storage, read> order_args: vec2<u32>;

// How many elements lie behind a (key, id). Only entities can break a tie with it; others come after it.
fn rank_of(cut: vec2<u32>, of_entities: bool) -> u32 {
    var range = vec2(0u, order_args.y);
    while range.x < range.y {
        let middle = range.x + (range.y - range.x) / 2u;
        let element = vec2(order_keys[middle], select(LAST_KEY, order_ids[middle], of_entities));
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), comes_before(element, cut));
    }
    return range.x;
}
