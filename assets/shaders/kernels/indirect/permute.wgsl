// Puts elements or values of any size in the order of sorted indices, a word at a time.

#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::{ITEMS, THREADS, TILE}

const WORDS_EACH: u32 = #{WORDS_EACH}u;

@group(0) @binding(2) var<storage, read> order: array<u32>;
@group(0) @binding(3) var<storage, read> saved: array<u32>;
@group(0) @binding(4) var<storage, read_write> sorted: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let words = element_count() * WORDS_EACH;
    for (var first = workgroup.x * TILE + thread; first < words; first += workgroups.x * TILE) {
        // All of a thread's loads start before the first is waited for.
        var moved: array<u32, ITEMS>;
        for (var item = 0u; item < ITEMS; item++) { // @unroll
            let word = min(first + item * THREADS, words - 1u);
            moved[item] = saved[order[word / WORDS_EACH] * WORDS_EACH + word % WORDS_EACH];
        }
        for (var item = 0u; (item < ITEMS) & (first + item * THREADS < words); item++) { // @unroll
            sorted[first + item * THREADS] = moved[item];
        }
    }
}
