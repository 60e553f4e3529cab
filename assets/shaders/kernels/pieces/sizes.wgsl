// Looks up what each element of the lanes is, and counts the triangles of each tile of them.

#import bevy_gpu_sort::common::mixed::Owner
#import bevy_gpu_sort::kernels::order::tiles::count_tile
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, TILE, enter, striped}

@group(0) @binding(0) var<uniform> order_args: vec2<u32>;
@group(0) @binding(1) var<storage, read> pieces: array<u32>;
@group(0) @binding(2) var<storage, read> owners: array<u32>;
@group(0) @binding(3) var<storage, read> numbers: array<u32>;
@group(0) @binding(4) var<storage, read> owner_table: array<Owner>;
@group(0) @binding(5) var<storage, read_write> element_owners: array<u32>;
@group(0) @binding(6) var<storage, read_write> element_numbers: array<u32>;
// `offsets.wgsl` adds these up.
@group(0) @binding(7) var<storage, read_write> offsets: array<u32>;

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(workgroup_id) workgroup: vec3<u32>) {
    enter(invocation);
    var count = 0u;
    for (var item = 0u; item < ITEMS; item++) { // @unroll
        let element = workgroup.x * TILE + striped(item);
        var triangles = 0u;
        if element < order_args.y {
            let piece = pieces[element];
            let owner = owners[piece];
            element_owners[element] = owner;
            element_numbers[element] = numbers[piece];
            triangles = owner_table[owner].triangles;
        }
        offsets[element] = triangles;
        count += triangles;
    }
    count_tile(workgroup.x, count);
}
