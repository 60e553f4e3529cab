// Writes a slot and three indices for each triangle of the mixed lanes.

#import bevy_gpu_sort::common::mixed::{BY_CORNER, IS_LOOSE, Owner, QUAD, Slot}
#import bevy_gpu_sort::common::pool::{header_at, vertex_of}
#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

@group(0) @binding(0) var<uniform> order_args: vec2<u32>;
@group(0) @binding(1) var<storage, read> offsets: array<u32>;
@group(0) @binding(2) var<storage, read> element_owners: array<u32>;
@group(0) @binding(3) var<storage, read> element_numbers: array<u32>;
@group(0) @binding(4) var<storage, read> owner_table: array<Owner>;
@group(0) @binding(5) var<storage, read_write> slots: array<Slot>;
@group(0) @binding(6) var<storage, read_write> indices: array<u32>;

// Finds the element that owns `slot`. Elements without slots come last, so the answer is at most `slot`.
// It is exactly `slot` if every earlier element is one triangle, which is tried first.
fn element_of(slot: u32) -> u32 {
    let last = min(slot, order_args.y - 1u);
    var range = vec2(select(0u, last, offsets[last] <= slot), last + 1u);
    while range.y - range.x > 1u {
        let middle = (range.x + range.y) / 2u;
        range = select(vec2(range.x, middle), vec2(middle, range.y), offsets[middle] <= slot);
    }
    return range.x;
}

fn vertices_of(owner: Owner, triangle: u32) -> vec3<u32> {
    let corners = 3u * triangle + vec3(0u, 1u, 2u);
    if (owner.traits & BY_CORNER) != 0u {
        return corners;
    }
    if owner.mesh == QUAD {
        return select(corners, vec3(2u, 1u, 5u), triangle == 1u);
    }
    let header = header_at(owner.mesh);
    let vertices = vec3(vertex_of(header, corners.x), vertex_of(header, corners.y), vertex_of(header, corners.z));
    // An index that is out of range must not lead to another piece.
    return min(vertices, vec3(3u * owner.triangles - 1u));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let slot = flat_index(id, workgroups);
    if slot >= offsets[order_args.y] {
        return;
    }
    let element = element_of(slot);
    let first = offsets[element];
    let owner = owner_table[element_owners[element]];
    let number = element_numbers[element];
    if (owner.traits & IS_LOOSE) != 0u {
        slots[slot] = Slot(element_owners[element], owner.record, 3u * (first - number));
    } else {
        slots[slot] = Slot(element_owners[element], number, 3u * first);
    }
    let named = 3u * first + vertices_of(owner, slot - first);
    indices[3u * slot] = named.x;
    indices[3u * slot + 1u] = named.y;
    indices[3u * slot + 2u] = named.z;
}
