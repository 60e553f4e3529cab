// Finds the sorted places of a tile, quickest if its keys are spread evenly, as a bucket's mostly are.
//
// Each key, followed by its index, is read as a binary fraction, so that ties crowd no bin. Its top
// bits choose a bin, and the elements are counted into those. While some bin is crowded, every bin is
// split by as many further bits as its size allows. Then each element gets a slot in its bin, and the
// thread that holds the slot counts the smaller elements there. That way neighbouring threads read
// neighbouring words, which is several times quicker than reading at random.
//
// Past the count, the tile must repeat one of its elements. Those repeats get bins of their own and
// stay where they are, so that no step has to test for them.
#define_import_path bevy_gpu_sort::kernels::sample::places

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::kernels::sample::rows::{end_of_rows, in_rows}
#import bevy_gpu_sort::kernels::tile::{Tile, ordered_keys}
#import bevy_gpu_sort::workgroup::memory::{clear_tile, fetch_add, load, store}
#import bevy_gpu_sort::workgroup::scan::scan_tile
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, striped, thread}

// A bin with this many elements is split.
const CROWDED: u32 = 16u;
// Most bins have fewer elements than this.
const FEW: u32 = 5u;
// The bits of a fraction that are compared within a bin. Above them are the low bits of the bin's
// start, so that the elements of the next few bins compare as greater.
const RANKED_BITS: u32 = 27u;

struct Placement {
    count: u32,
    // For each of this thread's elements.
    slots: array<u32, ITEMS>,
    // For each slot of this thread's stripe.
    places: array<u32, ITEMS>,
}

// Of the keys, and of the indices.
var<workgroup> least: array<atomic<u32>, 2>;
var<workgroup> greatest: array<atomic<u32>, 2>;
var<workgroup> latest_crowded_round: atomic<u32>;
var<workgroup> shortfall: atomic<u32>;

var<private> count: u32;
var<private> indices: array<u32, ITEMS>;
// The first 32 bits of each element's fraction that its bin does not tell yet.
var<private> fractions: array<u32, ITEMS>;
// Packed, since registers limit the tile: each element's bin, the shift that drops the bits of its
// index that are used up, and its turn among the bin's elements.
var<private> states: array<u32, ITEMS>;
const ONE_SHIFT: u32 = 1u << 14u;
const ONE_TURN: u32 = 1u << 19u;

// The first `bits` of the index that a `shift` leaves.
fn index_bits(item: u32, shift: u32, bits: u32) -> u32 {
    return ((indices[item] << shift) & 0x7fffffffu) >> (31u - bits);
}

// Puts an element in `bin`, which tells `bits` more of its fraction.
fn descend(item: u32, bin: u32, shift: u32, bits: u32) {
    fractions[item] = (fractions[item] << bits) + index_bits(item, shift, bits);
    states[item] = bin + min(shift + bits, 31u) * ONE_SHIFT;
}

fn shift_of(item: u32) -> u32 {
    return states[item] % ONE_TURN / ONE_SHIFT;
}

// Widens range number `which` by this thread's values, and says whether those all tie.
fn widen(which: u32, values: array<u32, ITEMS>) -> bool {
    var range = vec2(LAST_KEY, 0u);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        range = vec2(min(range.x, values[item]), max(range.y, values[item]));
    }
    atomicMin(&least[which], range.x);
    atomicMax(&greatest[which], range.y);
    return range.x == range.y;
}

// Spreads the elements over `count` bins, and clears their counters.
fn spread(keys: array<u32, ITEMS>, index_limit: u32) {
    if thread < 2u {
        atomicStore(&least[thread], LAST_KEY);
        atomicStore(&greatest[thread], 0u);
    }
    workgroupBarrier();
    if thread == 0u {
        atomicStore(&latest_crowded_round, 0u);
        atomicStore(&shortfall, 0u);
    }
    clear_tile();
    if widen(0u, keys) {
        widen(1u, indices);
    }
    workgroupBarrier();
    // If all keys tie, the indices take their part.
    let all_tie = atomicLoad(&least[0]) == atomicLoad(&greatest[0]);
    let origin = atomicLoad(&least[u32(all_tie)]);
    let span = atomicLoad(&greatest[u32(all_tie)]) - origin;

    // The factor stretches the keys over nearly all bins. If it is 0, they need half of the bins.
    let count_bits = firstLeadingBit(count | 2u) + 1u;
    let factor = u32(0.9999 * f32(count << (32u - count_bits)) / (f32(span) + 1.0));
    let bin_bits = count_bits - u32(factor == 0u);
    let bits_between_keys = firstLeadingBit(factor | 1u);
    let shift = countLeadingZeros((index_limit - 1u) | 1u) - 1u;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let key = select(keys[item], indices[item], all_tie);
        fractions[item] = (key - origin) * max(factor, 1u) + index_bits(item, shift, bits_between_keys);
        let bin = select(striped(item), fractions[item] >> (32u - bin_bits), i32(count - thread) > i32(item * THREADS));
        descend(item, bin, min(shift + bits_between_keys, 31u), bin_bits);
    }
}

// Turns the cleared counters into the bins' starts, and says whether any bin is crowded.
fn count_bins(round: u32) -> bool {
    var latest_turn = 0u;
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        let turn = fetch_add(states[item] % ONE_SHIFT, 1u);
        states[item] += turn * ONE_TURN;
        latest_turn = max(latest_turn, turn);
    }
    if latest_turn + 1u >= CROWDED {
        atomicStore(&latest_crowded_round, round);
    }
    let is_crowded = workgroupUniformLoad(&latest_crowded_round) == round;
    scan_tile();
    return is_crowded;
}

// Splits each bin by as many bits as its places can tell apart, which may be none.
fn split_bins() {
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        let start = load(states[item] % ONE_SHIFT);
        let bits = firstLeadingBit(load(states[item] % ONE_SHIFT + 1u) - start);
        descend(item, start + ((fractions[item] >> 1u) >> (31u - bits)), shift_of(item), bits);
    }
}

// Puts each element's word in its slot, which then takes the place of its bin.
fn fill_slots() {
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        let bin = states[item] % ONE_SHIFT;
        states[item] += load(bin) - bin;
    }
    workgroupBarrier();
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        let word = (states[item] << RANKED_BITS) | (fractions[item] >> (32u - RANKED_BITS));
        states[item] += states[item] / ONE_TURN;
        store(states[item] % ONE_SHIFT, word);
    }
    if thread < FEW {
        store(end_of_rows(count) + thread, (end_of_rows(count) + thread) << RANKED_BITS);
    }
    workgroupBarrier();
}

fn place_of_slot(slot: u32) -> u32 {
    let word = load(slot);
    let start = slot - (slot - (word >> RANKED_BITS)) % (1u << (32u - RANKED_BITS));
    var place = start;
    var rival: u32;
    // Words wrap around, so the sign of their difference compares them.
    for (var turn = 0u; turn < FEW; turn++) {
        rival = load(start + turn);
        place += (rival - word) >> 31u;
    }
    for (var next = start + FEW; (rival ^ word) < 1u << RANKED_BITS; next++) {
        rival = load(next);
        place += (rival - word) >> 31u;
    }
    return place;
}

fn rank_slots() -> Placement {
    var placement: Placement;
    placement.count = count;
    var missing = 0u;
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        placement.slots[item] = states[item] % ONE_SHIFT;
        placement.places[item] = place_of_slot(striped(item));
        missing += striped(item) - placement.places[item];
    }
    // Equal words get the same place, and then the places add up to less than the slots.
    atomicAdd(&shortfall, missing);
    return placement;
}

// The place of each of this thread's own elements. Expects that memory is free.
fn own_places(placement: Placement) -> array<u32, ITEMS> {
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        store(striped(item), placement.places[item]);
    }
    workgroupBarrier();
    var places: array<u32, ITEMS>;
    for (var item = 0u; in_rows(item, count); item++) { // @unroll
        places[item] = load(placement.slots[item]);
    }
    return places;
}

// Indices differ, and are below `index_limit`. Each round uses up at least four bits of every element
// that has no place yet. Starts and ends with a barrier.
fn find_places(tile: Tile, tile_count: u32, index_limit: u32) -> Placement {
    count = tile_count;
    indices = tile.indices;
    spread(ordered_keys(tile), index_limit);
    var earlier_shortfall = 0u;
    var placement: Placement;
    for (var round = 1u; ; round++) {
        if count_bins(round) {
            split_bins();
        } else {
            fill_slots();
            placement = rank_slots();
            let total = workgroupUniformLoad(&shortfall);
            if total == earlier_shortfall {
                break;
            }
            earlier_shortfall = total;
            let places = own_places(placement);
            for (var item = 0u; in_rows(item, count); item++) { // @unroll
                descend(item, places[item], shift_of(item), RANKED_BITS);
            }
        }
        workgroupBarrier();
        clear_tile();
        workgroupBarrier();
    }
    return placement;
}
