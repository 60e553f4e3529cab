// Finds the sorted places of up to a tile of elements, by key and then by id. No two ids are equal.
//
// Each key, followed by its id, is read as a binary fraction, so that ties crowd no bin. Its top
// bits choose a bin, and the elements are counted into those. While some bin is crowded, every bin is
// split by as many further bits as its size allows. Then each element gets a slot in its bin, and the
// thread that holds the slot counts the smaller elements there. That way neighbouring threads read
// neighbouring words, which is several times quicker than reading at random.
//
// Whatever lies past the count gets bins of its own and stays where it is, so that no step has to
// test for it. It should repeat a real key, or it crowds the others.
#define_import_path bevy_gpu_sort::workgroup::sort

#import bevy_gpu_sort::common::key::LAST_KEY
#import bevy_gpu_sort::workgroup::memory::{clear_tile, fetch_add, load, set_bits, store}
#import bevy_gpu_sort::workgroup::scan::scan_tile
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, end_of_rows, in_rows, striped, thread}

// A slot's word has this many of the low bits of its bin's start, so that the elements of the next few
// bins compare as greater. Below them is the start of the element's fraction.
const TAG_BITS: u32 = 6u;
const RANKED_BITS: u32 = 32u - TAG_BITS;
// Most bins have fewer elements than this. The rest of a larger one is read in steps.
const FEW: u32 = 5u;
const STEP: u32 = 4u;
// A step past the end of a bin this large could meet a tag that has wrapped around.
const CROWDED: u32 = (1u << (TAG_BITS - 1u)) - STEP + 1u;

// A thread's stripe of the elements.
struct Elements {
    keys: array<u32, ITEMS>,
    // With `SORT_TWO_WORDS`, these come between the keys and the ids.
    low_words: array<u32, ITEMS>,
    ids: array<u32, ITEMS>,
    // Over the whole workgroup.
    count: u32,
    // Above all ids.
    id_limit: u32,
}

struct Placement {
    count: u32,
    // For each of this thread's elements.
    slots: array<u32, ITEMS>,
    // For each slot of this thread's stripe.
    places: array<u32, ITEMS>,
}

// Of the keys, and of the words that follow them.
var<workgroup> least: array<atomic<u32>, 2>;
var<workgroup> greatest: array<atomic<u32>, 2>;
var<workgroup> latest_crowded_round: atomic<u32>;
var<workgroup> shortfall: atomic<u32>;

var<private> elements: Elements;
// The first 32 bits of each element's fraction that its bin does not tell yet.
var<private> fractions: array<u32, ITEMS>;
// Packed, since registers limit the tile: each element's bin, the shift that drops what is used up
// of its tail, and either its turn among the bin's elements or the bits to split the bin by.
var<private> states: array<u32, ITEMS>;
const ONE_SHIFT: u32 = 1u << 14u;
const ONE_TURN: u32 = 1u << 20u;

fn bin_of(item: u32) -> u32 {
    return states[item] % ONE_SHIFT;
}

fn shift_of(item: u32) -> u32 {
    return states[item] % ONE_TURN / ONE_SHIFT;
}

// An element's tail is what follows its key.
#ifdef SORT_TWO_WORDS
const TAIL_BITS: u32 = 63u;

fn second_words() -> array<u32, ITEMS> {
    return elements.low_words;
}

fn first_shift(is_spread_by_second_word: bool) -> u32 {
    return select(0u, 32u, is_spread_by_second_word);
}

// The first 31 bits of the tail that a `shift` leaves.
fn tail(item: u32, shift: u32) -> u32 {
    let id = elements.ids[item] << spare_id_bits();
    let in_low_word = ((elements.low_words[item] << (shift % 32u)) | (id >> (31u - shift % 32u))) >> 1u;
    return select((id << (shift % 32u)) & 0x7fffffffu, in_low_word, shift < 32u);
}
#else
const TAIL_BITS: u32 = 31u;

fn second_words() -> array<u32, ITEMS> {
    return elements.ids;
}

fn first_shift(is_spread_by_second_word: bool) -> u32 {
    return spare_id_bits();
}

fn tail(item: u32, shift: u32) -> u32 {
    return (elements.ids[item] << shift) & 0x7fffffffu;
}
#endif

// How many of 31 bits no id needs.
fn spare_id_bits() -> u32 {
    return countLeadingZeros(max(elements.id_limit, 2u) - 1u) - 1u;
}

// Puts an element in `bin`, which tells `bits` more of its fraction.
fn descend(item: u32, bin: u32, shift: u32, bits: u32) {
    fractions[item] = (fractions[item] << bits) + (tail(item, shift) >> (31u - bits));
    states[item] = bin + min(shift + bits, TAIL_BITS) * ONE_SHIFT;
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

fn clear_rounds() {
    if thread == 0u {
        atomicStore(&latest_crowded_round, 0u);
        atomicStore(&shortfall, 0u);
    }
}

// Spreads the elements over as many bins as they are, and clears the counters of those.
fn spread() {
    if thread < 2u {
        atomicStore(&least[thread], LAST_KEY);
        atomicStore(&greatest[thread], 0u);
    }
    workgroupBarrier();
    clear_rounds();
    clear_tile();
    let seconds = second_words();
    if widen(0u, elements.keys) {
        widen(1u, seconds);
    }
    workgroupBarrier();
    // If all keys tie, the second words take their part.
    let all_tie = atomicLoad(&least[0]) == atomicLoad(&greatest[0]);
    let origin = atomicLoad(&least[u32(all_tie)]);
    let span = atomicLoad(&greatest[u32(all_tie)]) - origin;

    // The factor stretches the keys over nearly all bins. If it is 0, they need half of the bins.
    let count = elements.count;
    let count_bits = firstLeadingBit(count | 2u) + 1u;
    let factor = u32(0.9999 * f32(count << (32u - count_bits)) / (f32(span) + 1.0));
    let bin_bits = count_bits - u32(factor == 0u);
    let bits_between_keys = firstLeadingBit(factor | 1u);
    let shift = first_shift(all_tie);
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let key = select(elements.keys[item], seconds[item], all_tie);
        fractions[item] = (key - origin) * max(factor, 1u) + (tail(item, shift) >> (31u - bits_between_keys));
        let bin = select(striped(item), fractions[item] >> (32u - bin_bits), i32(count - thread) > i32(item * THREADS));
        descend(item, bin, min(shift + bits_between_keys, TAIL_BITS), bin_bits);
    }
}

// Turns the cleared counters into the bins' starts, and says whether any bin is crowded.
fn count_bins(round: u32) -> bool {
    var latest_turn = 0u;
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        let turn = fetch_add(bin_of(item), 1u);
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

// A bin with these places, to be split by as many bits as they can tell apart, which may be none.
fn bin_to_split(start: u32, end: u32) -> u32 {
    return start + firstLeadingBit(end - start) * ONE_TURN;
}

fn is_in_crowd(item: u32) -> bool {
    return states[item] >= firstLeadingBit(CROWDED) * ONE_TURN;
}

// Leaves in each crowded bin's second place the bits in which its fractions differ. Starts and ends
// with a barrier.
fn find_differences() {
    workgroupBarrier();
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        if is_in_crowd(item) {
            store(bin_of(item), fractions[item]);
            store(bin_of(item) + 1u, 0u);
        }
    }
    workgroupBarrier();
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        let difference = load(bin_of(item)) ^ fractions[item];
        if is_in_crowd(item) & (difference != 0u) {
            set_bits(bin_of(item) + 1u, difference);
        }
    }
    workgroupBarrier();
}

// Drops the bits that all the fractions in a crowded bin start with.
fn skip_common_bits() {
    find_differences();
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        let bits = states[item] / ONE_TURN;
        let skipped = select(0u, countLeadingZeros(load(bin_of(item) + 1u) | 1u), is_in_crowd(item));
        descend(item, bin_of(item), shift_of(item), skipped);
        states[item] += bits * ONE_TURN;
    }
}

// Splits each `bin_to_split`.
fn split_bins() {
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        let bits = states[item] / ONE_TURN;
        descend(item, bin_of(item) + ((fractions[item] >> 1u) >> (31u - bits)), shift_of(item), bits);
    }
}

// Puts each element's word in its slot, which then takes the place of its bin.
fn fill_slots() {
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        states[item] += load(bin_of(item)) - bin_of(item);
    }
    workgroupBarrier();
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        let word = (states[item] << RANKED_BITS) | (fractions[item] >> (32u - RANKED_BITS));
        states[item] += states[item] / ONE_TURN;
        store(bin_of(item), word);
    }
    if thread < FEW {
        let slot = end_of_rows(elements.count) + thread;
        store(slot, slot << RANKED_BITS);
    }
    workgroupBarrier();
}

fn place_of_slot(slot: u32) -> u32 {
    let word = load(slot);
    let start = slot - (slot - (word >> RANKED_BITS)) % (1u << TAG_BITS);
    var place = start;
    var rival: u32;
    // Words wrap around, so the sign of their difference compares them.
    for (var turn = 0u; turn < FEW; turn++) {
        rival = load(start + turn);
        place += (rival - word) >> 31u;
    }
    for (var next = start + FEW; (rival ^ word) < 1u << RANKED_BITS; next += STEP) {
        for (var turn = 0u; turn < STEP; turn++) {
            rival = load(next + turn);
            place += (rival - word) >> 31u;
        }
    }
    return place;
}

fn rank_slots() -> Placement {
    var slots: array<u32, ITEMS>;
    var places: array<u32, ITEMS>;
    var missing = 0u;
    for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
        slots[item] = bin_of(item);
        places[item] = place_of_slot(striped(item));
        missing += striped(item) - places[item];
    }
    // Equal words get the same place, and then the places add up to less than the slots.
    atomicAdd(&shortfall, missing);
    return Placement(elements.count, slots, places);
}

// The place of each of this thread's own elements. Expects that memory is free.
fn own_places(placement: Placement) -> array<u32, ITEMS> {
    for (var item = 0u; in_rows(item, placement.count); item++) { // @unroll
        store(striped(item), placement.places[item]);
    }
    workgroupBarrier();
    var places: array<u32, ITEMS>;
    for (var item = 0u; in_rows(item, placement.count); item++) { // @unroll
        places[item] = load(placement.slots[item]);
    }
    return places;
}

fn clear_counters() {
    workgroupBarrier();
    clear_tile();
    workgroupBarrier();
}

// Each round uses up at least four bits of every element that has no place yet.
fn run_rounds() -> Placement {
    var earlier_shortfall = 0u;
    var placement: Placement;
    for (var round = 1u; ; round++) {
        if count_bins(round) {
            for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
                states[item] = bin_to_split(load(bin_of(item)), load(bin_of(item) + 1u)) + shift_of(item) * ONE_SHIFT;
            }
            // One split closes a gap in the keys. Crowds that outlast it are mostly runs of ties.
            if round == 2u {
                skip_common_bits();
            }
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
            for (var item = 0u; in_rows(item, elements.count); item++) { // @unroll
                descend(item, places[item], shift_of(item), RANKED_BITS);
            }
        }
        clear_counters();
    }
    return placement;
}

// Starts and ends with a barrier.
fn find_places(own: Elements) -> Placement {
    elements = own;
    spread();
    return run_rounds();
}

// The same, but each element stays within its `bin_to_split`.
fn find_places_within(own: Elements, bins: array<u32, ITEMS>) -> Placement {
    elements = own;
    fractions = own.keys;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        states[item] = select(striped(item), bins[item], striped(item) < own.count) + first_shift(false) * ONE_SHIFT;
    }
    skip_common_bits();
    split_bins();
    clear_rounds();
    clear_counters();
    return run_rounds();
}
