// A cell too large for a workgroup is overfull. It is sorted in runs of a window each, and the chunks
// that merging those has to make are listed here.
#define_import_path bevy_gpu_sort::kernels::sample::chunks

struct Chunk {
    // The cell's place in the output.
    cell_start: u32,
    cell_size: u32,
    // Where in the cell the chunk starts.
    offset: u32,
}

struct ChunkList {
    count: atomic<u32>,
    items: array<Chunk>,
}

// The same, to be read.
struct ListedChunks {
    count: u32,
    items: array<Chunk>,
}

// The address of the element at each place of an overfull cell. Merge passes go back and forth between
// this and a second such list after it.
@group(0) @binding(7) var<storage, read_write> sorted_addresses: array<u32>;
@group(0) @binding(12) var<storage, read_write> chunks_out: ChunkList;
@group(0) @binding(13) var<storage, read> chunks: ListedChunks;

fn clear_chunks() {
    atomicStore(&chunks_out.count, 0u);
}

fn list_chunk(chunk: Chunk) {
    chunks_out.items[atomicAdd(&chunks_out.count, 1u)] = chunk;
}
