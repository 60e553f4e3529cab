// A view's pieces before they are sorted: meshes by their ids, then loose triangles, then particles.
#define_import_path bevy_gpu_sort::kernels::pieces::arrays

struct Params {
    first_triangle: u32,
    first_particle: u32,
    end: u32,
    loose_meshes: u32,
    // The owner of kind 0, and the record of the first mesh that has joined.
    first_kind: u32,
    first_record: u32,
}

@group(0) @binding(16) var<uniform> params: Params;
@group(0) @binding(17) var<storage, read_write> piece_keys: array<u32>;
@group(0) @binding(18) var<storage, read_write> owners: array<u32>;
// A mesh's record, a triangle's place in its mesh, or a particle's id.
@group(0) @binding(19) var<storage, read_write> numbers: array<u32>;

fn write_piece(piece: u32, key: u32, owner: u32, number: u32) {
    piece_keys[piece] = key;
    owners[piece] = owner;
    numbers[piece] = number;
}
