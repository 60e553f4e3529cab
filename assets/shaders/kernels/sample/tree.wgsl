// Finds an element's cell: its leaf by a search among the splitters, and then its place between them.
//
// The splitters form a binary tree in workgroup memory. Bit `d` of a path is set if it goes right at
// depth `d`, and the node it meets there is at its lower bits plus `1 << d`. So the number of a node
// is also the path to the leaf that starts with its splitter.
#define_import_path bevy_gpu_sort::kernels::sample::tree

#import bevy_gpu_sort::common::key::{LAST_KEY, comes_before}
#import bevy_gpu_sort::kernels::sample::segment::{FIRST, LAST, Level, Segment, first_leaf, leaf_count}
#import bevy_gpu_sort::kernels::tile::{Tile, ordered_keys}
#import bevy_gpu_sort::workgroup::memory::{load, store}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, thread}

@group(0) @binding(6) var<storage, read> splitters: array<vec2<u32>>;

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

// A scale packs a factor, this flag and a shift. Where both its splitters have the same key, a leaf
// is cut by index.
const BY_INDEX: u32 = 32u;
const ONE_FACTOR: u32 = 64u;
// The shift leaves this much of a leaf's width.
const WIDTH_BITS: u32 = 10u;

fn scale_between(low: vec2<u32>, high: vec2<u32>, is_last: bool) -> u32 {
    // The last leaf also gets any keys above the sample's.
    let by_index = low.x == high.x && !is_last;
    let width = select(high.x - low.x, high.y - low.y, by_index);
    let shift = 32u - WIDTH_BITS - min(countLeadingZeros(width), 32u - WIDTH_BITS);
    let factor = u32(f32(LEVEL.cells_per_leaf << 16u) / f32((width >> shift) + 1u));
    return factor * ONE_FACTOR + select(0u, BY_INDEX, by_index) + shift;
}

fn cell_in_leaf(value: u32, low: u32, scale: u32) -> u32 {
    let distance = min((max(value, low) - low) >> (scale % BY_INDEX), 1u << WIDTH_BITS);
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
            let splitter = select(vec2(LAST_KEY), splitters[number], leaf < leaves);
            store(leaf_at(leaf), splitter.x);
            store(INDICES + leaf, splitter.y);
            store(SCALES + leaf, scale_between(splitter, splitters[number + 1u], leaf + 1u == leaves));
        }
    }
}

// The cell of an element whose key is that of a splitter.
fn cell_of_tied(key: u32, index: u32) -> u32 {
    var path = 0u;
    var leaf = 0u;
    for (var depth = 0u; depth < LEVEL.tree_depth; depth++) {
        let turn = vec2(1u << depth, NODES >> (depth + 1u));
        if !comes_before(vec2(key, index), vec2(load(path + turn.x), load(INDICES + leaf + turn.y))) {
            path += turn.x;
            leaf += turn.y;
        }
    }
    let scale = load(SCALES + leaf);
    let by_index = (scale & BY_INDEX) != 0u;
    let low = load(select(path, INDICES + leaf, by_index));
    return leaf * LEVEL.cells_per_leaf + cell_in_leaf(select(key, index, by_index), low, scale);
}

// Few elements tie with a splitter, so the search goes without indices first.
fn find_cells(tile: Tile) -> array<u32, ITEMS> {
    let keys = ordered_keys(tile);
    var cells: array<u32, ITEMS>;
    var tied: array<bool, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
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
            cells[item] = cell_of_tied(keys[item], tile.indices[item]);
        }
    }
    return cells;
}
