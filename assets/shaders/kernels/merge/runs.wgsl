// Merging sorted runs of the user's elements in workgroup memory. Each thread makes `ITEMS`
// consecutive elements of the result. No loop's length depends on what the comparator says.
#define_import_path bevy_gpu_sort::kernels::merge::runs

#import bevy_gpu_sort::user::{UserElement, user_less}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, TILE, thread}

// An element and the value or index that moves with it.
struct Pair {
    element: UserElement,
    value: u32,
}

var<workgroup> elements: array<UserElement, TILE>;
#ifdef WRITE_VALUES
var<workgroup> values: array<u32, TILE>;
#endif

fn load_pair(place: u32) -> Pair {
#ifdef WRITE_VALUES
    return Pair(elements[place], values[place]);
#else
    return Pair(elements[place], 0u);
#endif
}

fn store_pair(place: u32, pair: Pair) {
    elements[place] = pair.element;
#ifdef WRITE_VALUES
    values[place] = pair.value;
#endif
}

// Ties go to the earlier element, which keeps the sort stable.
fn overtakes(later: UserElement, earlier: UserElement) -> bool {
#ifdef DESCENDING
    return user_less(earlier, later);
#else
    return user_less(later, earlier);
#endif
}

// Replaces this thread's stretch of the tile. Starts and ends with a barrier.
fn store_stretch(stretch: array<Pair, ITEMS>) {
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        store_pair(thread * ITEMS + item, stretch[item]);
    }
    workgroupBarrier();
}

// Merges the runs from `start` to `middle` and from there to `end`. Ends with a barrier.
fn merge_runs(start: u32, middle: u32, end: u32) {
    // The merge path: how many of the elements before this thread's come from the left run.
    let before = min(thread * ITEMS, end) - start;
    var taken = vec2(before - min(before, end - middle), min(before, middle - start));
    while taken.x < taken.y {
        let guess = (taken.x + taken.y) / 2u;
        let too_many = overtakes(elements[middle + before - 1u - guess], elements[start + guess]);
        taken = select(vec2(guess + 1u, taken.y), vec2(taken.x, guess), too_many);
    }

    var left = start + taken.x;
    var right = middle + before - taken.x;
    var left_element = elements[left];
    var right_element = elements[right];
    var stretch: array<Pair, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let from_right = (right < end) & ((left >= middle) | overtakes(right_element, left_element));
        let source = select(left, right, from_right);
        stretch[item] = load_pair(source);
        let next = elements[source + 1u];
        if from_right {
            stretch[item].element = right_element;
            right_element = next;
        } else {
            stretch[item].element = left_element;
            left_element = next;
        }
        right += u32(from_right);
        left += u32(!from_right);
    }
    store_stretch(stretch);
}
