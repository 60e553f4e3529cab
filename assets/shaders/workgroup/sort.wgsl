// Finds the sorted places of up to a tile of elements, by key and then by id. No two ids are equal.
//
// The elements are spread over a tile of bins in proportion to their keys. Most bins get one or two,
// and each element then finds its exact place by counting the smaller ones in its bin. While some
// bin is crowded, every bin is spread again over its own range of keys. A round narrows that range
// at least `CROWDED` times, so there are few rounds even on the worst input.
#define_import_path bevy_gpu_sort::workgroup::sort

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::workgroup::memory::{clear_tile, fetch_add, load, store, widen_range}
#import bevy_gpu_sort::workgroup::scan::scan_tile
#import bevy_gpu_sort::workgroup::thread::{ITEMS, TILE, holds, thread}

const CROWDED: u32 = 32u;

var<private> keys: array<u32, ITEMS>;
var<private> ids: array<u32, ITEMS>;
// What is known so far of each element's place. It is packed, since registers limit the tile.
var<private> places: array<u32, ITEMS>;

var<workgroup> least_key: atomic<u32>;
var<workgroup> greatest_key: atomic<u32>;
var<workgroup> least_id: atomic<u32>;
var<workgroup> greatest_id: atomic<u32>;
var<workgroup> any_crowded: atomic<u32>;

// A bin once the counts are scanned, and an element's slot in it, which is in no particular order.
struct Bin {
    start: u32,
    size: u32,
    slot: u32,
}

// Maps a range of keys onto bins, keeping their order.
struct Scale {
    // Only ids can tell tied elements apart, so those are mapped instead.
    tied: bool,
    least: u32,
    shift: u32,
    factor: u32,
}

fn scale_for(least: u32, greatest: u32, bins: u32, id_limit: u32) -> Scale {
    let tied = least == greatest;
    let span = select(greatest - least, id_limit, tied);
    // The top 16 bits of the range are enough, and keep the product within 32.
    let shift = 16u - min(countLeadingZeros(span), 16u);
    return Scale(tied, select(least, 0u, tied), shift, (bins << 16u) / ((span >> shift) + 1u));
}

fn spread(item: u32, scale: Scale) -> u32 {
    // Tied elements are never compared with others again, so their keys can go.
    keys[item] = select(keys[item], ids[item], scale.tied);
    return (((keys[item] - scale.least) >> scale.shift) * scale.factor) >> 16u;
}

fn clear_counters() {
    clear_tile();
    if thread == 0u {
        atomicStore(&any_crowded, 0u);
    }
}

fn spread_over_tile(count: u32, id_limit: u32) {
    if thread == 0u {
        atomicStore(&least_key, LAST_KEY);
        atomicStore(&greatest_key, 0u);
        atomicStore(&least_id, id_limit);
        atomicStore(&greatest_id, 0u);
    }
    workgroupBarrier();
    clear_counters();
    var least = LAST_KEY;
    var greatest = 0u;
    for (var item = 0u; holds(item, count); item++) { // @unroll
        least = min(least, keys[item]);
        greatest = max(greatest, keys[item]);
    }
    atomicMin(&least_key, least);
    atomicMax(&greatest_key, greatest);
    // If all keys tie, ids are spread instead, and those of a bucket lie close together.
    if least == greatest {
        var range = vec2(id_limit, 0u);
        for (var item = 0u; holds(item, count); item++) { // @unroll
            range = vec2(min(range.x, ids[item]), max(range.y, ids[item]));
        }
        atomicMin(&least_id, range.x);
        atomicMax(&greatest_id, range.y);
    }
    workgroupBarrier();
    var scale = scale_for(atomicLoad(&least_key), atomicLoad(&greatest_key), TILE, id_limit);
    if scale.tied {
        scale = scale_for(atomicLoad(&least_id), atomicLoad(&greatest_id), TILE, id_limit);
        scale.tied = true;
    }
    for (var item = 0u; item < ITEMS; item++) {
        places[item] = spread(item, scale);
    }
}

// Gives each element a slot in its bin, and says whether any bin is crowded.
// Expects cleared counters, and leaves the bins' starts in their place.
fn count_bins(count: u32) -> bool {
    var highest_slot = 0u;
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let slot = fetch_add(places[item], 1u);
        places[item] |= slot << 16u;
        highest_slot = max(highest_slot, slot);
    }
    if highest_slot >= CROWDED {
        atomicStore(&any_crowded, 1u);
    }
    let crowded = workgroupUniformLoad(&any_crowded) != 0u;
    scan_tile();
    return crowded;
}

fn counted_bin(item: u32) -> Bin {
    let bin = places[item] & 0xffffu;
    let start = load(bin);
    return Bin(start, load(bin + 1u) - start, places[item] >> 16u);
}

// What `split_bins` needs to know of an element's bin.
fn bin_to_split(start: u32, size: u32) -> u32 {
    return start | select(0u, size << 16u, size > 1u);
}

// Splits each bin into as many bins as it has elements. A bin's first two places hold its range.
fn split_bins(count: u32, id_limit: u32) {
    workgroupBarrier();
    // Any one of a bin's keys starts its range, and the others widen it.
    for (var item = 0u; holds(item, count); item++) { // @unroll
        if places[item] > 0xffffu {
            store(places[item] & 0xffffu, keys[item]);
            store((places[item] & 0xffffu) + 1u, keys[item]);
        }
    }
    workgroupBarrier();
    for (var item = 0u; holds(item, count); item++) { // @unroll
        if places[item] > 0xffffu {
            widen_range(places[item] & 0xffffu, keys[item]);
        }
    }
    workgroupBarrier();
    for (var item = 0u; holds(item, count); item++) { // @unroll
        if places[item] > 0xffffu {
            let start = places[item] & 0xffffu;
            places[item] = start + spread(item, scale_for(load(start), load(start + 1u), places[item] >> 16u, id_limit));
        }
    }
    workgroupBarrier();
    clear_counters();
    workgroupBarrier();
}

// A bin that is not crowded, packed so that counting is one addition.
const ONE_PLACE: u32 = 1u << 16u;
const ONE_MEMBER: u32 = 1u << 8u;

fn pack(bin: Bin) -> u32 {
    return bin.start * ONE_PLACE + bin.size * ONE_MEMBER + bin.slot;
}

fn unpack(bin: u32) -> Bin {
    return Bin(bin / ONE_PLACE, bin % ONE_PLACE / ONE_MEMBER, bin % ONE_MEMBER);
}

fn slot_before(slot: u32, size: u32) -> u32 {
    return select(slot, size, slot == 0u) - 1u;
}

// Narrows each element's bin to the members whose value equals its own.
fn narrow_bins(values: array<u32, ITEMS>, count: u32) {
    workgroupBarrier();
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let bin = unpack(places[item]);
        if bin.size > 1u {
            store(bin.start + bin.slot, values[item]);
        }
    }
    workgroupBarrier();
    for (var item = 0u; holds(item, count); item++) { // @unroll
        let bin = unpack(places[item]);
        if bin.size > 1u {
            var narrowed = pack(Bin(bin.start, 1u, 0u));
            // Once round the bin. Most bins are too small to repay a loop that the compiler unrolls.
            // SwiftShader gets this wrong if the test is at the bottom.
            for (var slot = slot_before(bin.slot, bin.size); slot != bin.slot; slot = slot_before(slot, bin.size)) {
                let rival = load(bin.start + slot);
                narrowed += select(0u, ONE_PLACE, rival < values[item]);
                narrowed += select(0u, ONE_MEMBER + u32(slot < bin.slot), rival == values[item]);
            }
            places[item] = narrowed;
        }
    }
}

fn finish_places(count: u32, id_limit: u32) -> array<u32, ITEMS> {
    while count_bins(count) {
        for (var item = 0u; holds(item, count); item++) { // @unroll
            let bin = counted_bin(item);
            places[item] = bin_to_split(bin.start, bin.size);
        }
        split_bins(count, id_limit);
    }
    for (var item = 0u; holds(item, count); item++) { // @unroll
        places[item] = pack(counted_bin(item));
    }
    narrow_bins(keys, count);
    narrow_bins(ids, count);
    for (var item = 0u; item < ITEMS; item++) {
        places[item] = unpack(places[item]).start;
    }
    return places;
}

// The place of each of the first `count` elements, which threads hold striped. Ids are below
// `id_limit`. Starts with a barrier.
fn sorted_places(own_keys: array<u32, ITEMS>, own_ids: array<u32, ITEMS>, count: u32, id_limit: u32) -> array<u32, ITEMS> {
    keys = own_keys;
    ids = own_ids;
    spread_over_tile(count, id_limit);
    return finish_places(count, id_limit);
}

// The same, but each element stays within the range of places that `bin_to_split` gave for it.
fn sorted_places_within(bins: array<u32, ITEMS>, own_keys: array<u32, ITEMS>, own_ids: array<u32, ITEMS>, count: u32, id_limit: u32) -> array<u32, ITEMS> {
    keys = own_keys;
    ids = own_ids;
    places = bins;
    split_bins(count, id_limit);
    return finish_places(count, id_limit);
}
