// Stable ranking of a tile by an 8-bit digit, for workgroups with one thread for each digit.
//
// Threads work in teams of 32, whatever the subgroup width. A team takes 32 consecutive elements
// at a time, and each thread finds its peers: the teammates whose element has the same digit.
#define_import_path bevy_gpu_sort::workgroup::rank

#import bevy_gpu_sort::workgroup::memory::{fetch_add, load, set_bits, store}
#import bevy_gpu_sort::workgroup::scan::exclusive_sum
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, thread}
#ifdef SORT_SUBGROUPS
#import bevy_gpu_sort::workgroup::thread::{lane, lanes}
#endif

const DIGIT_BITS: u32 = 8u;
const DIGITS: u32 = 1u << DIGIT_BITS;
const TEAM: u32 = 32u;
const TEAMS: u32 = THREADS / TEAM;

// Memory holds a 16-bit counter for each team and digit, and after them as many peer masks.
const MASKS: u32 = DIGITS * TEAMS / 2u;

// Where the elements with a digit lie in the ranked tile.
struct DigitRun {
    start: u32,
    count: u32,
}

// The place in the tile of the element that this thread must pass to `rank_digits` as `item`.
fn ranked_place(item: u32) -> u32 {
    return (thread / TEAM * ITEMS + item) * TEAM + thread % TEAM;
}

fn counter_word(digit: u32) -> u32 {
    return thread / (2u * TEAM) * DIGITS + digit;
}

fn counter_shift() -> u32 {
    return thread / TEAM % 2u * 16u;
}

fn teammates_below() -> u32 {
    return (1u << (thread % TEAM)) - 1u;
}

// The peers that this thread can see without going through memory, as a mask of teammates.
fn peers_in_subgroup(digit: u32) -> u32 {
#ifdef SORT_SUBGROUPS
    var peers = own_word(subgroupBallot(true));
    for (var bit = 0u; bit < DIGIT_BITS; bit++) {
        let is_set = (digit & (1u << bit)) != 0u;
        let ballot = own_word(subgroupBallot(is_set));
        peers &= select(~ballot, ballot, is_set);
    }
    return peers << ((thread - lane) % TEAM);
#else
    return 1u << (thread % TEAM);
#endif
}

#ifdef SORT_SUBGROUPS
fn own_word(ballot: vec4<u32>) -> u32 {
    return ballot[select(0u, lane / TEAM, lanes > TEAM)];
}
#endif

// Counts this element, and returns how many with its digit the team met before it.
fn rank_in_team(digit: u32) -> u32 {
    var peers = peers_in_subgroup(digit);
    var earlier = 0u;
#ifdef TEAM_FITS_SUBGROUP
    if (peers & teammates_below()) == 0u {
        earlier = fetch_add(counter_word(digit), countOneBits(peers) << counter_shift());
    }
    earlier = subgroupShuffle(earlier, lane / TEAM * TEAM + firstTrailingBit(peers));
#else
    let mask = MASKS + thread / TEAM * DIGITS + digit;
    if (peers & teammates_below()) == 0u {
        set_bits(mask, peers);
    }
    workgroupBarrier();
    peers = load(mask);
    earlier = load(counter_word(digit));
    workgroupBarrier();
    if (peers & teammates_below()) == 0u {
        fetch_add(counter_word(digit), countOneBits(peers) << counter_shift());
        store(mask, 0u);
    }
    workgroupBarrier();
#endif
    return extractBits(earlier, counter_shift(), 16u) + countOneBits(peers & teammates_below());
}

// Turns the counters of digit `thread` into each team's first place in the ranked tile.
fn scan_counters() -> DigitRun {
    var count = 0u;
    for (var pair = 0u; pair < TEAMS / 2u; pair++) {
        let counters = load(pair * DIGITS + thread);
        count += (counters & 0xffffu) + (counters >> 16u);
    }
    let start = exclusive_sum(count);
    var place = start;
    for (var pair = 0u; pair < TEAMS / 2u; pair++) {
        let counters = load(pair * DIGITS + thread);
        let second = place + (counters & 0xffffu);
        store(pair * DIGITS + thread, place | (second << 16u));
        place = second + (counters >> 16u);
    }
    return DigitRun(start, count);
}

// Replaces each digit with its element's place in the tile once that is stably sorted by digit.
// Returns the run of digit `thread`. Starts with a barrier.
fn rank_digits(digits: ptr<function, array<u32, ITEMS>>) -> DigitRun {
    workgroupBarrier();
    for (var row = 0u; row < TEAMS / 2u + TEAMS; row++) {
        store(row * DIGITS + thread, 0u);
    }
    workgroupBarrier();
    var ranks: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        ranks[item] = rank_in_team((*digits)[item]);
    }
    workgroupBarrier();
    let run = scan_counters();
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let team_start = extractBits(load(counter_word((*digits)[item])), counter_shift(), 16u);
        (*digits)[item] = team_start + ranks[item];
    }
    return run;
}
