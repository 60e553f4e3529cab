// The caller's buffers, and sorting them where they are when they fit one workgroup.
#define_import_path bevy_gpu_sort::kernels::in_place

#import bevy_gpu_sort::workgroup::sort::sorted
#import bevy_gpu_sort::workgroup::thread::{ITEMS, striped}

@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<u32>;

// Writes out a sorted tile whose payloads are keys and whose ids are indices.
fn write_sorted_tile(count: u32) {
    var moved: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            let element = sorted(striped(item));
            keys[striped(item)] = element.x;
#ifdef READ_VALUES
            moved[item] = values[element.y];
#else
            moved[item] = element.y;
#endif
        }
    }
#ifdef READ_VALUES
    storageBarrier();
#endif
#ifdef WRITE_VALUES
    for (var item = 0u; item < ITEMS; item++) {
        if striped(item) < count {
            values[striped(item)] = moved[item];
        }
    }
#endif
}
