// A level's table says where its cells are.
//
// It has a row for each tile, of 16-bit offsets: where each cell's run starts in the tile, then where
// the last one ends. The sums of those over a segment's tiles are where its cells start in the sorted
// segment. They lie in the same buffer, from its end backwards, since kernels are short of bindings.
#define_import_path bevy_gpu_sort::kernels::sample::table

#import bevy_gpu_sort::kernels::sample::segment::{Level, Segment, cell_count, first_leaf}
#import bevy_gpu_sort::workgroup::thread::{THREADS, thread}

@group(0) @binding(5) var<storage, read> source_table: array<u32>;
@group(0) @binding(8) var<storage, read_write> table_out: array<atomic<u32>>;

fn offset_word(level: Level, tile: u32, cell: u32) -> u32 {
    return tile * ((level.cells_per_leaf << level.tree_depth) / 2u + 1u) + cell / 2u;
}

fn start_word(table_length: u32, level: Level, segment: Segment, cell: u32) -> u32 {
    return table_length - 1u - first_leaf(level, segment) * level.cells_per_leaf - cell;
}

fn clear_cell_starts(level: Level, segment: Segment) {
    for (var cell = thread; cell <= cell_count(level, segment); cell += THREADS) {
        atomicStore(&table_out[start_word(arrayLength(&table_out), level, segment, cell)], 0u);
    }
}

fn add_to_cell_start(level: Level, segment: Segment, cell: u32, offset: u32) {
    atomicAdd(&table_out[start_word(arrayLength(&table_out), level, segment, cell)], offset);
}

// The offsets of an even `cell` and the next.
fn write_offsets(level: Level, tile: u32, cell: u32, offsets: vec2<u32>) {
    atomicStore(&table_out[offset_word(level, tile, cell)], offsets.x | (offsets.y << 16u));
}

fn cell_start(level: Level, segment: Segment, cell: u32) -> u32 {
    return source_table[start_word(arrayLength(&source_table), level, segment, cell)];
}

fn run_offset(level: Level, tile: u32, cell: u32) -> u32 {
    return (source_table[offset_word(level, tile, cell)] >> (cell % 2u * 16u)) & 0xffffu;
}
