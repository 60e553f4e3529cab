// Where the sample sort's elements end up: in the caller's buffers, straight from workgroup memory
// or, for a bucket too large for that, by way of a merge in global memory.
#define_import_path bevy_gpu_sort::kernels::sample::output

#import bevy_gpu_sort::common::key::comes_before
#import bevy_gpu_sort::kernels::in_place::{keys, values, write_output}
#import bevy_gpu_sort::kernels::request::ordered
#import bevy_gpu_sort::kernels::tile::Tile
#import bevy_gpu_sort::workgroup::thread::{THREADS, TILE, holds, striped, thread}

@group(0) @binding(6) var<storage, read_write> spill: array<vec2<u32>>;
#ifdef READ_VALUES
@group(0) @binding(7) var<storage, read> saved_values: array<u32>;
#endif

// The value that goes with the element that was at `index`.
fn value_from(index: u32) -> u32 {
#ifdef READ_VALUES
    return saved_values[index];
#else
    return index;
#endif
}

fn write_tile(tile: Tile, start: u32, count: u32) {
    // All loads start before the first is waited for.
    var moved = tile.indices;
    for (var item = 0u; holds(item, count); item++) { // @unroll
        moved[item] = value_from(moved[item]);
    }
    for (var item = 0u; holds(item, count); item++) { // @unroll
        write_output(start + striped(item), tile.keys[item], moved[item]);
    }
}

fn spill_tile(tile: Tile, start: u32, count: u32) {
    for (var item = 0u; holds(item, count); item++) { // @unroll
        spill[start + striped(item)] = vec2(tile.keys[item], tile.indices[item]);
    }
}

// How many elements of the sorted `spill[start..end]` come before `element`.
fn count_before(element: vec2<u32>, start: u32, end: u32) -> u32 {
    var low = start;
    var high = end;
    while low < high {
        let middle = low + (high - low) / 2u;
        let other = spill[middle];
        if comes_before(vec2(ordered(other.x), other.y), vec2(ordered(element.x), element.y)) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low - start;
}

// Merges `spill[start..start + count]`, which holds sorted tiles, into the output.
// The output serves as the second buffer between rounds.
fn merge_spilled(start: u32, count: u32) {
    for (var width = TILE; width < count; width *= 2u) {
        let last_round = 2u * width >= count;
        storageBarrier();
        for (var position = thread; position < count; position += THREADS) {
            let element = spill[start + position];
            let own = position / width * width;
            let partner = min(((position / width) ^ 1u) * width, count);
            let earlier = count_before(element, start + partner, start + min(partner + width, count));
            let place = start + min(own, partner) + position - own + earlier;
            if last_round {
                write_output(place, element.x, value_from(element.y));
            } else {
                keys[place] = element.x;
                values[place] = element.y;
            }
        }
        if !last_round {
            storageBarrier();
            for (var place = start + thread; place < start + count; place += THREADS) {
                spill[place] = vec2(keys[place], values[place]);
            }
        }
    }
}
