// Sorts up to a tile of elements by (key, id), where no two ids are equal.
//
// The elements are spread over a tile of bins in proportion to their keys. Most bins get one or two,
// and each element then finds its exact place by counting the smaller ones in its bin. While some
// bin is crowded, every bin is spread again over its own range of keys. A round narrows that range
// at least `CROWDED` times, so there are few rounds even on the worst input.
#define_import_path bevy_gpu_sort::workgroup::sort

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::workgroup::memory::{clear_tile, fetch_add, load, load_pair, lower, raise, store_pair}
#import bevy_gpu_sort::workgroup::scan::scan_tile
#import bevy_gpu_sort::workgroup::thread::{ITEMS, TILE, striped, thread}
#ifdef SUBGROUPS
#import bevy_gpu_sort::workgroup::thread::lane
#endif

const CROWDED: u32 = 32u;

struct Element {
    key: u32,
    id: u32,
    payload: u32,
    // The bin's index until `count_bins`, and from then on its first place in the sorted tile.
    bin: u32,
    bin_size: u32,
    place: u32,
}

var<private> elements: array<Element, ITEMS>;

var<workgroup> least_key: atomic<u32>;
var<workgroup> greatest_key: atomic<u32>;
var<workgroup> any_crowded: atomic<u32>;

// Hands in the element at `striped(item)`.
fn put(item: u32, key: u32, id: u32, payload: u32) {
    elements[item] = Element(key, id, payload, 0u, 0u, 0u);
}

// Moves an element to one of `bins` bins from `first_bin`, keeping the order of keys in `range`.
fn spread(item: u32, range: vec2<u32>, first_bin: u32, bins: u32, id_limit: u32) {
    var least = range.x;
    var span = range.y - range.x;
    if span == 0u {
        // Only ids can tell these elements apart, and they are never compared with others again.
        elements[item].key = elements[item].id;
        least = 0u;
        span = id_limit;
    }
    // The top 16 bits of the range are enough, and keep the product within 32.
    let shift = 16u - min(countLeadingZeros(span), 16u);
    let scale = (bins << 16u) / ((span >> shift) + 1u);
    elements[item].bin = first_bin + ((((elements[item].key - least) >> shift) * scale) >> 16u);
}

fn key_range(count: u32) -> vec2<u32> {
    if thread == 0u {
        atomicStore(&least_key, LAST_KEY);
        atomicStore(&greatest_key, 0u);
    }
    workgroupBarrier();
    clear_tile();
    var least = LAST_KEY;
    var greatest = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            least = min(least, elements[item].key);
            greatest = max(greatest, elements[item].key);
        }
    }
#ifdef SUBGROUPS
    least = subgroupMin(least);
    greatest = subgroupMax(greatest);
    let reports = lane == 0u;
#else
    let reports = true;
#endif
    if reports {
        atomicMin(&least_key, least);
        atomicMax(&greatest_key, greatest);
    }
    workgroupBarrier();
    return vec2(atomicLoad(&least_key), atomicLoad(&greatest_key));
}

// Gives each element some place in its bin, and says whether any bin is crowded.
// Expects a cleared tile of memory, and ends with a barrier.
fn count_bins(count: u32) -> bool {
    if thread == 0u {
        atomicStore(&any_crowded, 0u);
    }
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            elements[item].place = fetch_add(elements[item].bin, 1u);
        }
    }
    workgroupBarrier();
    scan_tile();
    var largest = 0u;
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            let start = load(elements[item].bin);
            elements[item].bin_size = load(elements[item].bin + 1u) - start;
            elements[item].bin = start;
            largest = max(largest, elements[item].bin_size);
        }
    }
    if largest > CROWDED {
        atomicStore(&any_crowded, 1u);
    }
    return workgroupUniformLoad(&any_crowded) != 0u;
}

// Splits each bin into as many bins as it has elements.
fn split_bins(count: u32, id_limit: u32) {
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count && elements[item].place == 0u {
            store_pair(elements[item].bin, vec2(elements[item].key));
        }
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let element = elements[item];
        if striped(item) < count {
            // Looking first spares a bin full of ties from queueing at one address.
            let range = load_pair(element.bin);
            if element.key < range.x {
                lower(element.bin, element.key);
            } else if element.key > range.y {
                raise(TILE + element.bin, element.key);
            }
        }
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let element = elements[item];
        if striped(item) < count {
            spread(item, load_pair(element.bin), element.bin, element.bin_size, id_limit);
        }
    }
    workgroupBarrier();
    clear_tile();
    workgroupBarrier();
}

fn comes_before(a: vec2<u32>, b: vec2<u32>) -> bool {
    return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y));
}

// Replaces the arbitrary places within each bin with exact places in the tile.
fn order_within_bins(count: u32) {
    for (var item = 0u; item < ITEMS; item++) {
        let element = elements[item];
        if striped(item) < count {
            store_pair(element.bin + element.place, vec2(element.key, element.id));
        }
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let element = elements[item];
        var place = element.bin;
        if striped(item) < count {
            for (var other = 1u; other < element.bin_size; other++) {
                let rival = load_pair(element.bin + other - u32(other <= element.place));
                place += u32(comes_before(rival, vec2(element.key, element.id)));
            }
        }
        elements[item].place = place;
    }
    workgroupBarrier();
}

// Sorts the first `count` elements handed in, whose ids are below `id_limit`.
// Starts and ends with a barrier.
fn sort_tile(count: u32, id_limit: u32) {
    let range = key_range(count);
    for (var item = 0u; item < ITEMS; item++) {
        spread(item, range, 0u, TILE, id_limit);
    }
    while count_bins(count) {
        split_bins(count, id_limit);
    }
    order_within_bins(count);
    for (var item = 0u; item < ITEMS; item++) {
        let element = elements[item];
        if striped(item) < count {
            store_pair(element.place, vec2(element.payload, element.id));
        }
    }
    workgroupBarrier();
}

// The (payload, id) at `place` after `sort_tile`.
fn sorted(place: u32) -> vec2<u32> {
    return load_pair(place);
}
