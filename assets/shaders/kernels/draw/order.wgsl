// An order by depth, and where a cut falls in it.
#define_import_path bevy_gpu_sort::kernels::draw::order

#import bevy_gpu_sort::common::key::{LAST_KEY, comes_before}

@group(0) @binding(10) var<storage, read> order_keys: array<u32>;
@group(0) @binding(11) var<storage, read> order_ids: array<u32>;
@group(0) @binding(12) var<uniform> order_args: vec2<u32>;

const ALL: u32 = LAST_KEY;
const START: vec2<u32> = vec2(0u);
const END: vec2<u32> = vec2(LAST_KEY);

fn is_start(cut: vec2<u32>) -> bool {
    return all(cut == START);
}

fn is_end(cut: vec2<u32>) -> bool {
    return all(cut == END);
}

// The ids that are less than `entities` are those of entities.
fn element(rank: u32, entities: u32) -> vec2<u32> {
    return vec2(order_keys[rank], select(LAST_KEY, order_ids[rank], order_ids[rank] < entities));
}

// How many elements lie behind each of two (key, id) cuts. Only entities can break a tie with a cut;
// others come after it. The two searches share their waits for memory.
fn ranks_of(first: vec2<u32>, second: vec2<u32>, entities: u32) -> vec2<u32> {
    // The cuts at the two ends need no search.
    var low = select(vec2(0u), vec2(order_args.y), vec2(is_end(first), is_end(second)));
    var high = select(vec2(order_args.y), vec2(0u), vec2(is_start(first), is_start(second)));
    while any(low < high) {
        let middle = low + (high - low) / 2u;
        let behind = vec2(
            comes_before(element(middle.x, entities), first),
            comes_before(element(middle.y, entities), second),
        );
        low = select(low, middle + 1u, behind & (low < high));
        high = select(middle, high, behind);
    }
    return low;
}
