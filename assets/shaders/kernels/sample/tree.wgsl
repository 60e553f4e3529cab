// Finds an element's cell: its leaf by a search among the splitters, and then its place between them.
//
// The splitters form a binary tree in workgroup memory. Bit `d` of a path is set if it goes right at
// depth `d`, and the node it meets there is at its lower bits plus `1 << d`. So the number of a node
// is also the path to the leaf that starts with its splitter.
#define_import_path bevy_gpu_sort::kernels::sample::tree

#import bevy_gpu_sort::common::key::{LAST_KEY, triple_comes_before}
#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, LAST, Level, Segment, first_leaf, leaf_count}
#import bevy_gpu_sort::kernels::tile::{Tile, low_word}
#import bevy_gpu_sort::workgroup::memory::{load, store}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, thread}

@group(0) @binding(6) var<storage, read> splitters: array<vec3<u32>>;

#ifdef SECOND_LEVEL
const LEVEL: Level = LAST;
#else
const LEVEL: Level = FIRST;
#endif

// Memory holds the splitters' keys by node, and then their indices and their scales by leaf.
const NODES: u32 = 1u << LEVEL.tree_depth;
const INDICES: u32 = NODES;
const SCALES: u32 = 2u * NODES;
const TREE_WORDS: u32 = 3u * NODES;
// Any low words follow, by leaf.
const LOW_WORDS: u32 = TREE_WORDS;

// A scale packs a factor, the word that it applies to and a shift. A leaf is cut by the first of
// key, low word and index in which its two splitters differ.
const ONE_WORD: u32 = 32u;
const ONE_FACTOR: u32 = 128u;
// The shift leaves this much of a leaf's width.
const WIDTH_BITS: u32 = 10u;

fn word_of(words: vec3<u32>, word: u32) -> u32 {
    return select(select(words.z, words.y, word == 1u), words.x, word == 0u);
}

fn scale_between(low: vec3<u32>, high: vec3<u32>, is_outermost: bool) -> u32 {
    // The outermost leaves also get any keys beyond the sample's.
    let word = select(0u, 1u + u32(low_word(low.y) == low_word(high.y)), low.x == high.x && !is_outermost);
    let width = word_of(high - low, word);
    let shift = 32u - WIDTH_BITS - min(countLeadingZeros(width), 32u - WIDTH_BITS);
    let factor = u32(f32(LEVEL.cells_per_leaf << 16u) / f32((width >> shift) + 1u));
    return factor * ONE_FACTOR + word * ONE_WORD + shift;
}

fn cell_in_leaf(value: u32, low: u32, scale: u32) -> u32 {
    let distance = min((max(value, low) - low) >> (scale % ONE_WORD), 1u << WIDTH_BITS);
    return min((distance * (scale / ONE_FACTOR)) >> 16u, LEVEL.cells_per_leaf - 1u);
}

// Also the path to a leaf.
fn leaf_at(path: u32) -> u32 {
    return (reverseBits(path) >> 1u) >> (31u - LEVEL.tree_depth);
}

fn load_tree(segment: Segment) {
    let leaves = leaf_count(LEVEL, segment);
    for (var first = 0u; first < NODES; first += THREADS) {
        let leaf = first + thread;
        if leaf < NODES {
            let number = first_leaf(LEVEL, segment) + min(leaf, leaves - 1u);
            let splitter = select(vec3(LAST_KEY), splitters[number], leaf < leaves);
            store(leaf_at(leaf), splitter.x);
#ifdef SORT_TWO_WORDS
            store(LOW_WORDS + leaf, splitter.y);
#endif
            store(INDICES + leaf, splitter.z);
            let is_outermost = (leaf == 0u) | (leaf + 1u == leaves);
            store(SCALES + leaf, scale_between(splitter, splitters[number + 1u], is_outermost));
        }
    }
}

fn splitter_at(node: u32, leaf: u32) -> vec3<u32> {
#ifdef SORT_TWO_WORDS
    return vec3(load(node), load(LOW_WORDS + leaf), load(INDICES + leaf));
#else
    return vec3(load(node), 0u, load(INDICES + leaf));
#endif
}

// The cell of an element whose key is that of a splitter.
fn cell_of_tied(element: vec3<u32>) -> u32 {
    var path = 0u;
    var leaf = 0u;
    for (var depth = 0u; depth < LEVEL.tree_depth; depth++) {
        let turn = vec2(1u << depth, NODES >> (depth + 1u));
        if !triple_comes_before(element, splitter_at(path + turn.x, leaf + turn.y)) {
            path += turn.x;
            leaf += turn.y;
        }
    }
    let scale = load(SCALES + leaf);
    let word = scale % ONE_FACTOR / ONE_WORD;
    let low = load(word_of(vec3(path, LOW_WORDS + leaf, INDICES + leaf), word));
    return leaf * LEVEL.cells_per_leaf + cell_in_leaf(word_of(element, word), low, scale);
}

// Few elements tie with a splitter, so the search goes without indices first.
fn find_cells(tile: Tile) -> array<u32, ITEMS> {
    var keys: array<u32, ITEMS>;
    var cells: array<u32, ITEMS>;
    var tied: array<bool, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        keys[item] = ordered(tile.keys[item]);
        var path = 0u;
        for (var depth = 0u; depth < LEVEL.tree_depth; depth++) {
            if keys[item] >= load(path + (1u << depth)) {
                path += 1u << depth;
            }
        }
        let leaf = leaf_at(path);
        let low = load(path);
        cells[item] = leaf * LEVEL.cells_per_leaf + cell_in_leaf(keys[item], low, load(SCALES + leaf));
        tied[item] = keys[item] == low;
    }
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        if tied[item] {
            cells[item] = cell_of_tied(vec3(keys[item], low_word(tile.values[item]), tile.indices[item]));
        }
    }
    return cells;
}
