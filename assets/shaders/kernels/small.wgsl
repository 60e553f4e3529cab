// The whole sort in one workgroup.

#import bevy_gpu_sort::kernels::in_place::{keys, write_sorted_tile}
#import bevy_gpu_sort::kernels::request::{element_count, ordered}
#import bevy_gpu_sort::workgroup::sort::{put, sort_tile}
#import bevy_gpu_sort::workgroup::thread::{ITEMS, Invocation, THREADS, enter, striped}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    enter(invocation);
    let count = element_count();
    for (var item = 0u; item < ITEMS; item++) {
        // Loading past the count is harmless, and need not wait for the count to arrive.
        let key = keys[min(striped(item), arrayLength(&keys) - 1u)];
        put(item, ordered(key), striped(item), key);
    }
    sort_tile(count, count);
    write_sorted_tile(count);
}
