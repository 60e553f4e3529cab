// Keeps the indices of keys that nobody has written since the last sort. `history.rs` has the steps.

#import bevy_gpu_sort::workgroup::thread::{THREADS, flat_index}

struct Run {
    number: u32,
    // Whether the CPU knows that the keys were written.
    is_written: u32,
    capacity: u32,
    // Where the count is in `gpu_count`, if `has_count`.
    has_count: u32,
    count_word: u32,
}

@group(0) @binding(0) var<uniform> run: Run;
@group(0) @binding(1) var<storage, read> gpu_count: array<u32>;
@group(0) @binding(2) var<storage, read> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> indices: array<u32>;
// The keys as the last run left them, and where each was when it was written.
@group(0) @binding(4) var<storage, read_write> last_keys: array<u32>;
@group(0) @binding(5) var<storage, read_write> last_indices: array<u32>;
// The number of the latest run that found other keys.
@group(0) @binding(6) var<storage, read_write> changed_in: atomic<u32>;

fn is_written() -> bool {
    return run.is_written != 0u || atomicLoad(&changed_in) == run.number;
}

fn count() -> u32 {
    return select(run.capacity, min(run.capacity, gpu_count[run.count_word]), run.has_count != 0u);
}

fn compare(word: u32) {
    if word < arrayLength(&keys) && !is_written() && keys[word] != last_keys[word] {
        atomicStore(&changed_in, run.number);
    }
}

fn trace_back(index: u32) {
    if index < count() && !is_written() {
        indices[index] = last_indices[indices[index]];
    }
}

fn remember(word: u32) {
    if word < arrayLength(&keys) {
        last_keys[word] = keys[word];
    }
    if word < count() {
        last_indices[word] = indices[word];
    } else if word < run.capacity && is_written() {
        last_indices[word] = word;
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let index = flat_index(id, workgroups);
#ifdef COMPARE
    compare(index);
#else ifdef TRACE_BACK
    trace_back(index);
#else
    remember(index);
#endif
}
